package kernels

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/pipe/pipe/devices/internal/cuda/kernels/params"
	"github.com/pipe/pipe/devices/internal/cuda/ptx"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// product is the size of a batch of matrix products.
type product struct {
	batch, rows, columns, depth int
	half                        bool
}

func (c Call) product(batch, rows, columns, depth int) product {
	return product{batch, rows, columns, depth, c.In[0].DType != tensor.Float32}
}

func (p product) tileColumns() int {
	if p.half {
		return 64
	}
	return min(max(powerOfTwo(p.columns), 32), 128)
}

func (p product) tiles() (rows, columns int) {
	return ceilDiv(p.rows, params.TileRows), ceilDiv(p.columns, p.tileColumns())
}

func (p product) blocks() int {
	rows, columns := p.tiles()
	return p.batch * rows * columns
}

// splits is the number of parts to cut the depth into, if above 1. A deep product with few tiles, such as the
// gradient of a convolution's kernel, would otherwise leave most of the card idle.
func (p product) splits() int {
	const leastDepth = 256
	return min(wantedBlocks/p.blocks(), p.depth/leastDepth)
}

func (p product) params(to destination) params.Product {
	const slabDepth = 8
	rows, columns := p.tiles()
	return params.Product{
		Result: to.result, ColumnStride: 1, Rows: int32(p.rows), Columns: int32(p.columns), Depth: int32(p.depth),
		Chunk:    int32(ceilDiv(p.depth, to.splits*slabDepth) * slabDepth),
		RowTiles: params.By(rows), ColumnTiles: params.By(columns),
	}
}

// task runs the one of a module's kernels that suits the product. args points to a struct of package params.
func (p product) task(module, kind string, to destination, args unsafe.Pointer) Task {
	name := fmt.Sprintf("%s_%d", kind, p.tileColumns())
	if p.half {
		name += "_half"
	}
	return Task{name: name, compiled: &Launch{Kernel: name, PTX: module, Grid: [2]int{p.blocks(), to.splits}, Params: args}}
}

func (o Operand) tensor() params.Tensor {
	return params.Tensor{Data: params.Bytes(o.Address), Type: o.DType}
}

// destination is where a product's kernel stores its sums.
type destination struct {
	result params.Result
	splits int
}

// destination is the call's output, with its epilogue, unless the depth is split. The parts then go to scratch.
func (c Call) destination(wantedSplits int) destination {
	out := c.Out[0]
	to := destination{splits: max(c.partsThatFit(wantedSplits, tensor.Align(c.scratch(0, out.size()).Bytes())), 1)}
	to.result = params.Result{Out: c.scratch(0).tensor(), Channels: params.By(out.Shape.Last()), Count: int32(out.size())}
	if to.splits > 1 {
		return to
	}
	epilogue, _ := program.EpilogueOf(c.Op)
	steps, _ := epilogue.Steps()
	to.result.Out, to.result.Relu = out.tensor(), steps.ReLU
	if steps.Bias {
		to.result.Bias = c.In[2].tensor()
	}
	if steps.ReLUGrad {
		to.result.ReluInput = c.In[len(c.In)-1].tensor()
	}
	return to
}

// finished follows a product's tasks, if its depth is split, by one that adds the parts and applies the epilogue.
func (c Call) finished(to destination, tasks ...Task) Plan {
	if to.splits == 1 {
		return planOf(tasks...)
	}
	out, parts := c.Out[0], c.scratch(0, to.splits, c.Out[0].size())
	r := reduction{
		name: "join_product", outer: 1, folded: to.splits, inner: out.size(), fold: folds[program.Sum],
		in:     slices.Concat([]Operand{parts}, c.In[2:]),
		states: func(f frame, i ptx.Int) []ptx.Float { return []ptx.Float{f.in[0].Load(i)} },
	}
	join := r.task(r.layOut(mostPartialsForOneBlock), c.Out, func(f frame, i ptx.Int, sum []ptx.Float) []ptx.Float {
		if epilogue, _ := program.EpilogueOf(c.Op); len(epilogue) > 0 {
			inputs := slices.Concat(sum, loadBroadcast(f.b, f.in[1:], c.In[2:], i, out.Shape))
			return []ptx.Float{evaluate(f.b, program.Formula(epilogue), inputs)}
		}
		return sum
	})
	return Plan{append(tasks, join), parts.Bytes()}
}

func (c Call) matMul(op program.MatMul) Plan {
	a, b, out := c.In[0], c.In[1], c.Out[0].Shape
	rows, columns := out[len(out)-2], out.Last()
	p := c.product(out.Size()/(rows*columns), rows, columns, a.Shape[len(a.Shape)-2:].Size()/rows)
	if b.size() == p.depth*p.columns && a.size() == p.batch*p.rows*p.depth && !op.TransposeA {
		p.batch, p.rows = 1, p.batch*p.rows // one tall matrix fills its tiles better
	}
	to := c.destination(p.splits())
	return c.finished(to, p.task(matMulModule, "matmul", to, unsafe.Pointer(&params.MatMul{
		Product: p.params(to),
		A:       matrix(a, p.rows, p.depth, !op.TransposeA),
		B:       matrix(b, p.columns, p.depth, op.TransposeB),
	})))
}

// matrix describes a factor that is stored as [..., lines, depth] if depthLast, else as [..., depth, lines].
func matrix(factor Operand, lines, depth int, depthLast bool) params.Matrix {
	m := params.Matrix{Data: factor.tensor(), LineStride: 1, DepthStride: int32(lines)}
	if depthLast {
		m.LineStride, m.DepthStride = int32(depth), 1
	}
	if factor.size() > lines*depth {
		m.BatchStride = int32(lines * depth)
	}
	return m
}
