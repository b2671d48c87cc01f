package raster

import (
	"iter"
	"math"

	"github.com/pipe/pipe/internal/tensor"
)

// nearlyMaxFloat32 is the greatest float32 as it is often written, with too few digits.
const nearlyMaxFloat32 = 3.4028e38

// Gaps yields the flat index of each value of t that stands for no data: those that equal the marker, and any NaN.
func Gaps(t tensor.Tensor, marker float64) iter.Seq[int] {
	return func(yield func(int) bool) {
		extreme := t.DType == tensor.Float32 && math.Abs(marker) >= nearlyMaxFloat32
		if t.DType == tensor.Float32 {
			marker = float64(float32(marker))
		}
		var block [256]float64
		size := t.DType.Size()
		for first, count := 0, len(t.Data)/size; first < count; first += len(block) {
			values := block[:min(len(block), count-first)]
			tensor.Convert(elements(tensor.Float64, tensor.Bytes(values)), elements(t.DType, t.Data[first*size:][:len(values)*size]))
			for i, v := range values {
				gap := v == marker || math.IsNaN(v) || extreme && math.Abs(v) >= nearlyMaxFloat32 && (v < 0) == (marker < 0)
				if gap && !yield(first+i) {
					return
				}
			}
		}
	}
}

// FillGaps sets each of t's Gaps to value.
func FillGaps(t tensor.Tensor, marker, value float64) {
	from, to := [1]float64{value}, [1]int64{}
	fill := tensor.Bytes(to[:])[:t.DType.Size()]
	tensor.Convert(elements(t.DType, fill), elements(tensor.Float64, tensor.Bytes(from[:])))
	for i := range Gaps(t, marker) {
		copy(t.Data[i*len(fill):], fill)
	}
}

func elements(dtype tensor.DType, data []byte) tensor.Tensor {
	return tensor.Tensor{Type: tensor.Type{DType: dtype}, Data: data}
}
