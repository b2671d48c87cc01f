package onnx

import (
	"cmp"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/reference"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/dynamic"
)

// translate adds the nodes of an instruction, given as its counterparts in the two programs.
func (g *graph) translate(small, large program.Instr) {
	g.layer = small.Layer
	in := make([]value, len(small.In))
	for i := range in {
		in[i] = g.read(small.In[i], large.In[i])
	}
	out := value{Type: dynamic.Type(small.Out[0], large.Out[0])}
	if epilogue, _ := program.EpilogueOf(small.Op); len(epilogue) > 0 || len(small.Out) > 1 {
		g.refuse("ONNX has no operator for %v", small.Op)
		return
	}
	switch op := small.Op.(type) {
	case program.Map:
		out.name = g.elementwise(op.Formula, large.Op.(program.Map).Formula, in, out.Type)
	case program.Reduce:
		out.name = g.reduce(op, in[0])
	case program.LogSoftmax:
		out.name = g.apply("LogSoftmax", in[0].name)
	case program.MatMul:
		out.name = g.apply("MatMul", g.factor(in[0], op.TransposeA), g.factor(in[1], op.TransposeB))
	case program.Conv:
		out.name = g.conv(op, in[0], in[1], out.Shape)
	case program.ConvInputGrad:
		out.name = g.convTranspose(op, in[0], in[1], out.Shape)
	case program.Pool:
		out.name = g.pool(op, in[0], out.Shape)
	case program.Resize:
		out.name = g.resize(in[0], out.Shape)
	case program.Slice:
		out.name = g.slice(in[0], small, large)
	case program.Concat:
		out.name = g.node("Concat", g.floats(in), attribute("axis", op.Axis))
	case program.Permute:
		out.name = g.transpose(in[0].name, op.Axes...)
	case program.Iota:
		out.name = g.iota(op, out.Shape)
	case program.Gather:
		out.name = g.apply("Gather", in[0].name, in[1].name)
	default:
		g.refuse("ONNX has no operator for %v", op)
	}
	g.values[small.Out[0].Buffer] = out
}

func (g *graph) cast(name string, to tensor.DType) string {
	return g.node("Cast", []string{name}, attribute("to", dataTypes[to]))
}

func (g *graph) floats(in []value) []string {
	names := make([]string, len(in))
	for i, v := range in {
		if names[i] = v.name; v.DType != tensor.Float32 {
			names[i] = g.cast(v.name, tensor.Float32)
		}
	}
	return names
}

func (g *graph) transpose(name string, axes ...int) string {
	return g.node("Transpose", []string{name}, attribute("perm", axes))
}

// factor gives a matrix as a product multiplies it.
func (g *graph) factor(x value, transposed bool) string {
	if transposed {
		return g.transpose(x.name, program.Transpose(len(x.Shape)).Axes...)
	}
	return x.name
}

// slice cuts what lies inside x, and then pads it with zeros.
func (g *graph) slice(x value, small, large program.Instr) string {
	op, other, out := small.Op.(program.Slice), large.Op.(program.Slice), dynamic.Type(small.Out[0], large.Out[0]).Shape
	rank := len(out)
	starts, ends, pads := make([]int, rank), make([]int, rank), make([]int, 2*rank)
	for axis, start := range op.Start {
		length := x.Shape[axis]
		switch fixed := length != tensor.Unknown && out[axis] != tensor.Unknown; {
		case start == other.Start[axis] && fixed:
			starts[axis], ends[axis] = min(max(start, 0), length), min(max(start+out[axis], 0), length)
			pads[axis] = min(max(-start, 0), out[axis])
			pads[rank+axis] = out[axis] - pads[axis] - (ends[axis] - starts[axis])
		case start == 0 && other.Start[axis] == 0 && whole(small, axis) && whole(large, axis):
			ends[axis] = math.MaxInt32
		default:
			return g.refuse("it cuts or pads an axis that grows with the batch, which cannot be written for a batch of any size")
		}
	}
	cut := g.apply("Slice", x.name, g.list(starts...), g.list(ends...))
	if slices.Max(pads) == 0 {
		return cut
	}
	return g.apply("Pad", cut, g.list(pads...))
}

