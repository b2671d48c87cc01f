// Package cores counts the processors that this process may keep busy.
package cores

import (
	"runtime"
	"sync"
)

var (
	mu      sync.Mutex
	holders int // of the spare
)

// Count is how many goroutines can compute at once.
func Count() int {
	mu.Lock()
	defer mu.Unlock()
	return runtime.GOMAXPROCS(0) - min(holders, 1)
}

// Spare gives Go's scheduler one processor more than Count, until release is called. It is for work that spends a
// millisecond at a time in C. With none idle, the runtime takes the processor away from each such call and wakes
// another thread for it, which costs about a tenth of the time that JPEG files take to decode.
func Spare() (release func()) {
	hold(+1)
	return func() { hold(-1) }
}

func hold(change int) {
	mu.Lock()
	defer mu.Unlock()
	before := min(holders, 1)
	if holders += change; min(holders, 1) != before {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + change)
	}
}
