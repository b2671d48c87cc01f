// Package folder guards a run's folder, and writes its files so that a crash leaves each whole or absent.
package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
)

// The files of a run.
const (
	Spec        = "spec.yaml"
	Metrics     = "metrics.jsonl"
	Summary     = "summary.json"
	Weights     = "weights.safetensors"
	Report      = "report.html"
	Checkpoints = "checkpoints"
	Best        = "checkpoints/best.safetensors"

	lockFile = ".lock"
)

// Folder is the path of a run's folder.
type Folder string

// Path gives the path of a file in the folder.
func (f Folder) Path(name string) string { return filepath.Join(string(f), filepath.FromSlash(name)) }

// Has reports whether a file is there.
func (f Folder) Has(name string) bool {
	_, err := os.Lstat(f.Path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// HoldsRun reports whether a new run would overwrite anything.
func (f Folder) HoldsRun() bool {
	return slices.ContainsFunc([]string{Spec, Metrics, Summary, Weights, Report, Checkpoints}, f.Has)
}

// ErrBusy is the cause when another process holds a folder.
var ErrBusy = errors.New("another process is using it")

// Lock creates the folder if need be, and keeps other processes out until unlock is called or this one ends.
func (f Folder) Lock() (unlock func() error, err error) {
	if err := os.MkdirAll(string(f), 0o777); err != nil {
		return nil, fmt.Errorf("creating the run folder: %w", err)
	}
	lock := flock.New(f.Path(lockFile))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("locking the run folder: %w", err)
	case !locked:
		return nil, fmt.Errorf("cannot run in %s: %w; wait for it, or choose another --out", f, ErrBusy)
	}
	return lock.Unlock, nil
}
