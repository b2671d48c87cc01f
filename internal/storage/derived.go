package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// Derived opens a file of the cache that is computed from others. Its name must change whenever its contents would.
// If the cache lacks it, fill writes it. Other processes that want the same file wait meanwhile, and then share it.
func Derived(ctx context.Context, name string, fill func(io.Writer) error) (File, error) {
	folder := filepath.Join(currentState().cacheFolder(), "derived")
	path := filepath.Join(folder, name)
	if file, err := Open(ctx, path); !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return File{}, fmt.Errorf("%w; choose a folder that can be written with the setting cache.dir (PIPE_CACHE_DIR)", err)
	}
	// Where locks do not work, each process writes the same bytes, and the last to finish wins.
	lock := flock.New(path + ".lock")
	_, _ = lock.TryLockContext(ctx, 50*time.Millisecond)
	defer lock.Close()
	if file, err := Open(ctx, path); !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	pending, err := CreateLocked(ctx, path, 0o666)
	if err != nil {
		return File{}, err
	}
	defer pending.Discard()
	if err := fill(pending); err != nil {
		return File{}, err
	}
	if err := pending.Commit(); err != nil {
		return File{}, err
	}
	return Open(ctx, path)
}
