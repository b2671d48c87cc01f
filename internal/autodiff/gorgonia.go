package autodiff

import (
	"fmt"
	"hash"

	"github.com/chewxy/hm"
	"gorgonia.org/gorgonia"
	dense "gorgonia.org/tensor"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/reference"
	"github.com/pipe/pipe/internal/tensor"
)

// Gradients differentiates the scalar cost, times seed, with respect to each Variable. A variable that the cost
// does not depend on gets nil. A graph can be differentiated once.
func (g *Graph) Gradients(cost, seed *Node, variables []*Node) ([]*Node, error) {
	defer func(origin program.Origin) { g.Origin = origin }(g.Origin)
	reached := map[*Node]bool{}
	cost.reach(reached)
	var wanted gorgonia.Nodes
	for _, v := range variables {
		if reached[v] {
			wanted = append(wanted, v.vertex)
		}
	}
	grads := make([]*Node, len(variables))
	if len(wanted) == 0 {
		return grads, nil
	}
	found, err := gorgonia.Backpropagate(gorgonia.Nodes{cost.vertex}, gorgonia.Nodes{seed.vertex}, wanted)
	if err != nil {
		return nil, fmt.Errorf("differentiating the loss: %w", err)
	}
	for i, v := range variables {
		if reached[v] {
			grads[i], found = g.gradientOf(v, found[0]), found[1:]
		}
	}
	return grads, nil
}

// reach marks the nodes that a gradient flows to from n.
func (n *Node) reach(reached map[*Node]bool) {
	reached[n] = true
	for i, arg := range n.args {
		if n.passes(i) && !reached[arg] {
			arg.reach(reached)
		}
	}
}

// gradientOf gives the node for a gradient that gorgonia found, and makes what follows part of n's backward pass.
// The only vertices that gorgonia makes by itself are the sums of the gradients from several readers.
func (g *Graph) gradientOf(n *Node, grad *gorgonia.Node) *Node {
	g.Origin = n.origin
	g.Origin.Backward = true
	if known, ok := g.known[grad]; ok {
		return known
	}
	sum := &Node{Type: floats(n.Shape), op: program.Map{Formula: program.Apply(program.Add)}, results: []tensor.Type{n.Type}}
	for terms := g.expr.From(grad.ID()); terms.Next(); {
		sum.args = append(sum.args, g.gradientOf(n, terms.Node().(*gorgonia.Node)))
	}
	return g.enter(sum, grad)
}

// operation presents a node to gorgonia as a gorgonia.SDOp.
type operation struct {
	node   *Node
	number int
}

func (o operation) Arity() int            { return len(o.node.args) }
func (o operation) ReturnsPtr() bool      { return false }
func (o operation) CallsExtern() bool     { return false }
func (o operation) OverwritesInput() int  { return -1 }
func (o operation) WriteHash(h hash.Hash) { fmt.Fprint(h, o.number) }
func (o operation) Hashcode() uint32      { return uint32(o.number) }
func (o operation) String() string        { return fmt.Sprintf("%v#%d", o.node.op, o.number) }

// Type must give a new value each time, since gorgonia recycles it.
func (o operation) Type() hm.Type {
	types := make([]hm.Type, o.Arity()+1)
	for i := range types {
		types[i] = gorgonia.TensorType{Dims: 1, Of: gorgonia.Float32}
	}
	return hm.NewFnType(types...)
}

func (o operation) InferShape(...gorgonia.DimSizer) (dense.Shape, error) {
	return dense.Shape{o.node.flatLen()}, nil
}

func (o operation) DiffWRT(inputs int) []bool {
	passes := make([]bool, inputs)
	for i := range passes {
		passes[i] = o.node.passes(i)
	}
	return passes
}

func (o operation) SymDiff(_ gorgonia.Nodes, _, grad *gorgonia.Node) (gorgonia.Nodes, error) {
	y := o.node
	dy := y.graph.gradientOf(y, grad)
	grads := make(gorgonia.Nodes, len(y.args))
	for i, arg := range y.args {
		if !y.passes(i) {
			continue
		}
		dx := y.rules[i](dy, y)
		if !dx.Shape.Equal(arg.Shape) {
			return nil, fmt.Errorf("%v gives a gradient of %v to an operand of %v", y.op, dx.Shape, arg.Shape)
		}
		grads[i] = dx.vertex
	}
	return grads, nil
}

// Do runs the op's reference, which makes gorgonia's machine an oracle for whole programs.
func (o operation) Do(values ...gorgonia.Value) (gorgonia.Value, error) {
	n := o.node
	if n.op == nil {
		skip := 0
		for _, t := range n.args[0].results[:n.result] {
			skip += t.Shape.Size()
		}
		return n.flatten(tensor.Of(values[0].Data().([]float32)[skip:][:n.Shape.Size()], n.Shape...)), nil
	}
	in := make([]tensor.Tensor, len(values))
	for i, arg := range n.args {
		in[i] = tensor.Of(values[i].Data().([]float32)[:arg.Shape.Size()], arg.Shape...).As(arg.DType)
	}
	return n.run(in), nil
}

// run gives the results of n's op, one after the other.
func (n *Node) run(in []tensor.Tensor) gorgonia.Value {
	out := []tensor.Tensor{tensor.New(n.DType, n.Shape...)}
	for _, t := range n.results[1:] {
		out = append(out, tensor.New(t.DType, t.Shape...))
	}
	reference.Run(n.op, in, out)
	return n.flatten(out...)
}

func (n *Node) flatten(results ...tensor.Tensor) gorgonia.Value {
	values := make([]float32, 0, n.flatLen())
	for _, t := range results {
		values = append(values, t.As(tensor.Float32).Float32s()...)
	}
	return dense.New(dense.WithBacking(values[:n.flatLen()]))
}
