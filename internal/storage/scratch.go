package storage

import (
	"os"
	"runtime"
)

// Scratch is a temporary local file that has no name, so it cannot outlast the process.
// Its space is freed once the garbage collector finds nothing that refers to it.
type Scratch struct{ local *os.File }

// ScratchFolder is the folder whose disk holds scratch files. The variable TMPDIR chooses it.
func ScratchFolder() string { return os.TempDir() }

// NewScratch creates an empty scratch file.
func NewScratch() (*Scratch, error) {
	local, err := os.CreateTemp(ScratchFolder(), "pipe-")
	if err != nil {
		return nil, err
	}
	if runtime.GOOS != "windows" {
		return &Scratch{local}, os.Remove(local.Name())
	}
	// Windows cannot remove an open file, but it can delete one when it is closed.
	const deleteOnClose = 0x04000000
	if err := local.Close(); err != nil {
		return nil, err
	}
	local, err = os.OpenFile(local.Name(), os.O_RDWR|deleteOnClose, 0)
	return &Scratch{local}, err
}

// Write appends to the file.
func (s *Scratch) Write(p []byte) (int, error) { return s.local.Write(p) }

// File returns the file for reading. All readers share it, so none may close it.
func (s *Scratch) File() File { return File{local: s.local} }
