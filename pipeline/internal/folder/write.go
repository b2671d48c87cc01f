package folder

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/pipe/pipe/internal/storage"
)

// The functions here take no context, because a run must still write its checkpoint and its summary after a signal.

// Write replaces a file with all that fill writes, or leaves it as it was.
func Write(path string, fill func(io.Writer) error) error {
	storage.RemoveAbandoned(path)
	return explain(path, storage.Write(context.Background(), path, fill))
}

// WriteBytes is Write for contents that are at hand.
func WriteBytes(path string, data []byte) error {
	return Write(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// WriteJSON is Write for a value, which it indents.
func WriteJSON(path string, value any) error {
	return Write(path, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	})
}

// PendingFile is a file that is written bit by bit, and appears under its name only when it is finished.
type PendingFile struct {
	*storage.PendingFile
	path string
}

// Create starts a file, and any folders above it.
func Create(path string) (*PendingFile, error) {
	storage.RemoveAbandoned(path)
	file, err := storage.Create(context.Background(), path, 0o666)
	return &PendingFile{file, path}, explain(path, err)
}

// Finish puts the file in place of any other of its name. Given an error, it discards the file, and returns that.
func (f *PendingFile) Finish(err error) error {
	defer f.Discard()
	if err == nil {
		err = f.Commit()
	}
	return explain(f.path, err)
}

// Append adds to the end of a file, in one write.
func Append(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err == nil {
		_, err = file.Write(data)
		err = errors.Join(err, file.Close())
	}
	return explain(path, err)
}

// Sync waits until what was appended to a file is on the disk.
func Sync(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err == nil {
		err = errors.Join(file.Sync(), file.Close())
	}
	return explain(path, err)
}

// explain names the file in an error of the file system, and says what to do about a full disk.
func explain(path string, err error) error {
	var failure *os.PathError
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("writing %s: %w; earlier files are whole, so free some space, and then a run can carry on with pipe run --resume", path, syscall.ENOSPC)
	case errors.As(err, &failure):
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return err
}
