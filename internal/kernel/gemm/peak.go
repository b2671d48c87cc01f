package gemm

import (
	"time"

	"github.com/pipe/pipe/internal/kernel/isa"
)

// Peak measures the GFLOP/s of one thread that waits for no memory, in a few milliseconds. With AVX2 and
// AVX-512 the multipliers are then the only limit, so it is the processor's peak.
func Peak(level isa.Level) float64 {
	const rows, trials = 6, 20
	cols := PanelWidth(level)
	depth := 512 * cols
	p := Product{
		A: make([]float32, 1), B: make([]float32, cols), C: make([]float32, cols),
		Rows: Axis{Len: rows}, Cols: cols, Sum: [3]Axis{Once, Once, {Len: depth}},
	}
	fastest := time.Hour
	for range trials {
		start := time.Now()
		p.Run(level)
		fastest = min(fastest, time.Since(start))
	}
	return float64(2*rows*cols*depth) / float64(max(fastest, 1).Nanoseconds())
}
