package expr

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/tensor"
)

// Build adds e to a graph. The inputs stand for its Names, in order. The result is Float32.
func (e *Expr) Build(g *autodiff.Graph, inputs []*autodiff.Node) (*autodiff.Node, error) {
	return e.BuildOnBatch(g, inputs, func(string, tensor.Shape, tensor.Shape) {})
}

// BuildOnBatch is Build for inputs whose first axis is the batch, if they depend on one. It calls misaligned where
// broadcasting pairs one operand's batch axis with another axis of a second, as [batch, 1] - [batch] does.
func (e *Expr) BuildOnBatch(g *autodiff.Graph, inputs []*autodiff.Node, misaligned func(text string, a, b tensor.Shape)) (*autodiff.Node, error) {
	b := builder{g, map[string]operand{}, misaligned}
	for i, name := range e.names {
		b.named[name] = operand{inputs[i], inputs[i].OfBatch() && len(inputs[i].Shape) > 0}
	}
	result, err := b.build(e.root)
	if err != nil {
		return nil, err
	}
	return result.value.Cast(tensor.Float32), nil
}

type builder struct {
	graph      *autodiff.Graph
	named      map[string]operand
	misaligned func(text string, a, b tensor.Shape)
}

// operand is a value, and whether its first axis is the batch.
type operand struct {
	value   value
	batched bool
}

func (b builder) build(n *node) (operand, error) {
	switch {
	case n.name != "":
		return b.named[n.name], nil
	case n.call == nil:
		return operand{value: b.graph.Scalar(n.value)}, nil
	}
	args := make([]value, len(n.args))
	var batched []tensor.Shape
	for i, arg := range n.args {
		built, err := b.build(arg)
		if err != nil {
			return operand{}, err
		}
		if args[i] = built.value; built.batched {
			batched = append(batched, built.value.Shape)
		}
	}
	result, err := n.call.build(args)
	if err == nil {
		err = result.Check()
	}
	if err != nil {
		return operand{}, fmt.Errorf("in %s, %w", n.text, err)
	}
	for _, shape := range batched {
		if first := batched[0]; n.call.broadcasts && len(shape) != len(first) && shape[0] == first[0] && first[0] > 1 {
			b.misaligned(n.text, first, shape)
		}
	}
	return operand{result, len(batched) > 0 && keepsFirstAxis(n.call, args, batched, result.Shape)}, nil
}

// keepsFirstAxis reports whether the first axis of a call's result is that of its batched arguments.
func keepsFirstAxis(call *function, args []value, batched []tensor.Shape, result tensor.Shape) bool {
	if call.axes {
		return len(args) > 1 && !slices.ContainsFunc(args[1:], func(arg value) bool {
			axis, _ := arg.Constant()
			return axis == 0 || int(axis) == -len(args[0].Shape)
		})
	}
	if call.indices != nil {
		items := spelledOut(call.indices, len(args[0].Shape))
		return items[0].kind == span
	}
	if call == functions["transpose"] && len(result) == 2 {
		return false
	}
	return slices.ContainsFunc(batched, func(shape tensor.Shape) bool { return len(shape) == len(result) && shape[0] == result[0] })
}
