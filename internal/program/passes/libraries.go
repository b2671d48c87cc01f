package passes

import (
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// suitLibraries gives products the layouts and types that the target's libraries take, so that each is one call.
func suitLibraries(p *program.Program, o Options) {
	if !o.Target.ConvLibrary && !o.Target.MatMulLibrary {
		return
	}
	r := rewriter{target: o.Target, sources: map[*program.Buffer]*program.Buffer{}}
	for _, instr := range p.Instrs {
		r.builder.Origin = instr.Origin
		switch op := instr.Op.(type) {
		case program.Conv:
			r.conv(instr, op.Convolution, func(c program.Convolution) program.Op { op.Convolution = c; return op })
		case program.ConvInputGrad:
			r.conv(instr, op.Convolution, func(c program.Convolution) program.Op { op.Convolution = c; return op })
		case program.ConvKernelGrad:
			r.kernelGrad(instr, op)
		case program.Attention, program.AttentionGrad:
			r.attention(instr)
		case program.MatMul:
			if o.Target.MatMulLibrary {
				r.convertBias(&instr, instr.Out[0].DType)
			}
			r.builder.Instrs = append(r.builder.Instrs, instr)
		default:
			r.noteConversion(instr)
			r.builder.Instrs = append(r.builder.Instrs, instr)
		}
	}
	p.Instrs = r.builder.Instrs
	dropDead(p, o)
}

// rewriter is a Builder that knows which 16-bit values are mere copies, so that it can move the originals instead.
type rewriter struct {
	builder program.Builder
	target  program.Target
	sources renaming
}

func (r *rewriter) noteConversion(instr program.Instr) {
	if op, ok := instr.Op.(program.Map); ok && op.Formula.Equal(program.Identity()) && !isEffect(instr) {
		if from, to := instr.In[0], instr.Out[0]; from.DType == tensor.Float32 && program.IsHalf(to.DType) && from.Len == to.Len {
			r.sources[to.Buffer] = from.Buffer
		}
	}
}

// move adds an op that rearranges x into a tensor of x's type.
func (r *rewriter) move(op program.Op, x program.Value, shape tensor.Shape) program.Value {
	in := []program.Value{x}
	if source := r.sources[x.Buffer]; source != nil && source.Region != program.Arena {
		in[0].Buffer = source
	}
	out := r.builder.Emit(op, tensor.Type{Shape: shape}, in...)[0]
	out.DType = x.DType
	return out
}

// padChannels fills an axis of x up with zeros.
func (r *rewriter) padChannels(x program.Value, axis int) program.Value {
	return r.move(program.Slice{Start: make([]int, len(x.Shape))}, x, x.Shape.With(axis, r.target.ChannelMultiple))
}

// tooFewChannels reports whether the input of a convolution is worth padding. One or two channels are not, since the
// zeros would be most of the work. Nor is float32, which cuDNN copies in any case.
func (r *rewriter) tooFewChannels(c program.Convolution, x program.Value) bool {
	return c.Groups == 1 && program.IsHalf(x.DType) && x.Shape.Last() >= 3 && x.Shape.Last() < r.target.ChannelMultiple
}

// filtersFirst moves the last of a kernel's axes to the front.
func filtersFirst(rank int) program.Permute {
	axes := make([]int, rank)
	for i := range axes {
		axes[i] = (i + rank - 1) % rank
	}
	return program.Permute{Axes: axes}
}

// conv adds a convolution or the gradient of its input. The function with gives the same op for another Convolution.
func (r *rewriter) conv(instr program.Instr, c program.Convolution, with func(program.Convolution) program.Op) {
	if !r.target.ConvLibrary {
		r.builder.Instrs = append(r.builder.Instrs, instr)
		return
	}
	x, kernel, result := instr.In[0], instr.In[1], instr.Out[0]
	if _, forward := instr.Op.(program.Conv); forward && r.tooFewChannels(c, x) {
		x, kernel = r.padChannels(x, -1), r.padChannels(kernel, -2)
	}
	c.FiltersFirst = true
	instr.Op, instr.In[0], instr.In[1] = with(c), x, r.move(filtersFirst(len(kernel.Shape)), kernel, nil)
	r.convertBias(&instr, x.DType)
	if result.DType == x.DType {
		r.builder.Instrs = append(r.builder.Instrs, instr)
		return
	}
	instr.Out = []program.Value{twin(result, x.DType)}
	r.builder.Instrs = append(r.builder.Instrs, instr, convert(result, instr.Out[0], r.builder.Origin))
}

func (r *rewriter) kernelGrad(instr program.Instr, op program.ConvKernelGrad) {
	if !r.target.ConvLibrary {
		r.builder.Instrs = append(r.builder.Instrs, instr)
		return
	}
	x, dy := instr.In[0], instr.In[1]
	padded := r.tooFewChannels(op.Convolution, x)
	if padded {
		x = r.padChannels(x, -1)
	}
	op.FiltersFirst = true
	gradient := r.builder.Emit(op, tensor.Type{Shape: op.KernelShape(x.Shape, dy.Shape)}, x, dy)[0]
	gradient.DType = x.DType
	rank := len(gradient.Shape)
	gradient = r.move(filtersFirst(rank).Inverse(), gradient, nil)
	if padded {
		r.move(program.Slice{Start: make([]int, rank)}, gradient, instr.Out[0].Shape)
	}
	r.builder.Instrs[len(r.builder.Instrs)-1].Out = instr.Out
}

func (r *rewriter) attention(instr program.Instr) {
	var conversions []program.Instr
	for i, result := range instr.Out {
		if dtype := instr.In[0].DType; r.target.ConvLibrary && result.DType != dtype && !program.FixedResult(instr.Op, i) {
			instr.Out[i] = twin(result, dtype)
			conversions = append(conversions, convert(result, instr.Out[i], r.builder.Origin))
		}
	}
	r.builder.Instrs = append(append(r.builder.Instrs, instr), conversions...)
}

func (r *rewriter) convertBias(instr *program.Instr, dtype tensor.DType) {
	for i, v := range instr.In {
		if isBias(*instr, i) && v.DType != dtype {
			instr.In[i] = twin(v, dtype)
			r.builder.Instrs = append(r.builder.Instrs, convert(instr.In[i], v, r.builder.Origin))
		}
	}
}
