package autodiff

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// MatMul multiplies n [..., M, K] by m [..., K, N]. The leading axes must broadcast.
func (n *Node) MatMul(m *Node) *Node {
	a, b := n.Cast(tensor.Float32), m.Cast(tensor.Float32)
	if len(b.Shape) == 2 { // one tall product, which also sums b's gradient over the batch
		rows := a.Reshape(a.Shape.Size()/a.Shape.Last(), a.Shape.Last())
		return product(rows, false, b, false).Reshape(a.Shape.With(-1, b.Shape.Last())...)
	}
	batch, err := tensor.Broadcast(a.Shape[:len(a.Shape)-2], b.Shape[:len(b.Shape)-2])
	if err != nil {
		panic(err)
	}
	stretch := func(x *Node) *Node { return x.Broadcast(slices.Concat(batch, x.Shape[len(x.Shape)-2:])) }
	return product(stretch(a), false, stretch(b), false)
}

// product multiplies tensors that have the same leading axes.
func product(a *Node, transposeA bool, b *Node, transposeB bool) *Node {
	return a.graph.apply(program.MatMul{TransposeA: transposeA, TransposeB: transposeB}, nil, a, b)
}

// resized is the shape of n, a batch of sequences, images or volumes, with another size and number of channels.
func (n *Node) resized(size []int, channels int) tensor.Shape {
	return slices.Concat(n.Shape[:1], size, []int{channels})
}

// Conv convolves n with a kernel [taps..., C/groups, F] into a result of the given size.
func (n *Node) Conv(kernel *Node, w program.Window, groups int, size []int) *Node {
	op := program.Conv{Convolution: program.Convolution{Window: w, Groups: groups}}
	return n.graph.apply(op, n.resized(size, kernel.Shape.Last()), n, kernel)
}

// ConvTranspose is the adjoint of the Conv that takes an input of the given size to n's.
func (n *Node) ConvTranspose(kernel *Node, w program.Window, groups int, size []int) *Node {
	op := program.ConvInputGrad{Convolution: program.Convolution{Window: w, Groups: groups}}
	return n.graph.apply(op, n.resized(size, kernel.Shape[len(kernel.Shape)-2]*groups), n, kernel)
}

// Pool pools n into a result of the given size.
func (n *Node) Pool(op program.Pool, size []int) *Node {
	return n.graph.apply(op, n.resized(size, n.Shape.Last()), n)
}

// Resize scales images bilinearly.
func (n *Node) Resize(size []int) *Node {
	return n.graph.apply(program.Resize{}, n.resized(size, n.Shape.Last()), n)
}
