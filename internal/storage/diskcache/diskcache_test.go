package diskcache

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

const entrySize = 4096 - Overhead

func contentOf(i int) []byte { return bytes.Repeat([]byte{byte(i)}, entrySize) }

func put(t *testing.T, c *Cache, i int) {
	t.Helper()
	if stored, err := c.Put(KeyOf(fmt.Sprint(i)), contentOf(i)); !stored || err != nil {
		t.Errorf("entry %d was not stored: %v", i, err)
	}
}

func has(t *testing.T, c *Cache, i int) bool {
	t.Helper()
	data, ok := c.Get(KeyOf(fmt.Sprint(i)), make([]byte, entrySize+Overhead))
	if ok && !bytes.Equal(data, contentOf(i)) {
		t.Errorf("entry %d has other bytes", i)
	}
	return ok
}

func TestTheLeastRecentlyUsedGoFirst(t *testing.T) {
	c := New(t.TempDir(), 10*4096)
	for i := range 10 {
		put(t, c, i)
		if err := os.Chtimes(c.path(KeyOf(fmt.Sprint(i))), time.Time{}, time.Unix(int64(1+i), 0)); err != nil {
			t.Fatal(err)
		}
	}
	has(t, c, 0)
	put(t, c, 10)
	for i, want := range map[int]bool{0: true, 1: false, 9: true, 10: true} {
		if has(t, c, i) != want {
			t.Errorf("entry %d: kept is not %v", i, want)
		}
	}
}

// Each Cache stands for a process, as they share nothing but the folder.
func TestSeveralProcessesKeepTheBound(t *testing.T) {
	const limit = 20 * 4096
	dir := t.TempDir()
	var group sync.WaitGroup
	for process := range 4 {
		group.Go(func() {
			c := New(dir, limit)
			for i := range 100 {
				put(t, c, i+10*process)
				has(t, c, i)
			}
		})
	}
	group.Wait()
	var used int64
	err := filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if info, _ := os.Stat(path); err == nil && !d.IsDir() && info.Size() > 8 {
			used += info.Size()
		}
		return err
	})
	if err != nil || used > limit || used == 0 {
		t.Errorf("%d bytes are in use, of %d: %v", used, limit, err)
	}
}

func TestADamagedEntryIsAbsent(t *testing.T) {
	c := New(t.TempDir(), 1<<20)
	for _, damage := range []func([]byte) []byte{
		func([]byte) []byte { return nil },
		func(b []byte) []byte { return b[:100] },
		func(b []byte) []byte { return append([]byte{b[0] ^ 1}, b[1:]...) },
	} {
		put(t, c, 1)
		path := c.path(KeyOf("1"))
		content, _ := os.ReadFile(path)
		if err := os.WriteFile(path, damage(content), 0o600); err != nil || has(t, c, 1) {
			t.Errorf("the entry is still there: %v", err)
		}
	}
}

func TestTheFolderMayBeDeletedAtAnyTime(t *testing.T) {
	dir := t.TempDir()
	c := New(dir, 1<<20)
	put(t, c, 1)
	if err := os.RemoveAll(dir); err != nil || has(t, c, 1) {
		t.Fatalf("the entry is still there: %v", err)
	}
	if put(t, c, 2); !has(t, c, 2) {
		t.Error("nothing is stored any more")
	}
}
