package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// temporaryFile stands in for renameio.PendingFile, which does not build on Windows.
type temporaryFile struct {
	*os.File
	path string
}

func createTemporary(path string, perm fs.FileMode) (*temporaryFile, error) {
	name := filepath.Join(filepath.Dir(path), fmt.Sprintf(".%s%d", filepath.Base(path), rand.Int64()))
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, perm)
	return &temporaryFile{File: file, path: path}, err
}

func (f *temporaryFile) CloseAtomicallyReplace() error {
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), f.path)
}

func (f *temporaryFile) Cleanup() error { return errors.Join(f.Close(), os.Remove(f.Name())) }

// syncFolder does nothing, because Windows has no way to sync a folder.
func syncFolder(string) error { return nil }
