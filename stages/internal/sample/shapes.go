package sample

import (
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// Fits reports whether a value of type t may be that of a field, whose type may have unknown axes.
func Fits(t, field tensor.Type) bool {
	return t.DType == field.DType && slices.EqualFunc(t.Shape, field.Shape, func(n, want int) bool { return n == want || want == tensor.Unknown })
}

// mostSizes bounds the memory of a BySize, since photos may all differ in size.
const mostSizes = 4096

// BySize remembers something for each size of a field that varies, so that a size that comes again costs no allocation.
// Two shapes may have one size, so the caller checks what it gets. The zero value is ready.
type BySize[T any] struct{ values map[int]T }

// Get gives what was last put for a size, or the zero value.
func (b *BySize[T]) Get(size int) T { return b.values[size] }

// Put remembers a value.
func (b *BySize[T]) Put(size int, value T) {
	if b.values == nil || len(b.values) == mostSizes {
		b.values = map[int]T{}
	}
	b.values[size] = value
}

// Shapes hands out the shapes of a field that varies. The zero value is ready.
type Shapes struct{ kept BySize[tensor.Shape] }

// Keep returns a shape equal to the given one, which will never change, as Buffer.Make needs.
func (s *Shapes) Keep(shape tensor.Shape) tensor.Shape {
	kept := s.kept.Get(shape.Size())
	if kept == nil || !kept.Equal(shape) {
		kept = append(tensor.Shape{}, shape...)
		s.kept.Put(shape.Size(), kept)
	}
	return kept
}
