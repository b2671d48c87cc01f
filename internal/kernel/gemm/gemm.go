// Package gemm multiplies matrices on the CPU, as BLAS's sgemm does. Convolutions use its inner kernel too.
//
// A chunk of work is some rows and columns of one output. It packs a block of b into its worker's scratch, where that stays
// in the second-level cache, and runs strips of a past it while it prefetches the next. Workers share nothing, and the
// order of each sum depends on the shapes alone.
package gemm

import (
	"math/bits"

	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

const (
	// rowUnit is a multiple of the height of every dense kernel's tile.
	rowUnit = 12
	// A block of b is at most maxWidth wide. With a strip of a, it fills about half of the second-level cache.
	maxWidth, stripRows = 256, 96
	// Packing a factor pays if the other has more than packingUses rows or columns. It also pays if the factor's rows are a
	// multiple of aliasingStride apart, and so share a few sets of the cache.
	packingUses, aliasingStride = 48, 128
	// A sum has at most maxParts, of at least partDepth terms, and their results have at most maxPartials elements in all.
	maxParts, partDepth, maxPartials = 64, 512, 1 << 19
	// longTile is the depth from which a tile lasts as long as memory takes to answer.
	longTile = 64
)

// maxDepth is the most rows in a block of b. With AVX2, a panel then shares the first-level cache with the rows of a tile.
func maxDepth(level isa.Level) int {
	return [isa.Levels]int{isa.Portable: 256, isa.AVX2: 256, isa.AVX512: 384}[level]
}

// Plan is a program.MatMul at fixed shapes.
type Plan struct {
	level          isa.Level
	threads        int
	a, b           Matrix // without data until Run
	batches        int
	aBatch, bBatch int // elements between matrices, or 0 if there is only one
	rows, cols     Split
	depth          Split
	parts          PartialSums // divides the spans of depth
	packsA, packsB bool
	operands       Operands
	packed         []packedBlock // for each worker
}

// packedBlock says which block of b a worker's scratch holds.
type packedBlock struct {
	first *float32
	_     [2 * 4 * Line]byte
}

// New plans op for teams of up to the given number of threads.
func New(level isa.Level, threads int, op program.MatMul, a, b, out tensor.Shape) *Plan {
	p := &Plan{level: level, threads: max(threads, 1)}
	p.packed = make([]packedBlock, p.threads)
	p.a, p.aBatch = layout(a, op.TransposeA)
	p.b, p.bBatch = layout(b, op.TransposeB)
	p.batches = out.Size() / (p.a.Rows * p.b.Cols)
	if p.bBatch == 0 && !op.TransposeA { // the batch is one tall matrix
		p.a.Rows, p.batches = p.a.Rows*p.batches, 1
	}
	p.packsB = p.b.Transposed || p.b.Stride > PanelWidth(level) && p.a.Rows > rowUnit && (p.a.Rows > packingUses || p.b.Stride%aliasingStride == 0)
	p.packsA = p.a.Transposed && p.a.Stride > 3*Line && p.b.Cols >= packingUses
	p.cutSum(out.Size(), op.TransposeA && len(op.Epilogue) == 0)
	p.cutResult(CeilDiv(Chunks(threads, max(p.a.Rows, rowUnit)*p.batches*p.b.Cols*p.a.Cols), p.batches*p.parts.Count))
	return p
}

// cutSum divides the depth. A long sum with a small result, as a weight's gradient is, is also cut into parts, so that each
// chunk packs other values of both factors. Any other sum has one order whatever the number of rows, so that a sample's result
// does not depend on its batch.
func (p *Plan) cutSum(elements int, mayPart bool) {
	p.depth = SplitBy(p.a.Cols, maxDepth(p.level), Line)
	parts := 1
	if mayPart {
		parts = min(p.a.Cols/partDepth, maxPartials/elements, maxParts)
	}
	if parts > 1 {
		parts = 1 << (bits.Len(uint(parts)) - 1) // which teams of the usual sizes share evenly
		p.depth = SplitInto(p.a.Cols, CeilDiv(p.depth.Count, parts)*parts, p.depth.Unit)
	}
	p.parts = NewPartialSums(p.level, SplitInto(p.depth.Count, parts, 1), elements)
}

// cutResult divides each output into at least about the given number of chunks. Each block of rows packs b again, and each block
// of columns reads a again, so it keeps the blocks twice as tall as they are wide.
func (p *Plan) cutResult(chunks int) {
	width := PanelWidth(p.level)
	p.rows, p.cols = SplitInto(p.a.Rows, 1, rowUnit), SplitBy(p.b.Cols, maxWidth, width)
	if p.b.Transposed && p.a.Rows <= rowUnit { // A panel is used only once, so it is best read from end to end.
		p.cols = SplitBy(p.b.Cols, width, width)
	}
	if p.depth.Count == 1 && p.threads > 1 { // A worker keeps its packed block, so more blocks of rows cost nothing.
		p.rows = SplitInto(p.a.Rows, min(CeilDiv(2*chunks, p.cols.Count), p.a.Rows/(2*stripRows)), rowUnit)
	}
	for p.rows.Count*p.cols.Count < chunks {
		rows, cols := SplitInto(p.a.Rows, 2*p.rows.Count, rowUnit), SplitInto(p.b.Cols, 2*p.cols.Count, width)
		switch {
		case cols.Count > p.cols.Count && (rows.Count == p.rows.Count || 2*p.cols.Longest() > p.rows.Longest()):
			p.cols = cols
		case rows.Count > p.rows.Count:
			p.rows = rows
		default:
			return
		}
	}
}

// layout describes the matrices in a tensor, and gives the distance between them.
func layout(shape tensor.Shape, transposed bool) (m Matrix, batch int) {
	m = Matrix{Rows: shape[len(shape)-2], Cols: shape.Last(), Stride: shape.Last(), Transposed: transposed}
	if transposed {
		m.Rows, m.Cols = m.Cols, m.Rows
	}
	if size := m.Rows * m.Cols; shape.Size() > size {
		return m, size
	}
	return m, 0
}

// Name says which kernel the plan runs.
func (p *Plan) Name() string { return "gemm " + p.level.String() }

// ScratchLen is the number of float32s that Run needs for itself.
func (p *Plan) ScratchLen() int { return p.parts.ScratchLen() + p.threads*p.workerLen() }

func (p *Plan) workerLen() int { return LookaheadLen + p.blockLen() + p.stripLen() }

// blockLen is the room for a packed block of b.
func (p *Plan) blockLen() int {
	if !p.packsB {
		return 0
	}
	return p.depth.Longest() * CeilDiv(p.cols.Longest(), PanelWidth(p.level)) * PanelWidth(p.level)
}

// stripLen is the room for a packed strip of a.
func (p *Plan) stripLen() int {
	if !p.packsA {
		return 0
	}
	return min(stripRows, p.a.Rows) * p.stripStride()
}

func (p *Plan) stripStride() int { return OddLines(p.depth.Longest()) }

// Run computes the product.
func (p *Plan) Run(t *team.Team, o Operands) {
	o.Scratch = p.parts.Start(o.Out, o.Scratch)
	p.operands = o
	for i := range p.packed {
		p.packed[i].first = nil
	}
	t.Run(p.chunks(), p)
	p.parts.Add(t)
}
