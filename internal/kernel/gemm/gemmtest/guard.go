package gemmtest

import (
	"math"
	"unsafe"

	"github.com/pipe/pipe/internal/tensor"
)

const (
	margin = 128         // float32s on each side of a buffer
	poison = 0x7f80_0bad // a signalling NaN: it spoils any sum that reads it, and no arithmetic gives it
)

// guarded is n poisoned values between poisoned margins.
func guarded(n int) []float32 {
	values := tensor.View[float32](tensor.Alloc(4 * (n + 2*margin)))
	for i := range values {
		values[i] = math.Float32frombits(poison)
	}
	return values[margin : margin+n]
}

// intact reports whether the margins of a guarded slice are as they were.
func intact(values []float32) bool {
	start := unsafe.Add(unsafe.Pointer(unsafe.SliceData(values)), -4*margin)
	words := unsafe.Slice((*uint32)(start), len(values)+2*margin)
	for i := range margin {
		if words[i] != poison || words[len(words)-1-i] != poison {
			return false
		}
	}
	return true
}
