package kernels

import (
	"math"
	"slices"
	"strings"

	"github.com/pipe/pipe/devices/internal/cuda/ptx"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

func (c Call) mapFormula(op program.Map) Plan {
	y := c.Out[0]
	return planOf(c.elementwise(describe("map", op.Formula), streaming(y.size(), c.In, c.Out), func(f frame, i ptx.Int) {
		f.out[0].Store(i, evaluate(f.b, op.Formula, loadBroadcast(f.b, f.in, c.In, i, y.Shape)))
	}))
}

func (c Call) iota(op program.Iota) Plan {
	shape := c.Out[0].Shape
	return planOf(c.elementwise("iota", streaming(shape.Size(), nil, c.Out), func(f frame, i ptx.Int) {
		f.out[0].Store(i, i.Div(shape[op.Axis+1:].Size()).Mod(shape[op.Axis]).Float())
	}))
}

// describe names a task by what it is, and by the last two steps of its formula.
func describe(kind string, f program.Formula) string {
	words := []string{kind}
	for _, term := range slices.Backward(f) {
		if name := term.Code.String(); term.Code.Arity() > 0 && len(words) < 3 && !slices.Contains(words, name) {
			words = slices.Insert(words, 1, name)
		}
	}
	return strings.Join(words, "_")
}

// loadBroadcast gives each operand's value at element i of a shape to which it is broadcast.
func loadBroadcast(b *ptx.Builder, tensors []ptx.Tensor, operands []Operand, i ptx.Int, shape tensor.Shape) []ptx.Float {
	values := make([]ptx.Float, len(operands))
	for n, x := range operands {
		values[n] = tensors[n].Load(broadcastIndex(b, i, x.Shape, shape))
	}
	return values
}

// broadcastIndex gives the element of from that element i of to repeats. Each run of axes that from has in full
// counts as one axis.
func broadcastIndex(b *ptx.Builder, i ptx.Int, from, to tensor.Shape) ptx.Int {
	from = slices.Concat(slices.Repeat(tensor.Shape{1}, len(to)-len(from)), from)
	index := b.Int(0)
	for end := len(to); end > 0; {
		start := end
		for start > 0 && from[start-1] == to[start-1] {
			start--
		}
		if length := to[start:end].Size(); length > 1 {
			position := i.Div(to[end:].Size())
			if start > 0 {
				position = position.Mod(length)
			}
			index = index.Add(position.Times(from[end:].Size()))
		}
		end = start - 1
	}
	return index
}

// evaluate computes a formula of some inputs.
func evaluate(b *ptx.Builder, f program.Formula, inputs []ptx.Float) ptx.Float {
	values := make([]ptx.Float, len(f))
	for i, term := range f {
		switch args := term.Args; {
		case term.Code == program.Load:
			values[i] = inputs[args[0]]
		case term.Code == program.Const:
			values[i] = b.Float(float64(term.Value))
		case term.Code == program.Where:
			values[i] = values[args[0]].Is(0).Select(values[args[2]], values[args[1]])
		case term.Code.Arity() == 1:
			values[i] = unary[term.Code](values[args[0]])
		case term.Code == program.Div && isPowerOfTwo(f[args[1]]):
			values[i] = values[args[0]].Times(1 / float64(f[args[1]].Value))
		default:
			values[i] = binary[term.Code](values[args[0]], values[args[1]])
		}
	}
	return values[len(f)-1]
}

// isPowerOfTwo reports whether a term is a constant whose reciprocal is exact.
func isPowerOfTwo(term program.Term) bool {
	fraction, exponent := math.Frexp(float64(term.Value))
	return term.Code == program.Const && fraction == 0.5 && exponent > -126
}

var unary = [program.Opcodes]func(ptx.Float) ptx.Float{
	program.Neg:      ptx.Float.Neg,
	program.Abs:      ptx.Float.Abs,
	program.Floor:    ptx.Float.Floor,
	program.Sqrt:     ptx.Float.Sqrt,
	program.Exp:      ptx.Float.Exp,
	program.Log:      ptx.Float.Log,
	program.Cos:      ptx.Float.Cos,
	program.Tanh:     ptx.Float.Tanh,
	program.Sigmoid:  ptx.Float.Sigmoid,
	program.Softplus: ptx.Float.Softplus,
	program.Erf:      ptx.Float.Erf,
	program.Lgamma:   ptx.Float.Lgamma,
	program.Digamma:  ptx.Float.Digamma,
	program.ReLU:     func(x ptx.Float) ptx.Float { return x.Max(x.Const(0)) },
}

var binary = [program.Opcodes]func(x, y ptx.Float) ptx.Float{
	program.Add:       ptx.Float.Add,
	program.Sub:       ptx.Float.Sub,
	program.Mul:       ptx.Float.Mul,
	program.Div:       ptx.Float.Div,
	program.Pow:       ptx.Float.Pow,
	program.Min:       ptx.Float.Min,
	program.Max:       ptx.Float.Max,
	program.Less:      oneIf(ptx.Float.Less),
	program.LessEqual: oneIf(ptx.Float.LessEqual),
	program.Equal:     oneIf(ptx.Float.Equal),
	program.NotEqual:  oneIf(ptx.Float.NotEqual),
	program.ReLUGrad:  func(x, y ptx.Float) ptx.Float { return y.Above(0).Keep(x) },
}

func oneIf(holds func(x, y ptx.Float) ptx.Bool) func(x, y ptx.Float) ptx.Float {
	return func(x, y ptx.Float) ptx.Float { return holds(x, y).Keep(x.Const(1)) }
}