// whole reports whether a Slice keeps the length of an axis.
func whole(slice program.Instr, axis int) bool {
	return slice.In[0].Shape[axis] == slice.Out[0].Shape[axis]
}

func (g *graph) iota(op program.Iota, shape tensor.Shape) string {
	if !shape.Known() {
		return g.refuse("it counts along a tensor that grows with the batch, which cannot be written for a batch of any size")
	}
	numbers := tensor.New(tensor.Float32, shape...)
	reference.Run(op, nil, []tensor.Tensor{numbers})
	return g.constant(numbers)
}

// The opcodes that are ONNX's operators. Its comparisons give Bool.
var (
	operators = map[program.Opcode]string{
		program.Neg: "Neg", program.Abs: "Abs", program.Sqrt: "Sqrt", program.Exp: "Exp", program.Log: "Log",
		program.Cos: "Cos", program.Tanh: "Tanh", program.Sigmoid: "Sigmoid", program.Erf: "Erf", program.ReLU: "Relu",
		program.Add: "Add", program.Sub: "Sub", program.Mul: "Mul", program.Div: "Div", program.Pow: "Pow",
		program.Min: "Min", program.Max: "Max",
	}
	comparisons = map[program.Opcode]string{program.Less: "Less", program.LessEqual: "LessOrEqual", program.Equal: "Equal"}
)

// elementwise translates a formula of one opcode on the inputs.
func (g *graph) elementwise(small, large program.Formula, in []value, out tensor.Type) string {
	switch code := small[len(small)-1].Code; {
	case len(small) > 1 && !small.Equal(program.Apply(code)):
		return g.refuse("ONNX has no operator for %v", small)
	case code == program.Const:
		return g.number(small[0].Value, large[0].Value)
	case code == program.Load:
		return g.convert(in[0], out)
	case operators[code] != "":
		return g.apply(operators[code], g.floats(in)...)
	case comparisons[code] != "":
		return g.cast(g.apply(comparisons[code], g.floats(in)...), tensor.Float32)
	case code == program.NotEqual:
		return g.cast(g.apply("Not", g.apply("Equal", g.floats(in)...)), tensor.Float32)
	case code == program.Where:
		return g.apply("Where", append([]string{g.cast(in[0].name, tensor.Bool)}, g.floats(in[1:])...)...)
	default:
		return g.refuse("ONNX has no operator for %v", code)
	}
}

// number gives a constant. One that differs between the programs is the count that a mean over the batch divides by.
func (g *graph) number(small, large float32) string {
	if cmp.Compare(small, large) == 0 {
		return g.scalar(small)
	}
	samples := g.apply("Squeeze", g.node("Shape", []string{g.batch}, attribute("end", 1)))
	if each := small / smallBatch; each*largeBatch == large {
		return g.apply("Mul", g.cast(samples, tensor.Float32), g.scalar(each))
	}
	return g.refuse("it takes a mean over two axes that grow with the batch; take one mean after the other")
}

// convert casts and broadcasts. It never stretches an axis to the size of the batch: only a MatMul asks for that, and
// ONNX's does it by itself.
func (g *graph) convert(x value, to tensor.Type) string {
	if x.DType != to.DType {
		x.name = g.cast(x.name, to.DType)
	}
	if x.Shape.Equal(to.Shape) {
		return x.name
	}
	shape := slices.Clone(to.Shape)
	for axis, length := range shape {
		shape[axis] = max(length, 1)
	}
	return g.apply("Expand", x.name, g.list(shape...))
}

func (g *graph) reduce(op program.Reduce, x value) string {
	operator, ok := map[program.Fold]string{program.Sum: "ReduceSum", program.Largest: "ReduceMax", program.Smallest: "ReduceMin"}[op.Parts[0].Fold]
	if !ok || !op.Parts[0].Formula.Equal(program.Identity()) {
		return g.refuse("ONNX has no operator for %v", op)
	}
	return g.apply(operator, g.floats([]value{x})[0], g.list(autodiff.Axes(op.From, op.To)...))
}
