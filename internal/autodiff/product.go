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
		return product(rows, b, false, false).Reshape(a.Shape.With(-1, b.Shape.Last())...)
	}
	batch, err := tensor.Broadcast(a.Shape[:len(a.Shape)-2], b.Shape[:len(b.Shape)-2])
	if err != nil {
		panic(err)
	}
	stretch := func(x *Node) *Node { return x.Broadcast(slices.Concat(batch, x.Shape[len(x.Shape)-2:])) }
	return product(stretch(a), stretch(b), false, false)
}

// product multiplies tensors that have the same leading axes. Only a plain product has a gradient.
func product(a, b *Node, transposeA, transposeB bool) *Node {
	last := len(a.Shape) - 1
	shape := a.Shape.With(last, b.Shape[last])
	switch {
	case transposeA:
		shape[last-1] = a.Shape[last]
	case transposeB:
		shape[last] = b.Shape[last-1]
	default:
		return apply(program.MatMul{}, shape, []*Node{a, b},
			func(dy, _ *Node) *Node { return product(dy, b, false, true) },
			func(dy, _ *Node) *Node { return product(a, dy, true, false) })
	}
	return apply(program.MatMul{TransposeA: transposeA, TransposeB: transposeB}, shape, []*Node{a, b})
}

// image is the shape of n, a batch of images, with another size and number of channels.
func (n *Node) image(size [2]int, channels int) tensor.Shape {
	return tensor.Shape{n.Shape[0], size[0], size[1], channels}
}

func (n *Node) size() [2]int { return [2]int{n.Shape[1], n.Shape[2]} }

// Conv convolves images with a kernel [h, w, C/groups, F] into images of the given size.
func (n *Node) Conv(kernel *Node, w program.Window, groups int, size [2]int) *Node {
	return apply(program.Conv{Window: w, Groups: groups}, n.image(size, kernel.Shape[3]), []*Node{n, kernel},
		func(dy, _ *Node) *Node { return dy.ConvTranspose(kernel, w, groups, n.size()) },
		func(dy, _ *Node) *Node { return kernelGradient(n, dy, w, groups, kernel.Shape) })
}

// ConvTranspose is the adjoint of the Conv that takes images of the given size to n's.
func (n *Node) ConvTranspose(kernel *Node, w program.Window, groups int, size [2]int) *Node {
	op := program.ConvInputGrad{Window: w, Groups: groups}
	return apply(op, n.image(size, kernel.Shape[2]*groups), []*Node{n, kernel},
		func(dy, _ *Node) *Node { return dy.Conv(kernel, w, groups, n.size()) },
		func(dy, _ *Node) *Node { return kernelGradient(dy, n, w, groups, kernel.Shape) })
}

func kernelGradient(x, dy *Node, w program.Window, groups int, shape tensor.Shape) *Node {
	return apply(program.ConvKernelGrad{Window: w, Groups: groups}, shape, []*Node{x, dy})
}

// Pool pools images into ones of the given size.
func (n *Node) Pool(op program.Pool, size [2]int) *Node {
	return apply(op, n.image(size, n.Shape[3]), []*Node{n}, func(dy, _ *Node) *Node {
		if op.Average {
			return apply(program.AvgPoolGrad{Window: op.Window}, n.Shape, []*Node{dy})
		}
		return apply(program.MaxPoolGrad{Window: op.Window}, n.Shape, []*Node{n, dy})
	})
}

// Resize scales images bilinearly.
func (n *Node) Resize(size [2]int) *Node {
	return apply(program.Resize{}, n.image(size, n.Shape[3]), []*Node{n}, func(dy, _ *Node) *Node {
		return apply(program.ResizeGrad{}, n.Shape, []*Node{dy})
	})
}
