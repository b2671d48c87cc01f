package diskcache

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// abandonedAfter is the age at which a temporary file is taken to be that of a killed process.
const abandonedAfter = time.Hour

// footprint is about what a file of a size takes on the disk.
func footprint(size int64) int64 { return (size + 4095) &^ 4095 }

// admit makes room for an entry and has commit put it in place, while no other process can do either.
// Eviction has to look at every entry, so it frees a tenth of the cache at once.
func (c *Cache) admit(size int64, commit func() error) error {
	return c.account(func(used int64) (_ int64, err error) {
		if used+size > c.limit {
			if used, err = c.evict(c.limit - c.limit/10 - size); err != nil {
				return 0, err
			}
		}
		return used + size, commit()
	})
}

// account lets change update the ledger, which is the number of bytes in use. It overstates them once an entry has been
// replaced or deleted by hand, and each eviction corrects it.
func (c *Cache) account(change func(used int64) (int64, error)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	lock := flock.New(filepath.Join(c.dir, "lock"))
	defer lock.Close()
	// Some cluster file systems have no locks. The entries are sound without them, and only the bound becomes loose.
	_ = lock.Lock()

	ledger, err := os.OpenFile(filepath.Join(c.dir, "used"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer ledger.Close()
	var number [8]byte
	n, _ := ledger.ReadAt(number[:], 0) // What cannot be read is counted again.
	used := int64(binary.LittleEndian.Uint64(number[:]))
	if n < len(number) || used < 0 {
		if used, err = c.evict(c.limit); err != nil {
			return err
		}
	}
	if used, err = change(used); err != nil {
		return err
	}
	_, err = ledger.WriteAt(binary.LittleEndian.AppendUint64(number[:0], uint64(used)), 0)
	return err
}

// evict deletes the entries that have gone unused longest, until at most target bytes are left. It returns their number.
func (c *Cache) evict(target int64) (used int64, _ error) {
	type entry struct {
		path string
		size int64
		used time.Time
	}
	var entries []entry
	err := filepath.WalkDir(c.dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || filepath.Dir(path) == c.dir {
			return err
		}
		switch info, err := d.Info(); {
		case err != nil: // Its writer has just removed it.
		case !strings.HasSuffix(path, temporarySuffix):
			entries, used = append(entries, entry{path, footprint(info.Size()), info.ModTime()}), used+footprint(info.Size())
		case time.Since(info.ModTime()) > abandonedAfter:
			_ = os.Remove(path) // A file that stays only takes up space.
		}
		return nil //nolint:nilerr // See above.
	})
	slices.SortFunc(entries, func(a, b entry) int { return a.used.Compare(b.used) })
	for _, e := range entries {
		if used <= target {
			break
		}
		// Windows refuses to remove a file that is being read, which then stays.
		if err := os.Remove(e.path); err == nil || errors.Is(err, fs.ErrNotExist) {
			used -= e.size
		}
	}
	return used, err
}
