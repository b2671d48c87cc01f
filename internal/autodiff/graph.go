// Package autodiff is the counterpart of torch.autograd. It builds a graph of tensor operations, has gorgonia
// differentiate it, and lowers the result to a program.
// Its functions expect operands of fitting shapes: callers check what users wrote.
package autodiff

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Graph holds nodes, and the changes to State that follow from them.
type Graph struct {
	// Origin is given to each node and effect that is added.
	Origin program.Origin

	nodes   []*Node // in the order made, which is a valid order to compute them in
	effects []effect
}

// New makes an empty graph.
func New() *Graph { return &Graph{} }

// Node is one tensor of a graph.
type Node struct {
	tensor.Type
	graph  *Graph
	origin program.Origin

	buffer  *program.Buffer // of a leaf
	op      program.Op      // nil for a leaf, and for a view of args[0]
	results []tensor.Type   // of op, of which the node itself is the first
	result  int             // for a view, which of the results of args[0] it shows
	args    []*Node
	rules   []rule // one for each of args, or none
	learns  bool   // whether a gradient can flow from here to a Variable
	ofBatch bool   // whether it is computed from a batch's fields
}

// rule gives the gradient of one argument from that of the result y. A nil rule lets none through.
type rule func(dy, y *Node) *Node

// Graph is the graph that n belongs to.
func (n *Node) Graph() *Graph { return n.graph }

// Leaf stands for a value in State or Input.
func (g *Graph) Leaf(v program.Value) *Node {
	return g.add(&Node{Type: v.Type(), buffer: v.Buffer, ofBatch: v.Region == program.Input})
}

// OfBatch reports whether n depends on the Input region.
func (n *Node) OfBatch() bool { return n.ofBatch }

// Variable is a Leaf whose gradient is wanted.
func (g *Graph) Variable(v program.Value) *Node {
	return g.add(&Node{Type: v.Type(), buffer: v.Buffer, learns: true})
}

// Scalar is a constant.
func (g *Graph) Scalar(value float64) *Node {
	return g.apply(program.Map{Formula: program.Constant(float32(value))}, nil)
}

// Constant gives the value of a node that was computed from Scalars alone.
func (n *Node) Constant() (value float32, ok bool) {
	if op, ok := n.op.(program.Map); ok && len(n.args) == 0 {
		return op.Formula[0].Value, true
	}
	return 0, false
}

// Call applies any op, and gives its results. Where the op leaves their shape open, it is the one given.
//
// An op that has no gradient rule of its own is differentiated through its decomposition.
func (g *Graph) Call(op program.Op, shape tensor.Shape, args ...*Node) []*Node {
	composite, ok := op.(program.Composite)
	if ok && rulesOf(op, args) == nil && slices.ContainsFunc(args, func(arg *Node) bool { return arg.learns }) {
		return g.decompose(composite, args)
	}
	nodes := []*Node{g.apply(op, shape, args...)}
	for i := 1; i < len(nodes[0].results); i++ {
		nodes = append(nodes, nodes[0].selectResult(i))
	}
	return nodes
}

// selectResult is a view of one of the results of n's op, since a node has one value, as a vertex of gorgonia's has.
// No gradient flows through it.
func (n *Node) selectResult(i int) *Node {
	return n.graph.add(&Node{Type: n.results[i], args: []*Node{n}, result: i})
}

func (g *Graph) decompose(op program.Composite, args []*Node) []*Node {
	made := map[*program.Buffer]*Node{}
	in := make([]program.Value, len(args))
	for i, arg := range args {
		in[i] = program.Temporary(arg.Type)
		made[in[i].Buffer] = arg
	}
	find := func(values []program.Value) []*Node {
		nodes := make([]*Node, len(values))
		for i, v := range values {
			nodes[i] = made[v.Buffer].Reshape(v.Shape...)
		}
		return nodes
	}
	var b program.Builder
	results := op.Decompose(&b, in)
	for _, instr := range b.Instrs {
		if m, ok := instr.Op.(program.Map); ok {
			made[instr.Out[0].Buffer] = g.applyFormula(m.Formula, find(instr.In)).Broadcast(instr.Out[0].Shape)
			continue
		}
		for i, n := range g.Call(instr.Op, instr.Out[0].Shape, find(instr.In)...) {
			made[instr.Out[i].Buffer] = n
		}
	}
	return find(results)
}

// apply makes the node of an op, which is its first result. The op's own rule gives the type.
func (g *Graph) apply(op program.Op, shape tensor.Shape, args ...*Node) *Node {
	in := make([]tensor.Type, len(args))
	for i, arg := range args {
		in[i] = arg.Type
	}
	results, err := op.Results(in, tensor.Type{Shape: shape})
	if err != nil {
		panic(fmt.Sprintf("autodiff: %v: %v", op, err))
	}
	return g.add(&Node{Type: results[0], op: op, results: results, args: args, rules: rulesOf(op, args)})
}

// view makes a node that holds the elements of args[0], and whose gradient follows the given rules.
func view(shape tensor.Shape, args []*Node, rules ...rule) *Node {
	return args[0].graph.add(&Node{Type: tensor.Type{DType: args[0].DType, Shape: shape}, args: args, rules: rules})
}

// passes reports whether a gradient flows through argument i.
func (n *Node) passes(i int) bool { return i < len(n.rules) && n.rules[i] != nil && n.args[i].learns }

func (g *Graph) add(n *Node) *Node {
	for i, arg := range n.args {
		n.learns, n.ofBatch = n.learns || n.passes(i), n.ofBatch || arg.ofBatch
	}
	n.graph, n.origin = g, g.Origin
	g.nodes = append(g.nodes, n)
	return n
}
