package npy

import (
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// ToNative rearranges the values that follow the header, in place, into little-endian bytes and row-major order.
func (h Header) ToNative(values []byte) {
	if h.BigEndian {
		SwapBytes(values, h.DType)
	}
	if h.Fortran {
		copy(values, FromFortran(values, h.Type))
	}
}

// SwapBytes turns big-endian values into little-endian ones, in place.
func SwapBytes(values []byte, dtype tensor.DType) {
	if size := dtype.Size(); size > 1 {
		for value := range slices.Chunk(values, size) {
			slices.Reverse(value)
		}
	}
}

// FromFortran returns a row-major copy of column-major values, whose first axis varies fastest.
func FromFortran(values []byte, t tensor.Type) []byte {
	size, out := t.DType.Size(), tensor.Alloc(len(values))
	strides, position := t.Shape.Strides(t.Shape), make([]int, len(t.Shape))
	at := 0
	for value := range slices.Chunk(values, size) {
		copy(out[at*size:], value)
		for axis, n := range t.Shape {
			at += strides[axis]
			if position[axis]++; position[axis] < n {
				break
			}
			position[axis], at = 0, at-n*strides[axis]
		}
	}
	return out
}
