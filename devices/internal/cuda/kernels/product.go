package kernels

import (
	"fmt"

	"github.com/pipe/pipe/devices/internal/cuda/kernels/params"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// product is the size of a batch of matrix products.
type product struct {
	batch, rows, columns, depth int
	narrow                      bool
}

func (c Call) product(batch, rows, columns, depth int) product {
	return product{batch, rows, columns, depth, c.In[0].DType != tensor.Float32}
}

func (p product) tileColumns() int {
	if p.narrow {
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
	const wantedBlocks, leastDepth = 512, 256
	return min(wantedBlocks/p.blocks(), p.depth/leastDepth)
}

func (p product) params(result params.Result) params.Product {
	const slabDepth = 8
	rows, columns := p.tiles()
	return params.Product{
		Result: result, Rows: int32(p.rows), Columns: int32(p.columns), Depth: int32(p.depth),
		Chunk:    int32(ceilDiv(p.depth, max(int(result.Splits), 1)*slabDepth) * slabDepth),
		RowTiles: params.By(rows), ColumnTiles: params.By(columns),
	}
}

func launchProduct[P any](name string, p product, result params.Result, args P) Launch {
	l := launch(fmt.Sprintf("%s_%d", name, p.tileColumns()), p.blocks(), args)
	if p.narrow {
		l.Kernel += "_narrow"
	}
	l.Grid[1] = max(int(result.Splits), 1)
	return l
}

func (c Call) result(epilogue program.Epilogue, splits int) params.Result {
	e, _ := epilogue.Steps()
	out := c.Out[0]
	if splits = c.partsThatFit(splits, out.size()); splits == 1 {
		splits = 0
	}
	result := params.Result{
		Out: out.tensor(), Partials: params.Tensor{Data: params.Bytes(c.Scratch), Type: tensor.Float32}, Relu: e.ReLU,
		Channels: params.By(out.Shape.Last()), Count: int32(out.size()), Splits: int32(splits),
	}
	if e.Bias {
		result.Bias = c.In[2].floats()
	}
	if e.ReLUGrad {
		result.Gate = c.In[len(c.In)-1].tensor()
	}
	return result
}

// finished adds to a product's launches the one that joins its splits.
func finished(result params.Result, launches ...Launch) Plan {
	if result.Splits == 0 {
		return planOf(launches...)
	}
	return Plan{append(launches, finish(result)), int(result.Splits) * int(result.Count) * tensor.Float32.Size()}
}

func finish(result params.Result) Launch {
	return launch("finish_product", blocksFor(int(result.Count)), result)
}

// Finish makes the call's output, in one pass, from the bare product that a library left in sums, which may be that
// very output.
func (c Call) Finish(e program.Steps, sums Operand) Launch {
	result := c.result(e.Epilogue(), 0)
	result.Partials, result.Splits = sums.tensor(), 1
	return finish(result)
}

func (c Call) matMul(op program.MatMul) Plan {
	a, b, out := c.In[0], c.In[1], c.Out[0].Shape
	rows, columns := out[len(out)-2], out.Last()
	p := c.product(out.Size()/(rows*columns), rows, columns, a.Shape[len(a.Shape)-2:].Size()/rows)
	if b.size() == p.depth*p.columns && a.size() == p.batch*p.rows*p.depth && !op.TransposeA {
		p.batch, p.rows = 1, p.batch*p.rows // one tall matrix fills its tiles better
	}
	result := c.result(op.Epilogue, p.splits())
	return finished(result, launchProduct("matmul", p, result, params.MatMul{
		Product: p.params(result),
		A:       matrix(a, p.rows, p.depth, !op.TransposeA),
		B:       matrix(b, p.columns, p.depth, op.TransposeB),
	}))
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
