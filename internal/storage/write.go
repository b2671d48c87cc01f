package storage

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// PendingFile is a file that is being written under a hidden, temporary name. It takes its real name only when it is
// complete and on the disk, so a reader or a crash finds either the old file or the new one.
type PendingFile struct {
	temporary *temporaryFile
	path      string
	unlock    func() // set by CreateLocked
}

// Create starts a file, and makes any folders above it. The umask applies to perm.
// Any number of processes may write the same path at once, and the last to commit wins.
func Create(ctx context.Context, path string, perm fs.FileMode) (*PendingFile, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	temporary, err := createTemporary(path, perm)
	if err != nil {
		return nil, err
	}
	return &PendingFile{temporary: temporary, path: path}, nil
}

// CreateLocked is Create for a large file that no one process owns. It first deletes the temporary files that killed
// processes left while they were writing path. Those of living processes, which lock theirs, stay.
func CreateLocked(ctx context.Context, path string, perm fs.FileMode) (*PendingFile, error) {
	for _, other := range temporariesOf(path) {
		if unlock, ok, _ := tryLock(other); ok {
			_ = os.Remove(other) // A file that stays only takes up space.
			unlock()
		}
	}
	for {
		file, err := Create(ctx, path, perm)
		if err != nil {
			return nil, err
		}
		if file.lock() {
			return file, nil
		}
		file.Discard()
	}
}

// lock reports false if another process has just taken the new file for an abandoned one.
// Where locks do not work, no process deletes it.
func (f *PendingFile) lock() bool {
	unlock, locked, lockErr := tryLock(f.temporary.Name())
	f.unlock = unlock
	_, err := os.Lstat(f.temporary.Name())
	return !errors.Is(err, fs.ErrNotExist) && (locked || lockErr != nil)
}

func (f *PendingFile) Write(p []byte) (int, error) { return f.temporary.Write(p) }

func (f *PendingFile) WriteAt(p []byte, offset int64) (int, error) {
	return f.temporary.WriteAt(p, offset)
}

func (f *PendingFile) Seek(offset int64, whence int) (int64, error) {
	return f.temporary.Seek(offset, whence)
}

// Commit puts the file in place of any other of its name. If that fails, it discards the file.
func (f *PendingFile) Commit() error {
	defer f.Discard()
	if err := f.temporary.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(f.path))
}

// Discard removes the temporary file. After Commit it does nothing, so it can be deferred.
func (f *PendingFile) Discard() {
	_ = f.temporary.Cleanup() // The caller has a more useful error to report, and a leftover file is hidden.
	if f.unlock != nil {
		f.unlock()
	}
}

// Write replaces a file with all that fill writes, or leaves it as it was. It buffers the writes.
func Write(ctx context.Context, path string, fill func(io.Writer) error) error {
	file, err := Create(ctx, path, 0o666)
	if err != nil {
		return err
	}
	defer file.Discard()
	w := bufio.NewWriter(file)
	if err := fill(w); err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}
	return file.Commit()
}

// RemoveAbandoned deletes the temporary files that killed processes left while they were writing path.
// Call it before Create, and only if no other process can be writing that path now.
func RemoveAbandoned(path string) {
	for _, other := range temporariesOf(path) {
		_ = os.Remove(other) // A file that stays only takes up space.
	}
}

func temporariesOf(path string) (paths []string) {
	folder := filepath.Dir(path)
	entries, _ := os.ReadDir(folder) // Create reports a folder that cannot be used.
	for _, entry := range entries {
		if isTemporaryOf(filepath.Base(path), entry.Name()) {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	return paths
}

// isTemporaryOf recognises a dot, the file's name, and a random 63-bit number.
func isTemporaryOf(name, other string) bool {
	number, ok := strings.CutPrefix(other, "."+name)
	return ok && len(number) >= 12 && leadingDigits(number) == len(number)
}
