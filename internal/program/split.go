package program

import (
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// Split divides a buffer among devices. It sees the buffer as Rows rows, of which device i has the elements from Bounds[i] to
// Bounds[i+1]. That holds under any reshape. The zero Split leaves the buffer whole.
type Split struct {
	Rows   int
	Bounds []int
}

// EvenBounds cuts a length into parts that differ by at most 1, the longer ones first.
func EvenBounds(length, parts int) []int {
	bounds := make([]int, parts+1)
	for i := range bounds {
		bounds[i] = i*(length/parts) + min(i, length%parts)
	}
	return bounds
}

// SplitAlong cuts an axis of a shape at some bounds. They may count in any unit, so long as the last is the whole axis.
func SplitAlong(shape tensor.Shape, axis int, bounds []int) Split {
	s := Split{Rows: shape[:axis].Size()}
	for _, bound := range bounds {
		s.Bounds = append(s.Bounds, bound*(shape[axis:].Size()/bounds[len(bounds)-1]))
	}
	return s
}

// IsWhole reports whether every device has all of the buffer.
func (s Split) IsWhole() bool { return s.Bounds == nil }

// Equal reports whether each device has the same elements under both.
func (s Split) Equal(other Split) bool {
	return s.Rows == other.Rows && slices.Equal(s.Bounds, other.Bounds)
}

// Len is the number of elements that a device has of a buffer that is not whole.
func (s Split) Len(device int) int { return s.Rows * (s.Bounds[device+1] - s.Bounds[device]) }

// Along gives the bounds as a cut of one axis of a shape, which has so many units. It gives nil if they are no such cut.
func (s Split) Along(shape tensor.Shape, axis, units int) (bounds []int) {
	if s.IsWhole() || shape[:axis].Size() != s.Rows {
		return nil
	}
	unit := shape[axis:].Size() / units
	for _, bound := range s.Bounds {
		if bound%unit != 0 {
			return nil
		}
		bounds = append(bounds, bound/unit)
	}
	return bounds
}

// Axis gives the axis of a shape that is cut, or None.
func (s Split) Axis(shape tensor.Shape) int {
	for axis, length := range shape {
		if s.Along(shape, axis, length) != nil {
			return axis
		}
	}
	return None
}

// Runs calls visit with each stretch of a device's part: its bytes in a whole Float32 buffer, and in that part.
func (s Split) Runs(device int, whole, part []byte, visit func(inWhole, inPart []byte)) {
	size := tensor.Float32.Size()
	row, from, length := size*s.Bounds[len(s.Bounds)-1], size*s.Bounds[device], size*s.Len(device)/s.Rows
	for i := range s.Rows {
		visit(whole[i*row+from:][:length], part[i*length:][:length])
	}
}
