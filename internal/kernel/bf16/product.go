package bf16

import (
	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

const (
	// A panel of b, of maxDepth terms, takes 32 KiB and stays in the L1 cache. With a block of a and a block of sums,
	// it fills half of an L2 cache of 1 MiB.
	maxRows, maxCols, maxDepth = 240, 256, 256
	// A small result cannot keep many threads busy, so its sums are cut into parts of at least minPartDepth terms, as
	// far as the results of all parts fit in maxPartials float32s.
	minPartDepth, maxPartials = 1024, 1 << 18
)

// factor is one side of a product.
type factor struct {
	view       view
	depthMajor bool // a sum runs down the view's rows, and not along its columns
	batchRows  int  // the rows of each matrix in a batch, or 0 if one matrix serves all
}

// shape gives the number of terms in a sum, and the length of the other side of one matrix.
func (f *factor) shape() (depth, side int) {
	rows, cols := f.view.shape()
	if f.batchRows > 0 {
		rows = f.batchRows
	}
	if f.depthMajor {
		return rows, cols
	}
	return cols, rows
}

// product is a batch of matrix products. A unit of its work is a block of one result: a worker sums it in float32 in
// its own scratch, and then applies the epilogue and stores it.
type product struct {
	a, b              factor
	out               view // of one tap
	batches           int
	rows, cols, parts gemm.Split

	routines *Routines
	machine  kernel.Machine
	steps    program.Steps
	in       []tensor.Type
	result   tensor.DType
	workers  int // that have scratch
	passes   []func(*kernel.Call)
}

func newProduct(a, b factor, out view) *product {
	depth, rows := a.shape()
	_, cols := b.shape()
	allRows, _ := out.shape()
	p := &product{a: a, b: b, out: out, batches: allRows / rows}
	p.rows, p.cols = gemm.SplitBy(rows, maxRows, tileRows), gemm.SplitBy(cols, maxCols, panelWidth)
	p.parts = gemm.SplitInto(depth, min(depth/minPartDepth, maxPartials/p.partLen()), maxDepth)
	return p
}

// plan shares the work among as many threads as fit in room float32s of scratch, and reports whether one does.
func (p *product) plan(room int) bool {
	if p.workers = 1; p.scratchLen() > room {
		return false
	}
	wanted := gemm.Chunks(p.machine.Threads, p.partLen()*p.parts.Len)
	for p.blocks()*p.parts.Count < wanted && max(p.rows.Longest(), p.cols.Longest()) > panelWidth {
		if p.rows.Longest() > p.cols.Longest() { // Square blocks need the least packing.
			p.rows.Count++
		} else {
			p.cols.Count++
		}
	}
	p.workers = min(p.machine.Threads, (room-p.partialsLen())/p.workerLen())
	if p.parts.Count == 1 {
		p.addPass(p.blocks(), p.sumWhole)
	} else {
		p.addPass(p.blocks()*p.parts.Count, p.sumPart)
		p.addPass(p.blocks(), p.addParts)
	}
	return true
}

func (p *product) addPass(units int, do func(c *kernel.Call, w *workspace, unit int)) {
	shares, rationed := units, p.workers < p.machine.Threads
	if rationed {
		shares = p.workers
	}
	spaces := make([]workspace, p.workers)
	cost := p.partLen() * max(p.parts.Len, lanes) / lanes / shares
	p.passes = append(p.passes, kernel.Parallel(shares, max(cost, 1), func(c *kernel.Call, from, to, worker int) {
		if rationed { // The scratch belongs to the share, whichever thread takes it.
			worker = from
		}
		spaces[worker] = p.workspace(c.Scratch[p.partialsLen()+worker*p.workerLen():])
		for unit := from * units / shares; unit < to*units/shares; unit++ {
			do(c, &spaces[worker], unit)
		}
	}))
}

func (p *product) run(c *kernel.Call) {
	for _, pass := range p.passes {
		pass(c)
	}
}

// block is some rows and columns of one result. Its sums have room for whole tiles.
type block struct {
	batch      int
	rows, cols gemm.Span
	sums       []float32
	stride     int
}

func (p *product) blocks() int { return p.batches * p.rows.Count * p.cols.Count }

func (p *product) block(i int) block {
	return block{batch: i / p.cols.Count / p.rows.Count, rows: p.rows.At(i / p.cols.Count % p.rows.Count), cols: p.cols.At(i % p.cols.Count)}
}

func (b *block) row(i int) []float32 { return b.sums[i*b.stride:][:b.cols.Len] }

// partial is block i of the sums of one part, at the start of the scratch.
func (p *product) partial(c *kernel.Call, i, part int) block {
	b := p.block(i)
	b.stride = roundUp(p.cols.Len, lanes)
	b.sums = c.Scratch[part*p.partLen()+(b.batch*roundUp(p.rows.Len, tileRows)+b.rows.From)*b.stride+b.cols.From:]
	return b
}

func (p *product) sumWhole(c *kernel.Call, w *workspace, i int) {
	b := p.block(i)
	b.sums, b.stride = w.sums, roundUp(b.cols.Len, lanes)
	clear(b.sums[:b.rows.Len*b.stride])
	p.sum(c, w, &b, gemm.Span{Len: p.parts.Len})
	p.finish(c, w, &b)
}

func (p *product) sumPart(c *kernel.Call, w *workspace, i int) {
	part := i / p.blocks()
	b := p.partial(c, i%p.blocks(), part)
	for row := range b.rows.Len {
		clear(b.row(row))
	}
	p.sum(c, w, &b, p.parts.At(part))
}

func (p *product) addParts(c *kernel.Call, w *workspace, i int) {
	total := p.partial(c, i, 0)
	for part := 1; part < p.parts.Count; part++ {
		b := p.partial(c, i, part)
		for row := range b.rows.Len {
			p.machine.Binary[program.Add](total.row(row), total.row(row), b.row(row))
		}
	}
	p.finish(c, w, &total)
}

// sum adds some terms to the sums of a block. Where a tile overhangs the block, it works on whatever the scratch holds.
func (p *product) sum(c *kernel.Call, w *workspace, b *block, terms gemm.Span) {
	for from := terms.From; from < terms.End(); from += maxDepth {
		depth := gemm.Span{From: from, Len: min(maxDepth, terms.End()-from)}
		pairs := kernel.Chunks(depth.Len, 2)
		rowStep, pairStep := p.packA(w, tensor.View[uint16](c.In[0]), b.batch, b.rows, depth)
		for col := 0; col < b.cols.Len; col += panelWidth {
			cols := gemm.Span{From: b.cols.From + col, Len: min(panelWidth, b.cols.Len-col)}
			p.packB(w, tensor.View[uint16](c.In[1]), b.batch, cols, depth)
			multiply := p.routines.multiply[(cols.Len-1)/lanes]
			multiply(b.sums[col:], w.a, w.panel, kernel.Chunks(b.rows.Len, tileRows), pairs, b.stride, rowStep, pairStep)
		}
	}
}

// packA fills w.a, and gives the distances between its rows and between its pairs. It never has to transpose.
func (p *product) packA(w *workspace, data []uint16, batch int, rows, depth gemm.Span) (rowStep, pairStep int) {
	if !p.a.depthMajor {
		return p.stage(w.a, data, &p.a, batch, rows, depth), 2
	}
	stride := p.stage(w.staging, data, &p.a, batch, rows, depth)
	pairStep = 2 * oddLines(rows.Len)
	p.routines.interleave(w.a, w.staging, kernel.Chunks(depth.Len, 2), stride, pairStep, stride)
	return 2, pairStep
}

// packB fills w.panel.
func (p *product) packB(w *workspace, data []uint16, batch int, cols, depth gemm.Span) {
	stride, pairs := p.stage(w.staging, data, &p.b, batch, cols, depth), kernel.Chunks(depth.Len, 2)
	if p.b.depthMajor {
		p.routines.interleave(w.panel, w.staging, pairs, stride, 2*panelWidth, stride)
		return
	}
	// A pair moves as if it were one float32.
	panel, staged := tensor.View[float32](tensor.Bytes(w.panel)), tensor.View[float32](tensor.Bytes(w.staging))
	p.machine.Transpose(panel, staged, vec.Rows{Count: cols.Len, Width: pairs, DstStride: panelWidth, SrcStride: stride / 2})
}

// stage copies a block of a factor as its view has it, and gives the stride. Zeros complete the last pair of an odd depth.
func (p *product) stage(dst, data []uint16, f *factor, batch int, side, depth gemm.Span) (stride int) {
	rows, cols, stride := side, depth, roundUp(depth.Len, 2*lanes)
	if f.depthMajor {
		rows, cols, stride = depth, side, roundUp(side.Len, lanes)
	}
	rows.From += batch * f.batchRows
	p.routines.gather(dst, stride, data, &f.view, rows, cols)
	switch {
	case depth.Len%2 == 0:
	case f.depthMajor:
		clear(dst[depth.Len*stride:][:stride])
	default:
		for row := range rows.Len {
			dst[row*stride+depth.Len] = 0
		}
	}
	return stride
}

// finish applies the epilogue to a block, and stores it.
func (p *product) finish(c *kernel.Call, w *workspace, b *block) {
	m, n := p.machine, b.cols.Len
	var bias []float32
	if p.steps.Bias {
		bias = p.operand(c, 2, b.cols.From, w.bias[:n])
	}
	for row := 0; row < b.rows.Len; {
		l := p.out.line(b.batch*p.rows.Len+b.rows.From+row, 0, b.rows.Len-row)
		for i := range l.rows {
			sums, at := b.row(row+i), l.origin+l.start+i*l.step+b.cols.From
			if p.steps.Bias {
				m.Binary[program.Add](sums, sums, bias)
			}
			if p.steps.ReLU {
				m.Unary[program.ReLU](sums, sums)
			}
			if p.steps.ReLUGrad {
				m.Binary[program.ReLUGrad](sums, sums, p.operand(c, len(c.In)-1, at, w.row[:n]))
			}
			m.FromFloat32(c.Out[0][at*p.result.Size():], sums, p.result)
		}
		row += l.rows
	}
}

// operand gives len(room) elements of input i as float32s, which it converts in room if it must.
func (p *product) operand(c *kernel.Call, i, from int, room []float32) []float32 {
	dtype := p.in[i].DType
	if dtype == tensor.Float32 {
		return c.Input(i)[from:][:len(room)]
	}
	p.machine.ToFloat32(room, c.In[i][from*dtype.Size():], dtype)
	return room
}
