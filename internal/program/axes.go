package program

import (
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// Divisible is an op whose work can be shared among devices, as the sharding rules of DTensor and XLA describe it. Any other
// op is given whole operands. The rules are for a program that has just been lowered, in which nothing is fused.
type Divisible interface {
	Op
	Cuts(in, out []tensor.Shape) []Axis
}

// None stands for the axis of an operand that does not have one.
const None = -1

// Axis is one direction in which an op can be cut, like a letter of an einsum.
type Axis struct {
	// In and Out have each operand's own axis in that direction. An input with None is needed whole. A result with None is a
	// partial sum: the devices' results add up to it.
	In, Out []int
	// Units is the number of places at which it can be cut. Each operand's length is a multiple of that.
	Units int
	// Part, if set, gives the op for so many of the units.
	Part func(units int) Op
	// Indexed says that the op's second input holds indices along the axis, which must count from the start of each part.
	Indexed bool
}

// Sums reports whether the results are partial sums.
func (a Axis) Sums() bool { return a.Out[0] == None }

// broadcasting gives the axis of each input that an axis of a shape comes from.
func broadcasting(in []tensor.Shape, shape tensor.Shape, axis int) []int {
	own := make([]int, len(in))
	for i, s := range in {
		if own[i] = axis - len(shape) + len(s); own[i] < 0 || s[own[i]] == 1 {
			own[i] = None
		}
	}
	return own
}

// sameAxes gives the axes that all operands share, at the same place, of those that are free.
func sameAxes(in, out []tensor.Shape, free func(axis int) bool) (axes []Axis) {
	for axis, length := range out[0] {
		if free(axis) {
			axes = append(axes, Axis{In: slices.Repeat([]int{axis}, len(in)), Out: slices.Repeat([]int{axis}, len(out)), Units: length})
		}
	}
	return axes
}

func channelAxis(in, out []tensor.Shape) []Axis {
	return sameAxes(in, out, func(axis int) bool { return axis == len(out[0])-1 })
}

func elementwiseAxes(in, out []tensor.Shape) (axes []Axis) {
	for axis, length := range out[0] {
		axes = append(axes, Axis{In: broadcasting(in, out[0], axis), Out: slices.Repeat([]int{axis}, len(out)), Units: length})
	}
	return axes
}

func (Map) Cuts(in, out []tensor.Shape) []Axis         { return elementwiseAxes(in, out) }
func (Update) Cuts(in, out []tensor.Shape) []Axis      { return elementwiseAxes(in, out) }
func (Pool) Cuts(in, out []tensor.Shape) []Axis        { return channelAxis(in, out) }
func (AvgPoolGrad) Cuts(in, out []tensor.Shape) []Axis { return channelAxis(in, out) }
func (MaxPoolGrad) Cuts(in, out []tensor.Shape) []Axis { return channelAxis(in, out) }
func (Resize) Cuts(in, out []tensor.Shape) []Axis      { return channelAxis(in, out) }
func (ResizeGrad) Cuts(in, out []tensor.Shape) []Axis  { return channelAxis(in, out) }

func (LogSoftmax) Cuts(in, out []tensor.Shape) []Axis {
	return sameAxes(in, out, func(axis int) bool { return axis < len(out[0])-1 })
}

func (m Moments) Cuts(in, out []tensor.Shape) []Axis {
	return sameAxes(in, out, func(axis int) bool { return axis < m.From || axis >= m.To })
}

func (c Concat) Cuts(in, out []tensor.Shape) []Axis {
	return sameAxes(in, out, func(axis int) bool { return axis != c.Axis })
}

func (s Slice) Cuts(in, out []tensor.Shape) []Axis {
	return sameAxes(in, out, func(axis int) bool { return s.Start[axis] == 0 && in[0][axis] == out[0][axis] })
}

func (p Permute) Cuts(_, out []tensor.Shape) (axes []Axis) {
	for to, from := range p.Axes {
		axes = append(axes, Axis{In: []int{from}, Out: []int{to}, Units: out[0][to]})
	}
	return axes
}

// Cuts takes the result to keep its folded axes, with length 1.
func (r Reduce) Cuts(in, _ []tensor.Shape) (axes []Axis) {
	for axis, length := range r.Shape {
		a := Axis{In: broadcasting(in, r.Shape, axis), Out: []int{axis}, Units: length, Part: func(units int) Op {
			return Reduce{r.Parts, r.Shape.With(axis, units), r.From, r.To}
		}}
		if axis >= r.From && axis < r.To {
			a.Out[0] = None
		}
		if !a.Sums() || r.Parts[0].Fold == Sum {
			axes = append(axes, a)
		}
	}
	return axes
}

func (m MatMul) Cuts(in, out []tensor.Shape) (axes []Axis) {
	a, b, y := len(in[0]), len(in[1]), out[0]
	rows, depthA, depthB, columns := a-2, a-1, b-2, b-1
	if m.TransposeA {
		rows, depthA = depthA, rows
	}
	if m.TransposeB {
		depthB, columns = columns, depthB
	}
	for axis, length := range y[:len(y)-2] {
		axes = append(axes, Axis{In: broadcasting(in, y, axis), Out: []int{axis}, Units: length})
	}
	return append(axes,
		Axis{In: []int{None, columns}, Out: []int{len(y) - 1}, Units: y.Last()},
		Axis{In: []int{rows, None}, Out: []int{len(y) - 2}, Units: y[len(y)-2]},
		Axis{In: []int{depthA, depthB}, Out: []int{None}, Units: in[0][depthA]})
}

// axes gives those of x, the kernel and y, in the order in which roles lists them: the two inputs, and then the result.
func (c Convolution) axes(x, y tensor.Shape, roles [3]int, op func(Convolution) Op) (axes []Axis) {
	last := len(x) - 1
	arrange := func(units int, own [3]int) Axis {
		return Axis{In: []int{own[roles[0]], own[roles[1]]}, Out: []int{own[roles[2]]}, Units: units}
	}
	if c.Groups == 1 {
		return []Axis{arrange(y.Last(), [3]int{None, last, last}), arrange(x.Last(), [3]int{last, last - 1, None})}
	}
	groups := arrange(c.Groups, [3]int{last, last, last})
	groups.Part = func(units int) Op { return op(Convolution{Window: c.Window, Groups: units}) }
	return []Axis{groups}
}

func (c Conv) Cuts(in, out []tensor.Shape) []Axis {
	return c.axes(in[0], out[0], [3]int{0, 1, 2}, func(part Convolution) Op { return Conv{Convolution: part} })
}

func (c ConvInputGrad) Cuts(in, out []tensor.Shape) []Axis {
	return c.axes(out[0], in[0], [3]int{2, 1, 0}, func(part Convolution) Op { return ConvInputGrad{Convolution: part} })
}

func (c ConvKernelGrad) Cuts(in, _ []tensor.Shape) []Axis {
	return c.axes(in[0], in[1], [3]int{0, 2, 1}, func(part Convolution) Op { return ConvKernelGrad{part} })
}

func (Gather) Cuts(in, out []tensor.Shape) []Axis {
	return []Axis{
		{In: []int{0, None}, Out: []int{None}, Units: in[0][0], Indexed: true},
		{In: []int{1, None}, Out: []int{len(out[0]) - 1}, Units: in[0][1]},
	}
}

func (Scatter) Cuts(in, out []tensor.Shape) []Axis {
	return []Axis{
		{In: []int{None, None}, Out: []int{0}, Units: out[0][0], Indexed: true},
		{In: []int{len(in[0]) - 1, None}, Out: []int{1}, Units: out[0][1]},
	}
}

// heads gives the axis of an attention's heads, from that of each operand but the optional ones. With dropout there is none,
// since each draw depends on its head's number.
func (a Attention) heads(in []tensor.Shape, own, out []int) []Axis {
	if a.Dropout > 0 {
		return nil
	}
	return []Axis{{In: append(own, slices.Repeat([]int{None}, len(in)-len(own))...), Out: out, Units: in[1][2]}}
}

func (a Attention) Cuts(in, _ []tensor.Shape) []Axis { return a.heads(in, []int{2, 2, 2}, []int{2, 1}) }

func (a AttentionGrad) Cuts(in, _ []tensor.Shape) []Axis {
	return Attention(a).heads(in, []int{2, 2, 2, 2, 2, 1}, []int{2, 2, 2})
}
