package sample

import (
	"math"

	"golang.org/x/sys/unix"
)

// memoryLimit is the machine's memory and swap, or half of the limit on the address space if that is less.
// Go's runtime reserves much of the other half.
func memoryLimit() int {
	bytes := uint64(math.MaxInt)
	var system unix.Sysinfo_t
	if unix.Sysinfo(&system) == nil {
		bytes = (system.Totalram + system.Totalswap) * uint64(system.Unit)
	}
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_AS, &limit) == nil {
		bytes = min(bytes, limit.Cur/2)
	}
	return int(bytes)
}
