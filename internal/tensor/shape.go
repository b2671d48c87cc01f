package tensor

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Unknown stands for an axis whose length differs between samples, such as the height of a photo.
const Unknown = -1

// MaxBytes is the size of the largest tensor, 1 TiB. It keeps every product of a checked shape inside an int.
const MaxBytes = 1 << 40

// Shape holds the length of each axis. A scalar has none. Shapes are shared, so they are never changed in place.
type Shape []int

// Size is the number of elements. The shape must be Known.
func (s Shape) Size() int {
	size := 1
	for _, n := range s {
		size *= n
	}
	return size
}

// Known reports whether every axis has a fixed length.
func (s Shape) Known() bool { return !slices.Contains(s, Unknown) }

// Equal reports whether both shapes have the same axes.
func (s Shape) Equal(t Shape) bool { return slices.Equal(s, t) }

// Last is the length of the last axis, or 1 for a scalar.
func (s Shape) Last() int {
	if len(s) == 0 {
		return 1
	}
	return s[len(s)-1]
}

// With returns a copy of s in which one axis has length n. A negative axis counts from the end.
func (s Shape) With(axis, n int) Shape {
	if axis < 0 {
		axis += len(s)
	}
	t := slices.Clone(s)
	t[axis] = n
	return t
}

// Strides gives, for each axis of full, how many elements apart neighbours lie in a dense tensor of shape s
// that is broadcast to full. A broadcast axis has stride 0.
func (s Shape) Strides(full Shape) []int {
	strides := make([]int, len(full))
	step := 1
	for i := 1; i <= len(s); i++ {
		if n := s[len(s)-i]; n != 1 {
			strides[len(full)-i] = step
			step *= n
		}
	}
	return strides
}

func (s Shape) String() string {
	parts := make([]string, len(s))
	for i, n := range s {
		if parts[i] = strconv.Itoa(n); n == Unknown {
			parts[i] = "?"
		}
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

// Broadcast gives the shape that NumPy's rules stretch all of shapes to.
func Broadcast(shapes ...Shape) (Shape, error) {
	var full Shape
	for _, s := range shapes {
		long, short := full, s
		if len(short) > len(long) {
			long, short = short, long
		}
		joined := slices.Clone(long)
		for i, n := range short {
			switch at := &joined[len(long)-len(short)+i]; {
			case *at == 1:
				*at = n
			case n != 1 && n != *at:
				return nil, fmt.Errorf("shapes %v and %v do not broadcast: counted from the last, axes must be equal or 1", full, s)
			}
		}
		full = joined
	}
	return full, nil
}

// LooksChannelsFirst reports whether s is more likely [channels, height, width], as in PyTorch, than an image that is
// at most four pixels high and has many channels.
func (s Shape) LooksChannelsFirst() bool {
	if len(s) != 3 || !s.Known() {
		return false
	}
	short, long := min(s[1], s[2]), max(s[1], s[2])
	return s[0] <= 4 && short >= max(6, 2*s[0]) && long <= 4*short
}
