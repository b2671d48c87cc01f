package autodiff

import (
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

// Reshape is a view of n with another shape of the same size.
func (n *Node) Reshape(shape ...int) *Node {
	if n.Shape.Equal(shape) {
		return n
	}
	view := apply(nil, shape, []*Node{n}, func(dy, _ *Node) *Node { return dy.Reshape(n.Shape...) })
	view.DType = n.DType
	return view
}

// detach is a view of n through which no gradient flows.
func (n *Node) detach() *Node {
	view := apply(nil, n.Shape, []*Node{n})
	view.DType = n.DType
	return view
}

// with is a view of n, a function of x, whose gradient goes straight to x by the given rule.
func (n *Node) with(x *Node, gradient rule) *Node {
	return apply(nil, n.Shape, []*Node{n, x}, nil, gradient)
}

// Cast converts n's elements. A gradient flows only between floating-point types.
func (n *Node) Cast(dtype tensor.DType) *Node {
	if n.DType == dtype {
		return n
	}
	var gradient rule
	if dtype.IsFloat() {
		gradient = func(dy, _ *Node) *Node { return dy }
	}
	cast := apply(program.Map{Formula: program.Identity()}, n.Shape, []*Node{n}, gradient)
	cast.DType = dtype
	return cast
}

// Broadcast repeats n to fill shape.
func (n *Node) Broadcast(shape tensor.Shape) *Node {
	if n.Shape.Equal(shape) {
		return n
	}
	return apply(program.Map{Formula: program.Identity()}, shape, []*Node{n}, func(dy, _ *Node) *Node {
		return dy.sumTo(n.Shape)
	})
}

// Slice cuts a tensor of the given shape out of n. What lies outside n is zero.
func (n *Node) Slice(start []int, shape tensor.Shape) *Node {
	back, whole := make([]int, len(start)), shape.Equal(n.Shape)
	for axis, first := range start {
		back[axis], whole = -first, whole && first == 0
	}
	if whole {
		return n
	}
	return apply(program.Slice{Start: start}, shape, []*Node{n}, func(dy, _ *Node) *Node { return dy.Slice(back, n.Shape) })
}

// Concat joins tensors along their last axis.
func Concat(parts ...*Node) *Node {
	rules, width := make([]rule, len(parts)), 0
	for i, part := range parts {
		start := make([]int, len(part.Shape))
		start[len(start)-1] = width
		rules[i] = func(dy, _ *Node) *Node { return dy.Slice(start, part.Shape) }
		width += part.Shape.Last()
	}
	return apply(program.Concat{}, parts[0].Shape.With(-1, width), parts, rules...)
}

// Transpose swaps the last two axes.
func (n *Node) Transpose() *Node {
	shape := n.Shape.With(-2, n.Shape.Last()).With(-1, n.Shape[len(n.Shape)-2])
	return apply(program.Transpose{}, shape, []*Node{n.Cast(tensor.Float32)}, func(dy, _ *Node) *Node {
		return dy.Transpose()
	})
}

// Gather looks indices up in the table n [V, D].
func (n *Node) Gather(indices *Node) *Node {
	indices = indices.Cast(tensor.Int32)
	shape := append(append(tensor.Shape{}, indices.Shape...), n.Shape[1])
	return apply(program.Gather{}, shape, []*Node{n, indices}, func(dy, _ *Node) *Node {
		return dy.Scatter(indices, n.Shape[0])
	})
}

// Scatter sums the rows of n [..., D] into a table of the given length, at indices [...].
func (n *Node) Scatter(indices *Node, length int) *Node {
	return apply(program.Scatter{}, tensor.Shape{length, n.Shape.Last()}, []*Node{n, indices.Cast(tensor.Int32)})
}

// Random is uniform on [0, 1), as program.Random describes.
func Random(key random.Key, step, place *Node, shape tensor.Shape) *Node {
	return apply(program.Random{Key: key}, shape, []*Node{step, place})
}
