package storage

import (
	"bytes"
	"crypto/rand"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// heldPrefix starts the path of a file in memory. The rest cannot be guessed.
const heldPrefix = "memory-"

var heldFiles sync.Map // by path

// Hold makes some bytes a file that can be read like any other, until release is called. Its path ends in the name. Such
// a file is taken to come from a stranger, so it may name no other.
func Hold(name string, data []byte) (path string, release func()) {
	path = filepath.Join(heldPrefix+rand.Text(), name)
	heldFiles.Store(path, &heldFile{bytes.NewReader(data), path})
	return path, func() { heldFiles.Delete(path) }
}

// IsHeld reports whether a path is one that Hold gave.
func IsHeld(path string) bool { return findHeld(path) != nil }

func findHeld(path string) *heldFile {
	if strings.HasPrefix(path, heldPrefix) {
		if file, ok := heldFiles.Load(path); ok {
			return file.(*heldFile)
		}
	}
	return nil
}

// heldFile is its own fs.FileInfo.
type heldFile struct {
	*bytes.Reader
	path string
}

func (f *heldFile) Name() string     { return filepath.Base(f.path) }
func (*heldFile) Mode() fs.FileMode  { return 0o400 }
func (*heldFile) ModTime() time.Time { return time.Time{} }
func (*heldFile) IsDir() bool        { return false }
func (*heldFile) Sys() any           { return nil }
