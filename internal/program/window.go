package program

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// Window slides over the depth, height and width of a volume. At tap k of an axis, output position o meets input
// position o·Stride - Pad + k·Dilation, which may lie outside the volume at either end.
//
// Operands may also be images [N, H, W, C] or sequences [N, W, C]. On the axes that they lack, the window has a size,
// a stride and a dilation of 1, and no padding.
type Window struct{ Size, Stride, Dilation, Pad [3]int }

// The axes of a Window.
const (
	Depth = iota
	Height
	Width
)

// NewWindow gives the window over as many axes as each list has numbers.
func NewWindow(size, stride, dilation, pad []int) Window {
	ones := [3]int{1, 1, 1}
	w, first := Window{Size: ones, Stride: ones, Dilation: ones}, 3-len(size)
	copy(w.Size[first:], size)
	copy(w.Stride[first:], stride)
	copy(w.Dilation[first:], dilation)
	copy(w.Pad[first:], pad)
	return w
}

// CubicWindow gives the window that is the same along each of so many axes.
func CubicWindow(axes, size, stride, dilation, pad int) Window {
	each := func(n int) []int { return slices.Repeat([]int{n}, axes) }
	return NewWindow(each(size), each(stride), each(dilation), each(pad))
}

// Taps is the number of places in the window.
func (w Window) Taps() int { return w.Size[Depth] * w.Size[Height] * w.Size[Width] }

// Volume gives the shape of a window's operand as [N, D, H, W, C].
func Volume(s tensor.Shape) tensor.Shape {
	return slices.Concat(s[:1], slices.Repeat(tensor.Shape{1}, 5-len(s)), s[1:])
}

// check makes sure that the window can slide over x to give y.
func (w Window) check(x, y tensor.Shape) error {
	if len(x) < 3 || len(x) > 5 || len(y) != len(x) || x[0] != y[0] {
		return fmt.Errorf("no window takes %v to %v", x, y)
	}
	for axis := range w.Size {
		steps := []int{w.Size[axis], w.Stride[axis], w.Dilation[axis]}
		if absent := axis < 5-len(x); slices.Min(steps) < 1 || absent && (slices.Max(steps) > 1 || w.Pad[axis] != 0) {
			return fmt.Errorf("the window %+v does not suit %v", w, x)
		}
	}
	return nil
}
