package sample

import (
	"math"

	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/tensor"
)

// Convert stores the elements in src, of type from, in dst as type to.
func Convert(dst []byte, to tensor.DType, src []byte, from tensor.DType) {
	if from == tensor.Uint8 && to == tensor.Float32 {
		vec.ScaleAddBytes(tensor.View[float32](dst), src, 1, 0)
		return
	}
	tensor.Convert(tensor.Tensor{Type: tensor.Type{DType: to}, Data: dst}, tensor.Tensor{Type: tensor.Type{DType: from}, Data: src})
}

// Fill sets every element of dst to value.
func Fill(dst []byte, dtype tensor.DType, value float64) {
	switch {
	case len(dst) == 0:
	case dtype == tensor.Float32:
		vec.Fill(tensor.View[float32](dst), float32(value))
	default:
		const cached = 4096 // Copies come from a stretch short enough to stay in the nearest cache.
		done := dtype.Size()
		Convert(dst[:done], dtype, tensor.Bytes([]float64{value}), tensor.Float64)
		for done < len(dst) {
			done += copy(dst[done:], dst[:min(done, cached)])
		}
	}
}

// Holds reports whether dtype can store value: exactly if it is an integer type, else up to rounding.
func Holds(dtype tensor.DType, value float64) bool {
	stored := tensor.Of([]float64{value}).As(dtype).As(tensor.Float64)
	back := tensor.View[float64](stored.Data)[0]
	if dtype.IsFloat() {
		return math.IsInf(back, 0) == math.IsInf(value, 0)
	}
	return back == value
}
