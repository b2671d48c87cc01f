package autodiff

import (
	"gorgonia.org/gorgonia"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Interpret computes nodes on gorgonia's own machine, with no pass and no fast kernel. The leaves are in regions.
func (g *Graph) Interpret(regions *[program.Regions][]byte, nodes ...*Node) ([]tensor.Tensor, error) {
	m := newMirror(g)
	for _, n := range g.nodes {
		m.add(n, func(int) bool { return true })
		var value gorgonia.Value
		switch {
		case n.buffer != nil:
			value = n.flatten(program.Value{Buffer: n.buffer, Shape: n.Shape}.In(regions))
		case len(n.args) == 0:
			value = n.run(nil)
		default:
			continue
		}
		if err := gorgonia.Let(m.vertices[n], value); err != nil {
			return nil, err
		}
	}
	machine := gorgonia.NewTapeMachine(m.expr, gorgonia.TraceExec())
	defer machine.Close()
	if err := machine.RunAll(); err != nil {
		return nil, err
	}
	results := make([]tensor.Tensor, len(nodes))
	for i, n := range nodes {
		results[i] = tensor.Of(m.vertices[n].Value().Data().([]float32)[:n.Shape.Size()], n.Shape...).As(n.DType)
	}
	return results, nil
}
