package autodiff

import (
	"math"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/reference"
	"github.com/pipe/pipe/internal/tensor"
)

// Apply applies an opcode to each element of its arguments, whose shapes must broadcast.
func Apply(code program.Opcode, args ...*Node) *Node {
	if simpler := simplify(code, args); simpler != nil {
		return simpler
	}
	return args[0].graph.apply(program.Map{Formula: program.Apply(code)}, nil, args...)
}

// applyFormula computes a formula term by term, so that each has its own gradient.
func (g *Graph) applyFormula(f program.Formula, args []*Node) *Node {
	terms := make([]*Node, len(f))
	for i, term := range f {
		switch term.Code {
		case program.Load:
			terms[i] = args[term.Args[0]]
		case program.Const:
			terms[i] = g.Scalar(float64(term.Value))
		default:
			operands := make([]*Node, term.Code.Arity())
			for j := range operands {
				operands[j] = terms[term.Args[j]]
			}
			terms[i] = Apply(term.Code, operands...)
		}
	}
	return terms[len(f)-1].Cast(tensor.Float32)
}

// simplify folds constants, and leaves out adding 0 and multiplying by 1. It gives nil if it can do neither.
func simplify(code program.Opcode, args []*Node) *Node {
	var values [3]float32
	constant, all := false, true
	for i, arg := range args {
		values[i], constant = arg.Constant()
		all = all && constant
	}
	switch {
	case all:
		return args[0].graph.Scalar(float64(reference.Eval(code, values[0], values[1], values[2])))
	case !constant:
		return nil
	case (code == program.Add || code == program.Sub) && values[1] == 0,
		(code == program.Mul || code == program.Div || code == program.Pow) && values[1] == 1:
		return args[0].Cast(tensor.Float32)
	case code == program.Pow && values[1] == 2:
		return args[0].Square()
	}
	return nil
}

// partial is the gradient of one of the arguments x, before it is summed over the axes that it was broadcast along.
type partial func(dy, y *Node, x []*Node) *Node

// partials holds each opcode's gradients. Comparisons, Floor, Digamma and the slopes have none.
func partials(code program.Opcode) [3]partial {
	slope := func(f func(y, x *Node) *Node) [3]partial {
		return [3]partial{func(dy, y *Node, x []*Node) *Node { return dy.Mul(f(y, x[0])) }}
	}
	same := func(dy, _ *Node, _ []*Node) *Node { return dy }
	negated := func(dy, _ *Node, _ []*Node) *Node { return dy.Apply(program.Neg) }

	switch code {
	case program.Load:
		return [3]partial{same}
	case program.Neg:
		return [3]partial{negated}
	case program.Abs:
		return slope(func(_, x *Node) *Node { return x.Const(0).Less(x).Sub(x.Less(x.Const(0))) })
	case program.Sqrt:
		return slope(func(y, _ *Node) *Node { return y.Const(0.5).Div(y) })
	case program.Exp:
		return slope(func(y, _ *Node) *Node { return y })
	case program.Log:
		return [3]partial{func(dy, _ *Node, x []*Node) *Node { return dy.Div(x[0]) }}
	case program.Cos:
		return slope(func(_, x *Node) *Node { return x.Plus(math.Pi / 2).Apply(program.Cos) })
	case program.Tanh:
		return slope(func(y, _ *Node) *Node { return y.Square().SubFrom(1) })
	case program.Sigmoid:
		return slope(func(y, _ *Node) *Node { return y.Mul(y.SubFrom(1)) })
	case program.Softplus:
		return slope(func(_, x *Node) *Node { return x.Apply(program.Sigmoid) })
	case program.Erf:
		return slope(func(_, x *Node) *Node { return x.Square().Times(-1).Apply(program.Exp).Times(2 / math.SqrtPi) })
	case program.GELU:
		return slope(func(_, x *Node) *Node { return x.Apply(program.GELUSlope) })
	case program.SiLU:
		return slope(func(_, x *Node) *Node { return x.Apply(program.SiLUSlope) })
	case program.Lgamma:
		return slope(func(_, x *Node) *Node { return x.Apply(program.Digamma) })
	case program.ReLU: // Reading the result, not the argument, lets a product keep only what its epilogue stores.
		return [3]partial{func(dy, y *Node, _ []*Node) *Node { return dy.Mask(y) }}
	case program.Add:
		return [3]partial{same, same}
	case program.Sub:
		return [3]partial{same, negated}
	case program.Mul:
		return [3]partial{
			func(dy, _ *Node, x []*Node) *Node { return dy.Mul(x[1]) },
			func(dy, _ *Node, x []*Node) *Node { return dy.Mul(x[0]) },
		}
	case program.Div:
		return [3]partial{
			func(dy, _ *Node, x []*Node) *Node { return dy.Div(x[1]) },
			func(dy, y *Node, x []*Node) *Node { return dy.Mul(y).Div(x[1]).Apply(program.Neg) },
		}
	case program.Pow:
		return [3]partial{
			func(dy, _ *Node, x []*Node) *Node {
				// x⁰ is 1 everywhere, although 0·x⁻¹ is NaN at 0.
				return dy.Mul(x[1]).Mul(Apply(program.Pow, x[0], x[1].Plus(-1))).Mask(x[1].NotEqual(dy.Const(0)))
			},
			func(dy, y *Node, x []*Node) *Node { return dy.Mul(y).Mul(x[0].Apply(program.Log)).Mask(x[0]) },
		}
	case program.Min, program.Max:
		// A tie goes to the first argument. The result may have been rounded to 16 bits, so it cannot tell which won.
		second := func(x []*Node) *Node {
			if code == program.Min {
				return x[1].Less(x[0])
			}
			return x[0].Less(x[1])
		}
		return [3]partial{
			func(dy, _ *Node, x []*Node) *Node { return dy.Mask(second(x).SubFrom(1)) },
			func(dy, _ *Node, x []*Node) *Node { return dy.Mask(second(x)) },
		}
	case program.ReLUGrad:
		return [3]partial{func(dy, _ *Node, x []*Node) *Node { return dy.Mask(x[1]) }}
	case program.Where:
		return [3]partial{
			1: func(dy, _ *Node, x []*Node) *Node { return x[0].Where(dy, dy.Const(0)) },
			2: func(dy, _ *Node, x []*Node) *Node { return x[0].Where(dy.Const(0), dy) },
		}
	}
	return [3]partial{}
}
