package conv

import (
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/isa"
)

// Winograd's F(4×4, 3×3) makes a 4×4 tile of output from a 6×6 tile of input with one multiplication at each of 36
// points, where the definition takes 144. Over all channels, each point is a matrix product.
const (
	kernelSide = 3
	faceTaps   = kernelSide * kernelSide
	outputSide = 4
	inputSide  = outputSide + kernelSide - 1
	points     = inputSide * inputSide

	// Along the depth of a volume the convolution is direct: each tap adds more terms to the same products.
	maxPlaneTaps = 7
)

// direction names a transform by what it turns into points, or turns points into.
type direction uint8

const (
	fromInput  direction = iota // 6×6
	fromGrad                    // 4×4 of dy
	fromKernel                  // 3×3
	toOutput                    // 4×4, with the epilogue
	toKernel                    // 3×3 of the kernel's gradient
)

// tile is a square of positions in a grid. Those outside the grid read as zero, and are not written.
type tile struct {
	offset int    // the offset of the first position, which may be outside the grid
	inside uint64 // bit 8·row + column
	ahead  int    // the distance to a later tile, which is prefetched
}

const wholeTile = 1<<64 - 1

// transform maps between tiles of a grid and their points. Both have channels along the last axis.
type transform struct {
	grid              []float32
	perRow, perCol    int
	tiles             []tile
	points            []float32
	perPoint, perTile int
	epilogue          Epilogue
}

// Epilogue and Link declare gemm's fields in this package, so that its assembly can find them in go_asm.h.
type (
	Epilogue gemm.Epilogue
	Link     gemm.Link
)

// run transforms some channels, which fill at least one vector.
func (t *transform) run(level isa.Level, d direction, channels int) {
	lanes := gemm.Lanes(level)
	t.runVectors(level, d, 0, channels-channels%lanes)
	if channels%lanes != 0 { // the last vector overlaps the one before it
		t.runVectors(level, d, channels-lanes, channels)
	}
}

// matrixStack is a matrix for each point: [points, rows, columns], with padding.
type matrixStack struct {
	data             []float32
	perPoint, perRow int
}

// newMatrixStack lays out a stack, as yet without data. Its matrices are an odd number of cache lines apart, so that
// the points of one tile fall in different sets of the cache.
func newMatrixStack(rows, columns int) matrixStack {
	perRow := gemm.WholeLines(columns)
	return matrixStack{perPoint: rows*perRow | gemm.Line, perRow: perRow}
}

func (s matrixStack) len() int { return points * s.perPoint }

// in places the stack at a position in an array of stacks.
func (s matrixStack) in(memory []float32, position int) matrixStack {
	s.data = memory[position*s.len():][:s.len()]
	return s
}

// from leaves out the first rows of each matrix.
func (s matrixStack) from(row int) matrixStack {
	s.data = s.data[row*s.perRow:]
	return s
}

// multiply runs a product at every point.
func multiply(level isa.Level, p gemm.Product, a, b, c matrixStack) {
	for point := range points {
		p.A, p.B, p.C = a.data[point*a.perPoint:], b.data[point*b.perPoint:], c.data[point*c.perPoint:]
		p.Run(level)
	}
}
