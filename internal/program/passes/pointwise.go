package passes

import (
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// multiplyPointwise writes each 1×1 convolution as the matrix product that it is. With a stride, a pool of single pixels picks
// those that take part. A GPU's library chooses for itself.
func multiplyPointwise(p *program.Program, o Options) {
	if o.Target.MemoryBound {
		return
	}
	var b program.Builder
	replaced := renaming{}
	for _, instr := range p.Instrs {
		replaced.apply(instr.In)
		b.Origin = instr.Origin
		if result, ok := asProduct(&b, instr); ok {
			replaced[instr.Out[0].Buffer] = result.Buffer
		} else {
			b.Instrs = append(b.Instrs, instr)
		}
	}
	replaced.apply(p.Outputs)
	p.Instrs = b.Instrs
}

// asProduct adds to b what replaces an instruction, if that is a pass of a 1×1 convolution, and gives its result.
func asProduct(b *program.Builder, instr program.Instr) (result program.Value, ok bool) {
	multiply := func(op program.MatMul, x, y program.Value) program.Value {
		matrix := func(v program.Value) program.Value { return v.Reshape(v.Len/v.Shape.Last(), v.Shape.Last()) }
		return b.Emit(op, tensor.Type{}, matrix(x), matrix(y))[0]
	}
	pick := func(w program.Window, x, y program.Value) program.Value {
		if picked := y.Shape.With(-1, x.Shape.Last()); !picked.Equal(x.Shape) {
			return b.Emit(program.Pool{Window: w, Average: true}, tensor.Type{Shape: picked}, x)[0]
		}
		return x
	}
	switch op := instr.Op.(type) {
	case program.Conv:
		if x, y := instr.In[0], instr.Out[0]; len(op.Epilogue) == 0 && isPointwise(op.Convolution, x.Shape, y.Shape) {
			return multiply(program.MatMul{}, pick(op.Window, x, y), instr.In[1]), true
		}
	case program.ConvKernelGrad:
		if x, dy := instr.In[0], instr.In[1]; isPointwise(op.Convolution, x.Shape, dy.Shape) {
			return multiply(program.MatMul{TransposeA: true}, pick(op.Window, x, dy), dy), true
		}
	case program.ConvInputGrad:
		if dy, dx := instr.In[0], instr.Out[0]; len(op.Epilogue) == 0 && isPointwise(op.Convolution, dx.Shape, dy.Shape) {
			if result = multiply(program.MatMul{TransposeB: true}, dy, instr.In[1]); result.Len < dx.Len {
				result = b.Emit(program.AvgPoolGrad{Window: op.Window}, dx.Type(), result.Reshape(dy.Shape.With(-1, dx.Shape.Last())...))[0]
			}
			return result, true
		}
	}
	return result, false
}

// isPointwise reports whether each pixel of y comes from one pixel inside x.
func isPointwise(c program.Convolution, x, y tensor.Shape) bool {
	x, y = program.Volume(x), program.Volume(y)
	for axis, stride := range c.Stride {
		if c.Size[axis] != 1 || c.Pad[axis] != 0 || c.Dilation[axis] != 1 || (y[1+axis]-1)*stride >= x[1+axis] {
			return false
		}
	}
	return c.Groups == 1 && !c.FiltersFirst
}
