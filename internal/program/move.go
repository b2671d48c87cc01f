package program

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// Slice gives out[i] = in[i+Start] on each axis, and zero where that lies outside: so it also pads.
type Slice struct{ Start []int }

func (Slice) String() string                  { return "slice" }
func (Slice) Precision() Precision            { return Move }
func (Slice) FLOPs(in, out []tensor.Type) int { return perElement(in, out) }

func (s Slice) Results(in []tensor.Type, asked tensor.Type) ([]tensor.Type, error) {
	if err := expect(in, tensor.Float32); err != nil {
		return nil, err
	}
	if len(in[0].Shape) != len(s.Start) || len(asked.Shape) != len(s.Start) {
		return nil, fmt.Errorf("%v, %v and the start %v differ in their number of axes", in[0].Shape, asked.Shape, s.Start)
	}
	return floats(asked.Shape), nil
}

// Concat joins its inputs along Axis.
type Concat struct{ Axis int }

func (Concat) String() string                  { return "concat" }
func (Concat) Precision() Precision            { return Move }
func (Concat) FLOPs(in, out []tensor.Type) int { return perElement(in, out) }

func (c Concat) Results(in []tensor.Type, _ tensor.Type) ([]tensor.Type, error) {
	if len(in) == 0 || c.Axis < 0 || c.Axis >= len(in[0].Shape) {
		return nil, fmt.Errorf("no input has an axis %d", c.Axis)
	}
	first, length := in[0].Shape, 0
	for _, t := range in {
		if len(t.Shape) != len(first) || !t.Shape.With(c.Axis, 1).Equal(first.With(c.Axis, 1)) {
			return nil, fmt.Errorf("%v and %v differ beyond axis %d", first, t.Shape, c.Axis)
		}
		length += t.Shape[c.Axis]
	}
	return floats(first.With(c.Axis, length)), expect(in, slices.Repeat([]tensor.DType{tensor.Float32}, len(in))...)
}

// Permute reorders axes: axis i of its result is axis Axes[i] of its input.
type Permute struct{ Axes []int }

// Transpose is the Permute that swaps the last two of so many axes.
func Transpose(rank int) Permute {
	axes := make([]int, rank)
	for i := range axes {
		axes[i] = i
	}
	axes[rank-2], axes[rank-1] = rank-1, rank-2
	return Permute{axes}
}

func (Permute) String() string                  { return "permute" }
func (Permute) Precision() Precision            { return Move }
func (Permute) FLOPs(in, out []tensor.Type) int { return perElement(in, out) }

func (p Permute) Results(in []tensor.Type, _ tensor.Type) ([]tensor.Type, error) {
	if err := expect(in, tensor.Float32); err != nil {
		return nil, err
	}
	x := in[0].Shape
	for axis := range max(len(x), len(p.Axes)) {
		if len(p.Axes) != len(x) || !slices.Contains(p.Axes, axis) {
			return nil, fmt.Errorf("%v is not an order of the axes of %v", p.Axes, x)
		}
	}
	return floats(p.Of(x)), nil
}

// Of is the shape of the result.
func (p Permute) Of(x tensor.Shape) tensor.Shape {
	y := make(tensor.Shape, len(p.Axes))
	for i, axis := range p.Axes {
		y[i] = x[axis]
	}
	return y
}

// Inverse is the Permute that undoes p.
func (p Permute) Inverse() Permute {
	axes := make([]int, len(p.Axes))
	for i, axis := range p.Axes {
		axes[axis] = i
	}
	return Permute{axes}
}

// Simplify gives the same movement of elements with the fewest axes, and the shape under which it sees x. It leaves out
// axes of length 1, and joins those that stay neighbours.
func (p Permute) Simplify(x tensor.Shape) (Permute, tensor.Shape) {
	order := slices.DeleteFunc(slices.Clone(p.Axes), func(axis int) bool { return x[axis] == 1 })
	var shape tensor.Shape
	var firsts []int // the first of x's axes in each of shape's
	previous := -1
	for _, axis := range slices.Sorted(slices.Values(order)) {
		if at := slices.Index(order, axis); at > 0 && order[at-1] == previous {
			shape[len(shape)-1] *= x[axis]
		} else {
			shape, firsts = append(shape, x[axis]), append(firsts, axis)
		}
		previous = axis
	}
	var simple Permute
	for _, axis := range order {
		if joined := slices.Index(firsts, axis); joined >= 0 {
			simple.Axes = append(simple.Axes, joined)
		}
	}
	return simple, shape
}
