package autodiff

import "github.com/pipe/pipe/internal/program"

// effect is an instruction that changes State.
type effect struct {
	op     program.Op
	in     []*Node
	out    []program.Value
	origin program.Origin
}

// Effect applies an op that changes values in State. Effects happen in order, after every node has been computed
// from the State as it was.
func (g *Graph) Effect(op program.Op, in []*Node, out ...program.Value) {
	g.effects = append(g.effects, effect{op, in, out, g.Origin})
}

// Store is the Effect that copies n, broadcast and converted, to dst.
func (g *Graph) Store(dst program.Value, n *Node) {
	g.Effect(program.Map{Formula: program.Identity()}, []*Node{n}, dst)
}

// Lower gives the program that makes the graph's effects and outputs. It has yet to be optimized.
func (g *Graph) Lower(name string, outputs ...*Node) *program.Program {
	p := &program.Program{Name: name}
	buffers := map[*Node][]*program.Buffer{} // of each node's results
	values := func(nodes ...*Node) []program.Value {
		list := make([]program.Value, len(nodes))
		for i, n := range nodes {
			list[i] = program.Value{Buffer: buffers[n][0], Shape: n.Shape}
		}
		return list
	}
	for _, n := range g.nodes {
		switch {
		case n.buffer != nil:
			buffers[n] = []*program.Buffer{n.buffer}
		case n.op == nil:
			buffers[n] = buffers[n.args[0]][n.result:]
		default:
			out := []program.Value{program.Temporary(n.Type)}
			for _, t := range n.results[1:] {
				out = append(out, program.Temporary(t))
			}
			for _, v := range out {
				buffers[n] = append(buffers[n], v.Buffer)
			}
			p.Instrs = append(p.Instrs, program.Instr{Op: n.op, In: values(n.args...), Out: out, Origin: n.origin})
		}
	}
	for _, e := range g.effects {
		p.Instrs = append(p.Instrs, program.Instr{Op: e.op, In: values(e.in...), Out: e.out, Origin: e.origin})
	}
	p.Outputs = values(outputs...)
	return p
}
