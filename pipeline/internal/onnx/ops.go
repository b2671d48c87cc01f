package onnx

import (
	"cmp"
	"slices"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// translate adds the nodes of an instruction, given as its twins in the two programs.
func (g *graph) translate(small, large program.Instr) {
	g.layer = small.Layer
	in := make([]value, len(small.In))
	for i := range in {
		in[i] = g.read(small.In[i], large.In[i])
	}
	out := value{Type: free(small.Out[0], large.Out[0])}
	switch op := small.Op.(type) {
	case program.Map:
		out.name = g.elementwise(op.Formula, large.Op.(program.Map).Formula, in, out.Type)
	case program.Reduce:
		out.name = g.reduce(op, in[0])
	case program.LogSoftmax:
		out.name = g.apply("LogSoftmax", in[0].name)
	case program.MatMul:
		out.name = g.apply("MatMul", g.floats(in)...)
	case program.Conv:
		out.name = g.conv(op, in[0], in[1], out.Shape)
	case program.ConvInputGrad:
		out.name = g.convTranspose(op, in[0], in[1], out.Shape)
	case program.Pool:
		out.name = g.pool(op, in[0], out.Shape)
	case program.Resize:
		out.name = g.resize(in[0], out.Shape)
	case program.Slice:
		out.name = g.crop(op, in[0], out.Shape)
	case program.Concat:
		out.name = g.node("Concat", g.floats(in), attribute("axis", -1))
	case program.Transpose:
		last := len(out.Shape) - 1
		out.name = g.transpose(in[0].name, append(autodiff.Axes(0, last-1), last, last-1)...)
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

// The opcodes that are ONNX's operators. Its comparisons give Bool.
var (
	operators = map[program.Opcode]string{
		program.Neg: "Neg", program.Abs: "Abs", program.Sqrt: "Sqrt", program.Exp: "Exp", program.Log: "Log",
		program.Tanh: "Tanh", program.Sigmoid: "Sigmoid", program.Erf: "Erf", program.ReLU: "Relu",
		program.Add: "Add", program.Sub: "Sub", program.Mul: "Mul", program.Div: "Div", program.Pow: "Pow",
		program.Min: "Min", program.Max: "Max",
	}
	comparisons = map[program.Opcode]string{program.Less: "Less", program.LessEqual: "LessOrEqual", program.Equal: "Equal"}
)

// elementwise translates a formula of one opcode on the inputs.
func (g *graph) elementwise(small, large program.Formula, in []value, out tensor.Type) string {
	switch code := small[len(small)-1].Code; {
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
	operator, ok := map[program.Fold]string{program.Sum: "ReduceSum", program.Largest: "ReduceMax", program.Smallest: "ReduceMin"}[op.Fold]
	if !ok {
		return g.refuse("ONNX has no operator for %v", op)
	}
	return g.apply(operator, g.floats([]value{x})[0], g.list(autodiff.Axes(op.From, op.To)...))
}
