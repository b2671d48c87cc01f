package autodiff

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

// Reshape is a view of n with another shape of the same size.
func (n *Node) Reshape(shape ...int) *Node {
	if n.Shape.Equal(shape) {
		return n
	}
	return view(shape, []*Node{n}, func(dy, _ *Node) *Node { return dy.Reshape(n.Shape...) })
}

// Detach is a view of n through which no gradient flows.
func (n *Node) Detach() *Node { return view(n.Shape, []*Node{n}) }

// Cast converts n's elements. A gradient flows only between floating-point types.
func (n *Node) Cast(dtype tensor.DType) *Node {
	if n.DType == dtype {
		return n
	}
	if !dtype.IsFloat() {
		n = n.Detach()
	}
	cast := n.graph.apply(program.Map{Formula: program.Identity()}, nil, n)
	cast.DType = dtype
	return cast
}

// Broadcast repeats n to fill shape.
func (n *Node) Broadcast(shape tensor.Shape) *Node {
	if n.Shape.Equal(shape) {
		return n
	}
	return n.graph.apply(program.Map{Formula: program.Identity()}, shape, n)
}

// Iota is the vector 0, 1, …, length-1.
func (g *Graph) Iota(length int) *Node { return g.apply(program.Iota{}, tensor.Shape{length}) }

// Slice cuts a tensor of the given shape out of n. What lies outside n is zero.
func (n *Node) Slice(start []int, shape tensor.Shape) *Node {
	if shape.Equal(n.Shape) && !slices.ContainsFunc(start, func(first int) bool { return first != 0 }) {
		return n
	}
	return n.graph.apply(program.Slice{Start: start}, shape, n.Cast(tensor.Float32))
}

// Concat joins tensors along an axis. A negative axis counts from the end.
func Concat(axis int, parts ...*Node) *Node {
	if axis < 0 {
		axis += len(parts[0].Shape)
	}
	return parts[0].graph.apply(program.Concat{Axis: axis}, nil, slices.Clone(parts)...)
}

// Permute reorders the axes: axis i of the result is axis axes[i] of n.
func (n *Node) Permute(axes ...int) *Node {
	return n.graph.apply(program.Permute{Axes: axes}, nil, n.Cast(tensor.Float32))
}

// Transpose swaps the last two axes.
func (n *Node) Transpose() *Node { return n.Permute(program.Transpose(len(n.Shape)).Axes...) }

// Gather looks indices up in the table n [V, D].
func (n *Node) Gather(indices *Node) *Node {
	return n.graph.apply(program.Gather{}, nil, n, indices.Cast(tensor.Int32))
}

// Scatter sums the rows of n [..., D] into a table of the given length, at indices [...].
func (n *Node) Scatter(indices *Node, length int) *Node {
	return n.graph.apply(program.Scatter{}, tensor.Shape{length, n.Shape.Last()}, n, indices.Cast(tensor.Int32))
}

// Random is uniform on [0, 1), as program.Random describes.
func Random(key random.Key, step, place *Node, shape tensor.Shape) *Node {
	return step.graph.apply(program.Random{Key: key}, shape, step, place)
}
