// Package autodiff builds a graph of tensor operations, has gorgonia differentiate it, and lowers the result to a
// program. Its functions expect operands of fitting shapes: callers check what users wrote.
package autodiff

import (
	"strconv"

	"gorgonia.org/gorgonia"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Graph holds nodes, and the changes to State that follow from them.
type Graph struct {
	// Origin is given to each node and effect that is added.
	Origin program.Origin

	expr    *gorgonia.ExprGraph
	nodes   []*Node // in the order made, which is a valid order to compute them in
	known   map[*gorgonia.Node]*Node
	effects []effect
}

// New makes an empty graph.
func New() *Graph { return &Graph{expr: gorgonia.NewGraph(), known: map[*gorgonia.Node]*Node{}} }

// Node is one tensor of a graph.
type Node struct {
	tensor.Type
	graph  *Graph
	vertex *gorgonia.Node
	origin program.Origin

	buffer *program.Buffer // of a leaf
	op     program.Op      // nil for a leaf, and for a view of args[0]
	args   []*Node
	rules  []rule // one for each of args, or none
	learns bool   // whether a gradient can flow from here to a Variable
}

// rule gives the gradient of one argument from that of the result y. A nil rule lets none through.
type rule func(dy, y *Node) *Node

// Graph is the graph that n belongs to.
func (n *Node) Graph() *Graph { return n.graph }

// Leaf stands for a value in State or Input.
func (g *Graph) Leaf(v program.Value) *Node {
	return g.add(&Node{Type: v.Type(), buffer: v.Buffer})
}

// Variable is a Leaf whose gradient is wanted.
func (g *Graph) Variable(v program.Value) *Node {
	return g.add(&Node{Type: v.Type(), buffer: v.Buffer, learns: true})
}

// Scalar is a constant.
func (g *Graph) Scalar(value float64) *Node {
	return g.add(&Node{Type: floats(nil), op: program.Map{Formula: program.Constant(float32(value))}})
}

// Constant gives the value of a node that was computed from Scalars alone.
func (n *Node) Constant() (value float32, ok bool) {
	if op, ok := n.op.(program.Map); ok && len(n.args) == 0 {
		return op.Formula[0].Value, true
	}
	return 0, false
}

func floats(shape tensor.Shape) tensor.Type { return tensor.Type{DType: tensor.Float32, Shape: shape} }

// apply is the one constructor of nodes that have arguments.
func apply(op program.Op, shape tensor.Shape, args []*Node, rules ...rule) *Node {
	n := &Node{Type: floats(shape), op: op, args: args, rules: rules}
	for i := range args {
		n.learns = n.learns || n.passes(i)
	}
	return args[0].graph.add(n)
}

// passes reports whether a gradient flows through argument i.
func (n *Node) passes(i int) bool { return i < len(n.rules) && n.rules[i] != nil && n.args[i].learns }

// add enters n in gorgonia's graph. There each tensor is a flat vector, since gorgonia gives axes of length 1
// meanings of its own, and each node's number keeps it from being merged with another.
func (g *Graph) add(n *Node) *Node {
	if len(n.args) == 0 {
		name := gorgonia.WithName(strconv.Itoa(len(g.nodes)))
		return g.enter(n, gorgonia.NewVector(g.expr, gorgonia.Float32, gorgonia.WithShape(n.flatLen()), name))
	}
	children := make([]*gorgonia.Node, len(n.args))
	for i, arg := range n.args {
		children[i] = arg.vertex
	}
	return g.enter(n, gorgonia.Must(gorgonia.ApplyOp(operation{n, len(g.nodes)}, children...)))
}

func (g *Graph) enter(n *Node, vertex *gorgonia.Node) *Node {
	n.graph, n.vertex, n.origin = g, vertex, g.Origin
	g.nodes = append(g.nodes, n)
	g.known[vertex] = n
	return n
}

// flatLen is the length of n's vector in gorgonia, which would take one of a single element for a scalar.
func (n *Node) flatLen() int { return max(n.Shape.Size(), 2) }
