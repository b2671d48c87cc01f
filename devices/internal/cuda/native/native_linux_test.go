package native

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// With more goroutines than processors, many come back from the loader to find that they must change threads.
func TestEachFailureGivesItsOwnReason(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	folder := t.TempDir()
	var loaders sync.WaitGroup
	for i := range 16 {
		loaders.Go(func() {
			for j := range 2000 {
				path := filepath.Join(folder, fmt.Sprintf("lib%d-%d.so", i, j))
				if _, err := open(path); err == nil || !strings.HasPrefix(err.Error(), path) {
					t.Errorf("the reason why %s does not load is %q", path, err)
					return
				}
			}
		})
	}
	loaders.Wait()
}
