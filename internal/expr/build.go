package expr

import (
	"fmt"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/tensor"
)

// Build adds e to a graph. The inputs stand for its Names, in order. The result is Float32.
func (e *Expr) Build(g *autodiff.Graph, inputs []*autodiff.Node) (*autodiff.Node, error) {
	named := map[string]value{}
	for i, name := range e.names {
		named[name] = inputs[i]
	}
	result, err := e.root.build(g, named)
	if err != nil {
		return nil, err
	}
	return result.Cast(tensor.Float32), nil
}

func (n *node) build(g *autodiff.Graph, named map[string]value) (value, error) {
	switch {
	case n.name != "":
		return named[n.name], nil
	case n.call == nil:
		return g.Scalar(n.value), nil
	}
	args := make([]value, len(n.args))
	for i, arg := range n.args {
		var err error
		if args[i], err = arg.build(g, named); err != nil {
			return nil, err
		}
	}
	result, err := n.call.build(args)
	if err == nil {
		err = result.Check()
	}
	if err != nil {
		return nil, fmt.Errorf("in %s, %w", n.text, err)
	}
	return result, nil
}
