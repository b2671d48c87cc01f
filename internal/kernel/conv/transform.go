package conv

import (
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/winograd"
)

// tile is a rectangle of positions in a grid. Those outside the grid read as zero, and are not written.
type tile struct {
	offset int    // the offset of the first position, which may be outside the grid
	inside uint64 // bit 8·row + column
	ahead  int    // the distance to a later tile, which is prefetched
}

// rectangle is the mask of some rows and columns of a tile.
func rectangle(rows, cols gemm.Span) uint64 {
	const firstColumn = 0x01_01_01_01_01_01_01_01
	return uint64(firstColumn) & (1<<(winograd.MaxSide*rows.Len) - 1) << (winograd.MaxSide * rows.From) * ((1<<cols.Len - 1) << cols.From)
}

// transform maps between tiles of a grid and their points. Both have channels along the last axis.
type transform struct {
	grid              []float32
	perRow, perCol    int
	tiles             []tile
	points            []float32
	perPoint, perTile int
	epilogue          Epilogue
}

// Epilogue declares gemm's fields in this package, so that its assembly can find them in go_asm.h.
type Epilogue gemm.Epilogue

// Link is declared here for the same reason.
type Link gemm.Link

// run transforms some channels. Only an input may have too few to fill a vector, and only on x86.
func (t *transform) run(level isa.Level, form int, d winograd.Direction, channels int) {
	lanes := gemm.Lanes(level)
	if channels < lanes {
		t.runVectors(level, form, winograd.FromNarrowInput, 0, channels)
		return
	}
	t.runVectors(level, form, d, 0, channels-channels%lanes)
	if channels%lanes != 0 { // the last vector overlaps the one before it
		t.runVectors(level, form, d, channels-lanes, channels)
	}
}

// matrixStack is a matrix for each point: [points, rows, columns], with padding.
type matrixStack struct {
	data                     []float32
	points, perPoint, perRow int
}

// newMatrixStack lays out a stack, as yet without data. Its matrices are an odd number of cache lines apart, so that
// the points of one tile fall in different sets of the cache.
func newMatrixStack(points, rows, columns int) matrixStack {
	perRow := gemm.WholeLines(columns)
	return matrixStack{points: points, perPoint: rows*perRow | gemm.Line, perRow: perRow}
}

func (s matrixStack) len() int { return s.points * s.perPoint }

// in places the stack at a position in an array of stacks.
func (s matrixStack) in(memory []float32, position int) matrixStack {
	s.data = memory[position*s.len():][:s.len()]
	return s
}

// from leaves out the first rows and columns of each matrix.
func (s matrixStack) from(row, col int) matrixStack {
	s.data = s.data[row*s.perRow+col:]
	return s
}

// at is the matrix of a point.
func (s *matrixStack) at(point int) []float32 { return s.data[point*s.perPoint:] }
