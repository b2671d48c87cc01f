package sample

import (
	"fmt"

	"github.com/pipe/pipe/schema"
)

// CheckMemory returns an error if count items of this many bytes could never fit in memory.
// It has to be checked first, because a Go program cannot recover from a failed allocation.
func CheckMemory(count, bytes int) error {
	if most := memoryLimit(); bytes > 0 && count > most/bytes {
		return fmt.Errorf("it would hold %.3g GB in memory, and this process may have %v", float64(count)*float64(bytes)/1e9, schema.Bytes(most))
	}
	return nil
}
