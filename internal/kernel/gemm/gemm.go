// Package gemm multiplies matrices on the CPU, as BLAS's sgemm does. Convolutions use its inner kernel too.
//
// A chunk of work is some rows and columns of one output. It copies a few panels of b into its worker's scratch, where
// they stay in cache, and runs strips of a past them. Workers share nothing, and the order of each sum depends
// on the shapes alone.
package gemm

import (
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

const (
	// rowUnit is a multiple of the height of every dense kernel's tile.
	rowUnit = 12
	// A block of a has at least minRows, to repay packing a panel, and at most maxRows, to stay in cache.
	minRows, maxRows = 64, 1200
	// maxDepth is the most rows in a panel, which then fits the L1 cache with AVX2, and the L2 cache with AVX-512.
	maxDepth = 512
	// AVX2's panels are so narrow that fetching a from the last-level cache for each would be slow. So several panels
	// share a strip of a, and together they fit an L2 cache of 512 KiB.
	maxPanels, stripRows = 8, 48
	// If a is transposed, each step of a sum reads another cache line. That is slow if the lines are many, or are a
	// multiple of aliasingStride apart and so share a few sets of the cache. Then a is packed too, provided that the
	// output has at least minPackingCols columns.
	maxPackedRows, aliasingStride, minPackingCols = 408, 1024, 128
)

// Plan is a program.MatMul at fixed shapes. One goroutine runs it at a time.
type Plan struct {
	level             isa.Level
	threads           int
	epilogue          program.Steps
	a, b              Matrix // without data until Run
	batches           int
	aBatch, bBatch    int // elements between matrices, or 0 if there is only one
	rows, cols, depth Split
	panels            int // the number of panels of b that are packed at once
	aStride           int // the stride of a packed block of a, or 0 if a is read in place
	operands          Operands
}

// New plans op for teams of up to the given number of threads.
func New(level isa.Level, threads int, op program.MatMul, a, b, out tensor.Shape) *Plan {
	p := &Plan{level: level, threads: max(threads, 1)}
	p.epilogue, _ = op.Epilogue.Steps()
	p.a, p.aBatch = layout(a, op.TransposeA)
	p.b, p.bBatch = layout(b, op.TransposeB)
	p.batches = out.Size() / (p.a.Rows * p.b.Cols)
	if p.bBatch == 0 && !op.TransposeA { // the batch is one tall matrix
		p.a.Rows, p.batches = p.a.Rows*p.batches, 1
	}
	rows := maxRows
	if op.TransposeA {
		rows = maxPackedRows
	}
	p.depth = SplitBy(p.a.Cols, maxDepth, Line)
	p.cut(CeilDiv(Chunks(threads, out.Size()*p.a.Cols), p.batches), CeilDiv(p.a.Rows, rows))
	if p.panels = 1; level == isa.AVX2 && p.needsPacking() && p.rows.Longest() > stripRows {
		p.panels = min(maxPanels, CeilDiv(p.cols.Longest(), PanelWidth(level)))
	}
	thrashes := p.depth.Longest() > maxDepth/2 || p.a.Stride%aliasingStride == 0
	if op.TransposeA && thrashes && p.cols.Longest() >= minPackingCols {
		p.aStride = WholeLines(p.rows.Longest()) | Line
	}
	return p
}

// cut divides each output into about the given number of chunks, with at least the given number of blocks of rows.
// It cuts columns first, because each block of rows packs b again.
func (p *Plan) cut(chunks, blocks int) {
	p.cols = SplitInto(p.b.Cols, CeilDiv(chunks, blocks), PanelWidth(p.level))
	more := chunks / p.cols.Count
	if p.needsPacking() {
		more = min(more, CeilDiv(p.a.Rows, minRows))
	}
	p.rows = SplitInto(p.a.Rows, max(blocks, more), rowUnit)
}

// needsPacking reports whether the rows of a panel of b lie apart, and are read often enough for that to matter.
func (p *Plan) needsPacking() bool {
	return p.b.Transposed || p.b.Stride > PanelWidth(p.level) && p.a.Rows > rowUnit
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
func (p *Plan) ScratchLen() int { return p.threads * p.workerLen() }

func (p *Plan) workerLen() int { return p.depth.Longest() * (p.panels*PanelWidth(p.level) + p.aStride) }

// Run computes out. Scratch starts on a cache line; bias and reluOutput are read only if the op's epilogue uses them.
func (p *Plan) Run(t *team.Team, out, a, b, bias, reluOutput, scratch []float32) {
	p.operands = Operands{out, a, b, scratch, NewEpilogue(p.epilogue, bias, reluOutput)}
	t.Run(p.batches*p.rows.Count*p.cols.Count, p)
}

// Do runs one chunk of Run.
func (p *Plan) Do(chunk, worker int) {
	cols := p.cols.At(chunk % p.cols.Count)
	rows := p.rows.At(chunk / p.cols.Count % p.rows.Count)
	batch := chunk / p.cols.Count / p.rows.Count
	a, b, width := p.a, p.b, p.panels*PanelWidth(p.level)
	a.Data, b.Data = p.operands.A[batch*p.aBatch:], p.operands.B[batch*p.bBatch:]
	scratch := p.operands.Scratch[worker*p.workerLen():]

	for i := range p.depth.Count {
		depth := p.depth.At(i)
		block := a.Part(rows, depth)
		if p.aStride > 0 {
			block = block.Transpose().Pack(p.level, scratch[depth.Len*width:], p.aStride).Transpose()
		}
		for col := cols.From; col < cols.End(); col += width {
			p.multiplyPanels(block, b.Part(depth, Span{col, min(width, cols.End()-col)}), scratch, batch*a.Rows+rows.From, col, i)
		}
	}
}

// multiplyPanels packs b, which is up to p.panels panels wide, and multiplies a by each panel.
func (p *Plan) multiplyPanels(a, b Matrix, scratch []float32, row, col, step int) {
	var storage [maxPanels]Matrix
	panels, width, depth := storage[:0], PanelWidth(p.level), Span{Len: b.Rows}
	for from := 0; from < b.Cols; from += width {
		panel := b.Part(depth, Span{from, min(width, b.Cols-from)})
		if p.needsPacking() {
			panel = panel.Pack(p.level, scratch[from*depth.Len:], width)
		}
		panels = append(panels, panel)
	}
	if len(panels) == 1 {
		p.multiply(a, panels[0], row, col, step)
		return
	}
	strips := SplitBy(a.Rows, stripRows, rowUnit)
	for i := range strips.Count {
		strip := strips.At(i)
		for j, panel := range panels {
			p.multiply(a.Part(strip, depth), panel, row+strip.From, col+j*width, step)
		}
	}
}

// multiply adds one step along the depth to the part of the output that starts at row and col.
func (p *Plan) multiply(a, b Matrix, row, col, step int) {
	offset := row*p.b.Cols + col
	perRow, perTerm := a.Steps()
	product := Product{
		A: a.Data, B: b.Data, C: p.operands.Out[offset:], Accumulate: step > 0, Prefetch: true,
		Rows: Axis{Len: a.Rows, A: perRow, C: p.b.Cols}, Cols: b.Cols,
		Sum: [3]Axis{Once, Once, {Len: a.Cols, A: perTerm, B: b.Stride}},
	}
	if step == p.depth.Count-1 {
		product.Epilogue = p.operands.Epilogue.At(offset, col)
	}
	product.Run(p.level)
}
