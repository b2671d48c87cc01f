// Package diskcache keeps byte strings in a folder of bounded size, which any number of processes may share.
//
// An entry is a file that holds the bytes and then their CRC-32C. It is named by a hash, and takes that name only when
// it is complete. Nothing is synced to the disk: what a power cut damages fails its checksum, and counts as absent.
package diskcache

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const (
	// layout is the folder of this version of the format. Nothing outside it is ever deleted.
	layout          = "objects-1"
	temporarySuffix = ".part"
)

// Overhead is the number of bytes that an entry's file has after its data.
const Overhead = crc32.Size

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Key names an entry.
type Key [16]byte

// KeyOf derives a key from any text.
func KeyOf(text string) Key {
	sum := sha256.Sum256([]byte(text))
	return Key(sum[:])
}

// Cache is one process's access to the folder.
type Cache struct {
	dir   string
	limit int64
	mu    sync.Mutex // held with the lock on the ledger, so that goroutines do not each block a thread on that
}

// New gives a cache of at most limit bytes. The first Put makes the folder.
func New(dir string, limit int64) *Cache {
	return &Cache{dir: filepath.Join(dir, layout), limit: limit}
}

// Limit is the most bytes that the cache holds.
func (c *Cache) Limit() int64 { return c.limit }

// path spreads the entries over 16 folders.
func (c *Cache) path(key Key) string {
	name := hex.EncodeToString(key[:])
	return c.dir + string(filepath.Separator) + name[:1] + string(filepath.Separator) + name[1:]
}

// Get reads an entry into buffer, which needs Overhead bytes to spare, and marks it as used.
// It reports false if the entry is absent, damaged or too long.
func (c *Cache) Get(key Key, buffer []byte) (data []byte, ok bool) {
	file, err := c.Open(key)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	n, err := file.ReadAt(buffer, 0)
	if n -= Overhead; n < 0 || err != nil && !errors.Is(err, io.EOF) || crc32.Checksum(buffer[:n], castagnoli) != binary.LittleEndian.Uint32(buffer[n:]) {
		return nil, false
	}
	_ = os.Chtimes(file.Name(), time.Time{}, time.Now()) // At worst the entry is evicted early.
	return buffer[:n], true
}

// Open gives the file of an entry, unchecked. It is for one that this process has already passed through Get or Put.
func (c *Cache) Open(key Key) (*os.File, error) { return os.Open(c.path(key)) }

// Put stores an entry, and evicts the least recently used ones to make room. It stores nothing, and reports false, if the
// entry is larger than the whole cache. It may append to data.
func (c *Cache) Put(key Key, data []byte) (stored bool, err error) {
	data = binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
	if footprint(int64(len(data))) > c.limit {
		return false, nil
	}
	err = c.write(c.path(key), data)
	switch {
	case errors.Is(err, fs.ErrNotExist): // The folder is new, or someone has cleared it.
		err = os.MkdirAll(filepath.Dir(c.path(key)), 0o700)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		err = c.account(func(used int64) (int64, error) { return c.evict(used / 2) })
	default:
		return err == nil, err
	}
	if err == nil {
		err = c.write(c.path(key), data)
	}
	return err == nil, err
}

func (c *Cache) write(path string, content []byte) error {
	temporary := path + "." + strconv.FormatUint(rand.Uint64(), 36) + temporarySuffix
	err := os.WriteFile(temporary, content, 0o600)
	if err == nil {
		err = c.admit(footprint(int64(len(content))), func() error { return os.Rename(temporary, path) })
	}
	if err != nil {
		_ = os.Remove(temporary) // A later eviction removes what stays.
	}
	return err
}
