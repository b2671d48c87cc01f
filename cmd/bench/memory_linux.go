package main

import (
	"os"
	"runtime/debug"
	"syscall"
)

// resetOwnPeak lowers this process's peak memory to what it needs now. A child shares its parent's memory until it
// execs, so Linux starts the child's peak from the parent's.
func resetOwnPeak() {
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) // Without it, a small peak reads too high.
}

// peakMemory is the most bytes that a process had resident.
func peakMemory(state *os.ProcessState) int64 {
	return int64(state.SysUsage().(*syscall.Rusage).Maxrss) << 10 //nolint:unconvert // It is an int32 on 32-bit systems.
}
