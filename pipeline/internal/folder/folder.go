// Package folder names the files in a run's output folder, locks the folder against other processes, and writes files
// atomically, so that a crash leaves each one complete or absent.
package folder

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/gofrs/flock"
)

// The files of a run.
const (
	Spec         = "spec.yaml"
	Metrics      = "metrics.jsonl"
	Summary      = "summary.json"
	Weights      = "weights.safetensors"
	Report       = "report.html"
	TrainingData = "training-data.json"
	Pretrained   = "pretrained.json"
	Checkpoints  = "checkpoints"
	Best         = "checkpoints/best.safetensors"

	lockFile = ".lock"
)

var runFiles = []string{Spec, Metrics, Summary, Weights, Report, TrainingData, Pretrained, Checkpoints}

// Folder is the path of a run's folder.
type Folder string

// Runs is where new runs go, unless a setting names another folder.
const Runs = "runs"

// New names a folder inside runs that does not exist yet, after a name and the time.
func New(runs, name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' {
			return r
		}
		return '-'
	}, name)
	stem := filepath.Join(cmp.Or(runs, Runs), name+time.Now().Format("-20060102-150405"))
	dir := stem
	for n := 2; ; n++ {
		if _, err := os.Lstat(dir); err != nil {
			return dir
		}
		dir = fmt.Sprint(stem, "-", n)
	}
}

// Path gives the path of a file in the folder.
func (f Folder) Path(name string) string { return filepath.Join(string(f), filepath.FromSlash(name)) }

// Fold gives the folder of one fold of a cross-validation.
func (f Folder) Fold(number int) Folder { return Folder(f.Path(fmt.Sprint("fold-", number))) }

// Has reports whether a file is there.
func (f Folder) Has(name string) bool {
	_, err := os.Lstat(f.Path(name))
	return err == nil
}

// ExistingFile names a file that a new run would overwrite, or gives "".
func (f Folder) ExistingFile() string {
	if at := slices.IndexFunc(runFiles, f.Has); at >= 0 {
		return runFiles[at]
	}
	return ""
}

// IsRun reports whether a run has used the folder, as opposed to someone whose files have the same names.
func (f Folder) IsRun() bool { return f.Has(lockFile) || f.Has(Summary) }

// Reserves reports whether a path is one that a run or its callbacks write in the folder.
func (f Folder) Reserves(path string) bool {
	relative, err := filepath.Rel(string(f), path)
	top, _, _ := strings.Cut(filepath.ToSlash(relative), "/")
	return err == nil && slices.Contains(slices.Concat(runFiles, []string{".", "metrics.csv", "trace.json", "tensorboard"}), top)
}

// CheckParents fails if a file stands where a folder would have to be made for a path.
func CheckParents(path string) error {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && !info.IsDir() {
			return fmt.Errorf("%s is a file, not a folder", dir)
		}
	}
	return nil
}

// Busy reports whether a process holds the folder.
func (f Folder) Busy() bool {
	lock := flock.New(f.Path(lockFile), flock.SetFlag(os.O_RDONLY))
	locked, err := lock.TryRLock()
	return errors.Join(err, lock.Unlock()) == nil && !locked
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
