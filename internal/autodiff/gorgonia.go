package autodiff

import (
	"fmt"
	"hash"
	"slices"
	"strconv"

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
	m, reached := newMirror(g), cost.Reached()
	for _, n := range g.nodes {
		if reached[n] && n.learns {
			m.add(n, n.passes)
		}
	}
	var wanted gorgonia.Nodes
	for _, v := range variables {
		if reached[v] {
			wanted = append(wanted, m.vertices[v])
		}
	}
	grads := make([]*Node, len(variables))
	if len(wanted) == 0 {
		return grads, nil
	}
	found, err := gorgonia.Backpropagate(gorgonia.Nodes{m.vertices[cost]}, gorgonia.Nodes{m.gradientVertex(seed)}, wanted)
	if err != nil {
		return nil, fmt.Errorf("differentiating the loss: %w", err)
	}
	for i, v := range variables {
		if reached[v] {
			grads[i], found = m.gradientOf(v, found[0]), found[1:]
		}
	}
	return grads, nil
}

// Reached gives the nodes that a gradient flows to from n.
func (n *Node) Reached() map[*Node]bool {
	reached := map[*Node]bool{n: true}
	for _, from := range slices.Backward(n.graph.nodes) {
		for i, arg := range from.args {
			if reached[from] && from.passes(i) {
				reached[arg] = true
			}
		}
	}
	return reached
}

// mirror holds some of a graph's nodes in a graph of gorgonia's. Adding a vertex there takes time in proportion to the
// number that it has, so differentiating mirrors only the nodes that a gradient flows through.
//
// Each tensor is a flat vector there, since gorgonia gives axes of length 1 meanings of its own, and each vertex has a
// number, which keeps it from being merged with another.
type mirror struct {
	graph    *Graph
	expr     *gorgonia.ExprGraph
	vertices map[*Node]*gorgonia.Node
	nodes    map[*gorgonia.Node]*Node
}

func newMirror(g *Graph) *mirror {
	return &mirror{g, gorgonia.NewGraph(), map[*Node]*gorgonia.Node{}, map[*gorgonia.Node]*Node{}}
}

// add makes n's vertex, whose children are those of the arguments that are chosen.
func (m *mirror) add(n *Node, chosen func(arg int) bool) {
	o := operation{mirror: m, node: n, number: len(m.nodes)}
	var children gorgonia.Nodes
	for i, arg := range n.args {
		if chosen(i) {
			o.args, children = append(o.args, i), append(children, m.vertices[arg])
		}
	}
	if len(children) == 0 {
		m.vertices[n] = gorgonia.NewVector(m.expr, gorgonia.Float32, gorgonia.WithShape(n.flatLen()), gorgonia.WithName(strconv.Itoa(o.number)))
	} else {
		m.vertices[n] = gorgonia.Must(gorgonia.ApplyOp(o, children...))
	}
	m.nodes[m.vertices[n]] = n
}

// gradientVertex gives the vertex of a gradient, which needs no children, since it is not differentiated in turn.
func (m *mirror) gradientVertex(n *Node) *gorgonia.Node {
	if m.vertices[n] == nil {
		m.add(n, func(int) bool { return false })
	}
	return m.vertices[n]
}

// gradientOf gives the node for a gradient that gorgonia found, and makes what follows part of n's backward pass.
// The only vertices that gorgonia makes by itself are the sums of the gradients from several readers.
func (m *mirror) gradientOf(n *Node, grad *gorgonia.Node) *Node {
	m.graph.Origin = n.origin
	m.graph.Origin.Backward = true
	if known, ok := m.nodes[grad]; ok {
		return known
	}
	var terms []*Node
	for children := m.expr.From(grad.ID()); children.Next(); {
		terms = append(terms, m.gradientOf(n, children.Node().(*gorgonia.Node)))
	}
	sum := m.graph.apply(program.Map{Formula: program.Apply(program.Add)}, nil, terms...)
	m.vertices[sum], m.nodes[grad] = grad, sum
	return sum
}

// operation presents a node to gorgonia as a gorgonia.SDOp.
type operation struct {
	mirror *mirror
	node   *Node
	args   []int // which of the node's arguments are the vertex's children
	number int
}

func (o operation) Arity() int            { return len(o.args) }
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
		passes[i] = o.node.passes(o.args[i])
	}
	return passes
}

func (o operation) SymDiff(_ gorgonia.Nodes, _, grad *gorgonia.Node) (gorgonia.Nodes, error) {
	y := o.node
	dy := o.mirror.gradientOf(y, grad)
	grads := make(gorgonia.Nodes, len(o.args))
	for child, i := range o.args {
		dx := y.rules[i](dy, y)
		if want := y.args[i].Shape; !dx.Shape.Equal(want) {
			return nil, fmt.Errorf("%v gives a gradient of %v to an operand of %v", y.op, dx.Shape, want)
		}
		grads[child] = o.mirror.gradientVertex(dx)
	}
	return grads, nil
}

// Do runs the op's reference, which makes gorgonia's machine an oracle for whole programs. It needs all the arguments.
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

// flatLen is the length of n's vector in gorgonia, which holds all its results. It is at least 2, since gorgonia would
// take a vector of one element for a scalar.
func (n *Node) flatLen() int {
	length := n.Shape.Size()
	for i := 1; i < len(n.results); i++ {
		length += n.results[i].Shape.Size()
	}
	return max(length, 2)
}
