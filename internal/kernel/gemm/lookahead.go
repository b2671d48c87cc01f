package gemm

import (
	"unsafe"

	"github.com/pipe/pipe/internal/kernel/isa"
)

// Lookahead lists the cache lines that the next block of work will touch. Products prefetch a few of them with each tile,
// so that memory is read while the multipliers are busy. The processor's own prefetcher sees only what is being read now.
type Lookahead struct {
	pairs         []uintptr // of lines
	next, perTile int
}

// LookaheadLen is the scratch that a Lookahead needs, in float32s. The lines that it can list fill 256 KiB.
const LookaheadLen = 4096

// NewLookahead keeps an empty list at the start of scratch.
func NewLookahead(scratch []float32) Lookahead {
	return Lookahead{pairs: unsafe.Slice((*uintptr)(unsafe.Pointer(&scratch[:LookaheadLen][0])), LookaheadLen/2)[:0]}
}

// Reset empties the list.
func (l *Lookahead) Reset() { l.pairs, l.next = l.pairs[:0], 0 }

// Add lists the lines of m, as far as there is room.
func (l *Lookahead) Add(m Matrix) {
	const lineBytes, pairBytes = 4 * Line, 8 * Line
	rows, cols := m.Rows, m.Cols
	if m.Transposed {
		rows, cols = cols, rows
	}
	if m.Stride-cols < Line {
		rows, cols = min(rows, 1), (rows-1)*m.Stride+cols
	}
	pairs, n := l.pairs[:cap(l.pairs)], len(l.pairs)
	start := uintptr(unsafe.Pointer(unsafe.SliceData(m.Data)))
	perRow := CeilDiv(int(start%lineBytes)+4*cols, pairBytes)
	for range rows {
		row := pairs[n:min(n+perRow, len(pairs))]
		for i := range row {
			row[i] = start + uintptr(i)*pairBytes
		}
		n, start = n+len(row), start+uintptr(4*m.Stride)
	}
	l.pairs = pairs[:n]
}

// AddOperands lists what an epilogue reads for a part of the result, which starts at an offset.
func (l *Lookahead) AddOperands(links []Link, offset int, part Matrix) {
	for i := range links {
		if links[i].Full != 0 {
			l.Add(part.In(links[i].Operand[offset:]))
		}
	}
}

// Spread shares the list among the tiles of products that compute so many rows and columns in all.
func (l *Lookahead) Spread(level isa.Level, rows, cols int) {
	l.perTile = CeilDiv(len(l.pairs), max(rows/tileRows(level, cols), 1)*CeilDiv(cols, PanelWidth(level)))
}
