package folder

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// Draft is a file that takes its name only once it is whole and on the disk.
type Draft struct {
	*os.File
	path string
}

// NewDraft starts a file, and any folders above it. Each name has one draft, so those that a crash leaves behind do
// not pile up.
func NewDraft(path string) (*Draft, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, explain(path, err)
	}
	file, err := os.Create(filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".part"))
	return &Draft{file, path}, explain(path, err)
}

// Finish puts the file in place of any other of its name. Given an error, it discards the file, and returns that.
func (d *Draft) Finish(err error) error {
	if err == nil {
		err = d.Sync()
	}
	if closeErr := d.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = os.Rename(d.Name(), d.path)
	}
	if err != nil {
		_ = os.Remove(d.Name()) // The first error is the one to tell.
		return explain(d.path, err)
	}
	return explain(d.path, syncDir(filepath.Dir(d.path)))
}

// syncDir makes a rename last through a power cut. Windows and some network file systems have no way to.
func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.Sync(); !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EINVAL) {
		return err
	}
	return nil
}

func explain(path string, err error) error {
	var failure *os.PathError
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("writing %s: %w; free some space and carry on with --resume, as earlier files are whole", path, syscall.ENOSPC)
	case errors.As(err, &failure):
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return err
}

// Write replaces a file with all that fill writes, or leaves it as it was.
func Write(path string, fill func(io.Writer) error) error {
	draft, err := NewDraft(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(draft)
	if err = fill(w); err == nil {
		err = w.Flush()
	}
	return draft.Finish(err)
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

// Append adds to the end of a file, in one write.
func Append(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err == nil {
		_, err = file.Write(data)
		err = errors.Join(err, file.Close())
	}
	return explain(path, err)
}
