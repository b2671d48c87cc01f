package sample

import (
	"math"

	"github.com/pipe/pipe/internal/kernel/feed"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/tensor"
)

// Large is the size from which a field is written with non-temporal stores, which bypass the processor's caches.
// A batch of such fields would not fit in them anyway.
const Large = 512 << 10

var kernels = vec.For(isa.Best())

// Convert stores the elements in src, of type from, at the start of dst as type to, as tensor.Convert does.
func Convert(dst []byte, to tensor.DType, src []byte, from tensor.DType) {
	switch {
	case to == from:
		copy(dst, src)
	case to == tensor.Float32:
		kernels.ToFloat32(tensor.View[float32](dst)[:len(src)/from.Size()], src, from)
	case from == tensor.Float32:
		kernels.FromFloat32(dst, tensor.View[float32](src), to)
	default:
		tensor.Convert(tensor.Tensor{Type: tensor.Type{DType: to}, Data: dst}, tensor.Tensor{Type: tensor.Type{DType: from}, Data: src})
	}
}

// Fill sets every element of dst to value.
func Fill(dst []byte, dtype tensor.DType, value float64) {
	level := isa.Portable
	switch {
	case len(dst) >= Large:
		level = isa.Best()
	case math.Float64bits(value) == 0 || len(dst) == 0:
		clear(dst)
		return
	}
	first := tensor.Tensor{Type: tensor.Type{DType: dtype}, Data: dst[:dtype.Size()]}
	tensor.Convert(first, tensor.Of([]float64{value}))
	feed.Fill(level, dst, dtype.Size())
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
