//go:build !windows

package storage

import (
	"os"

	"github.com/gofrs/flock"
)

// tryLock takes a lock on an existing file, which ends with the process. It reports false if another holds it.
func tryLock(path string) (unlock func(), ok bool, err error) {
	lock := flock.New(path, flock.SetFlag(os.O_RDWR))
	ok, err = lock.TryLock()
	return func() { _ = lock.Close() }, ok, err // Closing a file that was never written loses nothing.
}
