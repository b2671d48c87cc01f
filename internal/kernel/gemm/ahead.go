package gemm

import "github.com/pipe/pipe/internal/kernel/isa"

// ahead is rows of memory that a Product draws into the cache, a burst of them before each tile.
type ahead struct {
	data               []float32
	rows, cols, stride int
	burst              int
	done               int // counted by the assembly
}

// Prefetch makes the next Run fetch m, which is needed after it, while it multiplies. The processor's own
// prefetching follows only a few streams that are under way. Rows and Cols must be set.
func (p *Product) Prefetch(level isa.Level, m Matrix) {
	if m.Transposed {
		m.Rows, m.Cols = m.Cols, m.Rows
	}
	tiles := max(1, p.Rows.Len*p.Cols/(tileLen[level]))
	p.ahead = ahead{data: m.Data, rows: m.Rows, cols: m.Cols, stride: m.Stride, burst: CeilDiv(m.Rows, tiles)}
}

// tileLen is the most elements in a kernel's tile.
var tileLen = [isa.Levels]int{isa.Portable: portableWidth, isa.AVX2: 6 * 16, isa.AVX512: 6 * 64}
