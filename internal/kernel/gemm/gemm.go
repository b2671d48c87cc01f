// Package gemm multiplies matrices on the CPU, and lends its kernel to convolutions.
//
// A chunk of work is some rows and columns of one output. It copies a panel of b into its worker's scratch, where
// that stays in cache, and runs the rows of a past it. Workers share nothing, and the order of each sum depends
// on the shapes alone.
package gemm

import (
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

const (
	// RowUnit is a multiple of the height of every kernel's tile.
	RowUnit = 12
	// maxRows keeps a block of a near the core while the panels pass it.
	maxRows = 1200
)

// panelDepth is the most rows of b in a panel, which fits the first cache with AVX2, and the second with AVX-512.
func panelDepth(op program.MatMul) int {
	if op.TransposeA { // each step of the sum then reads another line of a
		return 256
	}
	return 512
}

// Plan is a program.MatMul at fixed shapes. One goroutine runs it at a time.
type Plan struct {
	level             isa.Level
	threads           int
	epilogue          program.Epilogue
	a, b              Matrix // without data until Run
	batches           int
	aBatch, bBatch    int // elements between matrices, or 0 for a lone one
	rows, cols, depth Split
	operands          Operands
}

// New plans op for teams of up to the given number of threads.
func New(level isa.Level, threads int, op program.MatMul, a, b, out tensor.Shape) *Plan {
	p := &Plan{level: level, threads: max(threads, 1), epilogue: op.Epilogue}
	p.a, p.aBatch = layout(a, op.TransposeA)
	p.b, p.bBatch = layout(b, op.TransposeB)
	p.batches = out.Size() / (p.a.Rows * p.b.Cols)
	if p.bBatch == 0 && !op.TransposeA { // the batch is one tall matrix
		p.a.Rows, p.batches = p.a.Rows*p.batches, 1
	}
	chunks := CeilDiv(Chunks(threads, out.Size()*p.a.Cols), p.batches)
	p.depth = SplitBy(p.a.Cols, panelDepth(op), Line)
	p.cols = SplitInto(p.b.Cols, chunks, PanelWidth(level))
	p.rows = SplitInto(p.a.Rows, max(CeilDiv(p.a.Rows, maxRows), min(chunks/p.cols.Count, CeilDiv(p.a.Rows, 64))), RowUnit)
	return p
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
func (p *Plan) ScratchLen() int { return p.threads * p.panelLen() }

func (p *Plan) panelLen() int { return p.depth.Longest() * PanelWidth(p.level) }

// Run computes out. Scratch starts on a cache line; bias and gate are read only if the op has them.
func (p *Plan) Run(t *team.Team, out, a, b, bias, gate, scratch []float32) {
	p.operands = Operands{out, a, b, scratch, NewFinish(p.epilogue, bias, gate)}
	t.Run(p.batches*p.rows.Count*p.cols.Count, p)
}

// Do runs one chunk of Run.
func (p *Plan) Do(chunk, worker int) {
	cols := p.cols.At(chunk % p.cols.Count)
	rows := p.rows.At(chunk / p.cols.Count % p.rows.Count)
	batch := chunk / p.cols.Count / p.rows.Count
	a, scratch := p.a, p.operands.Scratch[worker*p.panelLen():]
	a.Data = p.operands.A[batch*p.aBatch:]

	for i := range p.depth.Count {
		for col := cols.From; col < cols.End(); col += PanelWidth(p.level) {
			offset := (batch*a.Rows+rows.From)*p.b.Cols + col
			product := p.product(a.Part(rows, p.depth.At(i)), p.panel(batch, i, col), scratch)
			product.C, product.Add = p.operands.Out[offset:], i > 0
			if i == p.depth.Count-1 {
				product.Finish = p.operands.At(offset, col)
			}
			product.Prefetch(p.level, p.panelAfter(batch, i, col, cols))
			product.Run(p.level)
		}
	}
}

// panel is the part of b at one span of the depth, from a column on.
func (p *Plan) panel(batch, depth, col int) Matrix {
	b := p.b
	b.Data = p.operands.B[batch*p.bBatch:]
	return b.Part(p.depth.At(depth), Span{col, min(PanelWidth(p.level), b.Cols-col)})
}

// panelAfter is the panel that a worker is likely to take next, or an empty one.
func (p *Plan) panelAfter(batch, depth, col int, cols Span) Matrix {
	switch next := col + PanelWidth(p.level); {
	case next < cols.End():
		return p.panel(batch, depth, next)
	case depth+1 < p.depth.Count:
		return p.panel(batch, depth+1, cols.From)
	case next < p.b.Cols:
		return p.panel(batch, 0, next)
	}
	return Matrix{}
}

// product describes a times the panel b, which it packs if that is needed or repays the copy.
func (p *Plan) product(a, b Matrix, scratch []float32) Product {
	if width := PanelWidth(p.level); b.Transposed || b.Stride > width && a.Rows > RowUnit {
		b.Pack(p.level, scratch, width)
		b.Data, b.Stride = scratch, width
	}
	row, step := a.steps()
	return Product{
		A: a.Data, B: b.Data,
		Rows: Axis{Len: a.Rows, A: row, C: p.b.Cols}, Cols: b.Cols,
		Sum: [3]Axis{Once, Once, {Len: a.Cols, A: step, B: b.Stride}},
	}
}
