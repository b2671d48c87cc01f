package autodiff

import (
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
	return n.fold(program.Sum, n.folded(axes))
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
	extreme := n.Detach().fold(fold, n.folded(axes))
	return view(extreme.Shape, []*Node{extreme, n}, nil, func(dy, y *Node) *Node { return shareAmongTies(dy, y, n, axes) })
}

// shareAmongTies is the gradient of y, the largest or the smallest of x along some axes.
func shareAmongTies(dy, y, x *Node, axes []int) *Node {
	chosen := x.Equal(y)
	return chosen.Mul(dy.Div(chosen.Sum(axes...)))
}

// ArgMax is the position of the largest value along the last axis, which stays with length 1.
func (n *Node) ArgMax() *Node {
	last := len(n.Shape) - 1
	return n.reduce(program.ArgMax, last, last+1)
}

// LogSoftmax works along the last axis.
func (n *Node) LogSoftmax() *Node {
	return n.graph.apply(program.LogSoftmax{}, nil, n.Cast(tensor.Float32))
}

// Softmax works along the last axis.
func (n *Node) Softmax() *Node { return n.LogSoftmax().Apply(program.Exp) }

// CrossEntropy is -Σ t·LogSoftmax(n) along the last axis, which stays with length 1. The target t is 1-smoothing at the
// class whose number is given, and shares smoothing evenly among all classes.
//
// It is written so that fusing leaves nothing of n's size but n's gradient, which can take n's place.
func (n *Node) CrossEntropy(class *Node, smoothing float64) *Node {
	x, classes := n.Detach(), n.Shape.Last()
	shifted := x.Sub(x.Extreme(program.Largest, -1))
	logTotal := shifted.Apply(program.Exp).Sum(-1).Apply(program.Log)
	chosen := class.Equal(n.graph.Iota(classes))
	entropy := logTotal.Sub(shifted.Mask(chosen).Sum(-1).Times(1 - smoothing))
	if smoothing > 0 { // Without it a logit may be -Inf.
		entropy = entropy.Sub(shifted.Mean(-1).Times(smoothing))
	}
	return view(entropy.Shape, []*Node{entropy, n}, nil, func(dy, _ *Node) *Node {
		target := chosen.Times(1 - smoothing).Plus(smoothing / float64(classes))
		return shifted.Sub(logTotal).Apply(program.Exp).Sub(target).Mul(dy)
	})
}

// Standardize shifts and scales n to mean 0 and deviation gain along the given axes, with epsilon added to the variance.
// It also gives the mean and the biased variance, through which no gradient flows.
//
// The gain may not vary along those axes. So the sums in n's gradient are those in the gradients of the gain and of a
// bias that follows, and are computed once.
func (n *Node) Standardize(gain *Node, epsilon float64, axes ...int) (y, mean, variance *Node) {
	x := n.Detach()
	mean, variance = x.moments(axes)
	centred := x.Sub(mean)
	spread := variance.Plus(epsilon)
	scale := gain.Div(spread.Apply(program.Sqrt))
	toGain := func(dy, _ *Node) *Node { return dy }
	toN := func(dy, _ *Node) *Node {
		return dy.Sub(dy.Mean(axes...)).Sub(centred.Mul(dy.Mul(centred).Mean(axes...).Div(spread))).Mul(scale)
	}
	return view(n.Shape, []*Node{centred.Mul(scale), n}, toGain, toN), mean, variance
}

// OverRMS divides n by its root mean square along the last axis, with epsilon added to the mean square.
// Its gradient takes one sum, and no square of n is stored, which 16 bits might not hold.
func (n *Node) OverRMS(epsilon float64) *Node {
	x := n.Detach()
	mean, variance := x.moments([]int{-1})
	spread := variance.Add(mean.Square()).Plus(epsilon)
	scale := x.Const(1).Div(spread.Apply(program.Sqrt))
	return view(n.Shape, []*Node{x.Mul(scale), n}, nil, func(dy, _ *Node) *Node {
		return dy.Sub(x.Mul(dy.Mul(x).Mean(-1).Div(spread))).Mul(scale)
	})
}

// moments gives the mean and the biased variance along the given axes. One op takes the first run of neighbouring axes,
// and the law of total variance joins its results along any others.
func (n *Node) moments(axes []int) (mean, variance *Node) {
	kept := n.folded(axes)
	from, to := n.firstFold(kept)
	parts := n.graph.Call(program.Moments{From: from, To: to}, nil, n)
	if parts[0].Shape.Equal(kept) {
		return parts[0], parts[1]
	}
	mean = parts[0].Mean(axes...)
	return mean, parts[1].Add(parts[0].Sub(mean).Square()).Mean(axes...)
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

// firstFold gives the first run of neighbouring axes that must be folded to reduce n to shape. It may be empty.
func (n *Node) firstFold(shape tensor.Shape) (from, to int) {
	for from < len(shape) && shape[from] == n.Shape[from] {
		from++
	}
	for to = from; to < len(shape) && shape[to] == 1; {
		to++
	}
	return from, to
}

// fold reduces n to shape, with one instruction for each run of neighbouring axes.
func (n *Node) fold(fold program.Fold, shape tensor.Shape) *Node {
	for !n.Shape.Equal(shape) {
		from, to := n.firstFold(shape)
		n = n.reduce(fold, from, to)
	}
	return n.Cast(tensor.Float32)
}

func (n *Node) reduce(fold program.Fold, from, to int) *Node {
	return n.graph.apply(program.Reduction(fold, program.Identity(), n.Shape, from, to), nil, n)
}
