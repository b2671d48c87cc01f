package autodiff

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// rulesOf is the table of gradients. It gives a rule for each of an op's arguments x, or nil if no gradient flows through
// the op. It covers ops as a graph holds them, before any are fused.
func rulesOf(op program.Op, x []*Node) []rule {
	// toShapeOf is the rule for argument i that applies another op to dy, with arguments before and after it.
	toShapeOf := func(i int, op program.Op, before, after []*Node) rule {
		return func(dy, _ *Node) *Node {
			return dy.graph.apply(op, x[i].Shape, slices.Concat(before, []*Node{dy}, after)...)
		}
	}
	switch op := op.(type) {
	case program.Map:
		return elementwiseRules(op.Formula[len(op.Formula)-1].Code, x)
	case program.Reduce:
		return reduceRules(op, x[0])
	case program.LogSoftmax:
		return []rule{func(dy, y *Node) *Node { return dy.Sub(y.Apply(program.Exp).Mul(dy.Sum(-1))) }}
	case program.MatMul:
		return matMulRules(op, x[0], x[1])
	case program.Attention:
		return attentionRules(op, x)
	case program.Conv:
		return []rule{
			toShapeOf(0, program.ConvInputGrad(op), nil, x[1:]),
			toShapeOf(1, program.ConvKernelGrad{Convolution: op.Convolution}, x[:1], nil),
		}
	case program.ConvInputGrad:
		return []rule{
			toShapeOf(0, program.Conv(op), nil, x[1:]),
			toShapeOf(1, program.ConvKernelGrad{Convolution: op.Convolution}, nil, x[:1]),
		}
	case program.Pool:
		if op.Average {
			return []rule{toShapeOf(0, program.AvgPoolGrad{Window: op.Window}, nil, nil)}
		}
		return []rule{toShapeOf(0, program.MaxPoolGrad{Window: op.Window}, x, nil)}
	case program.Resize:
		return []rule{toShapeOf(0, program.ResizeGrad{}, nil, nil)}
	case program.Slice:
		back := make([]int, len(op.Start))
		for axis, first := range op.Start {
			back[axis] = -first
		}
		return []rule{toShapeOf(0, program.Slice{Start: back}, nil, nil)}
	case program.Concat:
		return concatRules(op.Axis, x)
	case program.Permute:
		return []rule{toShapeOf(0, op.Inverse(), nil, nil)}
	case program.Gather:
		return []rule{toShapeOf(0, program.Scatter{}, nil, x[1:])}
	}
	return nil
}

func elementwiseRules(code program.Opcode, x []*Node) []rule {
	rules := make([]rule, len(x))
	for i, arg := range x {
		if partial := partials(code)[i]; partial != nil {
			rules[i] = func(dy, y *Node) *Node { return partial(dy, y, x).sumTo(arg.Shape) }
		}
	}
	return rules
}

func reduceRules(op program.Reduce, x *Node) []rule {
	switch op.Parts[0].Fold {
	case program.Sum:
		return []rule{func(dy, _ *Node) *Node { return dy.Broadcast(x.Shape) }}
	case program.Largest, program.Smallest:
		return []rule{func(dy, y *Node) *Node { return shareAmongTies(dy, y, x, Axes(op.From, op.To)) }}
	}
	return nil
}

// matMulRules follows from (AB)ᵀ = BᵀAᵀ for a factor that is stored transposed.
func matMulRules(op program.MatMul, a, b *Node) []rule {
	return []rule{
		func(dy, _ *Node) *Node {
			if op.TransposeA {
				return product(b, op.TransposeB, dy, true).sumTo(a.Shape)
			}
			return product(dy, false, b, !op.TransposeB).sumTo(a.Shape)
		},
		func(dy, _ *Node) *Node {
			if op.TransposeB {
				return product(dy, true, a, op.TransposeA).sumTo(b.Shape)
			}
			return product(a, !op.TransposeA, dy, false).sumTo(b.Shape)
		},
	}
}

func concatRules(axis int, parts []*Node) []rule {
	rules, first := make([]rule, len(parts)), 0
	for i, part := range parts {
		start := make(tensor.Shape, len(part.Shape)).With(axis, first)
		rules[i] = func(dy, _ *Node) *Node { return dy.Slice(start, part.Shape) }
		first += part.Shape[axis]
	}
	return rules
}
