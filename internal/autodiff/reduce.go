package autodiff

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Axes lists the axes from from to to-1.
func Axes(from, to int) []int {
	var axes []int
	for axis := from; axis < to; axis++ {
		axes = append(axes, axis)
	}
	return axes
}

// Sum adds along the given axes, which stay with length 1. A negative axis counts from the end.
func (n *Node) Sum(axes ...int) *Node {
	kept := n.folded(axes)
	if kept.Equal(n.Shape) {
		return n.Cast(tensor.Float32)
	}
	return n.fold(program.Sum, kept).with(n, func(dy, _ *Node) *Node { return dy.Broadcast(n.Shape) })
}

// Mean is like Sum.
func (n *Node) Mean(axes ...int) *Node {
	sum := n.Sum(axes...)
	return sum.Over(float64(n.Shape.Size() / sum.Shape.Size()))
}

// Total is the sum of all elements, as a scalar.
func (n *Node) Total() *Node { return n.Sum(Axes(0, len(n.Shape))...).Reshape() }

// Average is the mean of all elements, as a scalar.
func (n *Node) Average() *Node { return n.Total().Over(float64(n.Shape.Size())) }

// Extreme is like Sum for the Largest or the Smallest value. Elements that tie share the gradient.
func (n *Node) Extreme(fold program.Fold, axes ...int) *Node {
	return n.fold(fold, n.folded(axes)).with(n, func(dy, y *Node) *Node {
		chosen := n.Equal(y)
		return chosen.Mul(dy.Div(chosen.Sum(axes...)))
	})
}

// ArgMax is the position of the largest value along the last axis, which stays with length 1.
func (n *Node) ArgMax() *Node {
	last := len(n.Shape) - 1
	return n.reduce(program.ArgMax, last, last+1)
}

// LogSoftmax works along the last axis.
func (n *Node) LogSoftmax() *Node {
	return apply(program.LogSoftmax{}, n.Shape, []*Node{n.Cast(tensor.Float32)}, func(dy, y *Node) *Node {
		return dy.Sub(y.To(program.Exp).Mul(dy.Sum(-1)))
	})
}

// Softmax works along the last axis.
func (n *Node) Softmax() *Node { return n.LogSoftmax().To(program.Exp) }

// Standardize shifts and scales n to mean 0 and deviation gain along the given axes, with epsilon added to the variance.
// It also gives the mean and the biased variance, through which no gradient flows.
//
// The gain may not vary along those axes. So the sums in n's gradient are those in the gradients of the gain and of a
// bias that follows, and are computed once.
func (n *Node) Standardize(gain *Node, epsilon float64, axes ...int) (y, mean, variance *Node) {
	x := n.detach()
	mean = x.Mean(axes...)
	centred := x.Sub(mean)
	variance = centred.Square().Mean(axes...)
	spread := variance.Plus(epsilon)
	scale := gain.Div(spread.To(program.Sqrt))
	toGain := func(dy, _ *Node) *Node { return dy }
	toN := func(dy, _ *Node) *Node {
		return dy.Sub(dy.Mean(axes...)).Sub(centred.Mul(dy.Mul(centred).Mean(axes...).Div(spread))).Mul(scale)
	}
	return apply(nil, n.Shape, []*Node{centred.Mul(scale), n}, toGain, toN), mean, variance
}

// sumTo undoes a broadcast from shape.
func (n *Node) sumTo(shape tensor.Shape) *Node {
	var axes []int
	for axis, stride := range shape.Strides(n.Shape) {
		if stride == 0 {
			axes = append(axes, axis)
		}
	}
	return n.Sum(axes...).Reshape(shape...)
}

// folded is n's shape with the given axes cut to length 1.
func (n *Node) folded(axes []int) tensor.Shape {
	shape := n.Shape
	for _, axis := range axes {
		shape = shape.With(axis, 1)
	}
	return shape
}

// fold reduces n to shape, with one instruction for each run of neighbouring axes. No gradient flows through it.
func (n *Node) fold(fold program.Fold, shape tensor.Shape) *Node {
	for from := range shape {
		if shape[from] == n.Shape[from] {
			continue
		}
		to := from + 1
		for to < len(shape) && shape[to] == 1 {
			to++
		}
		n = n.reduce(fold, from, to)
	}
	return n.Cast(tensor.Float32)
}

func (n *Node) reduce(fold program.Fold, from, to int) *Node {
	op := program.Reduce{Fold: fold, Formula: program.Identity(), Shape: n.Shape, From: from, To: to}
	return apply(op, slices.Concat(n.Shape[:from], slices.Repeat(tensor.Shape{1}, to-from), n.Shape[to:]), []*Node{n})
}
