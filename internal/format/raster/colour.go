package raster

import (
	"math"

	"github.com/pipe/pipe/internal/tensor"
)

// White is the value of full brightness, and of an opaque alpha.
func White(dtype tensor.DType) float64 {
	switch bits := 8 * dtype.Size(); {
	case dtype.IsFloat():
		return 1
	case dtype >= tensor.Int8:
		return math.Ldexp(1, bits-1) - 1
	default:
		return math.Ldexp(1, bits) - 1
	}
}

// MapPixels computes each pixel of dst from the same pixel of src. Integers are rounded, and clamped to their range.
// The two may be one tensor.
func MapPixels(dst, src tensor.Tensor, compute func(out, in []float64)) {
	from, to := src.Shape[2], dst.Shape[2]
	block := max(1024/from, 1) // pixels
	in, out := make([]float64, block*from), make([]float64, block*to)
	part := func(t tensor.Tensor, first, n int) tensor.Tensor {
		pixel := t.Shape[2] * t.DType.Size()
		return tensor.Tensor{Type: t.Type, Data: t.Data[first*pixel:][:n*pixel]}
	}
	for first, pixels := 0, src.Shape[0]*src.Shape[1]; first < pixels; first += block {
		n := min(block, pixels-first)
		tensor.Convert(tensor.Of(in[:n*from]), part(src, first, n))
		for i := range n {
			compute(out[i*to:][:to], in[i*from:][:from])
		}
		if !dst.DType.IsFloat() {
			for i, v := range out {
				out[i] = math.RoundToEven(v)
			}
		}
		tensor.Convert(part(dst, first, n), tensor.Of(out[:n*to]))
	}
}

// FromCMYK turns four inks into RGB, without a colour profile. Further channels are kept.
func FromCMYK(dst, src tensor.Tensor) {
	white := White(src.DType)
	MapPixels(dst, src, func(out, in []float64) {
		for c := range 3 {
			out[c] = (white - in[c]) * (white - in[3]) / white
		}
		copy(out[3:], in[4:])
	})
}

// ConvertChannels converts among grey, grey and alpha, RGB and RGBA, which are 1 to 4 channels of one element type.
// Grey is the luma of ITU-R BT.601. Alpha is dropped without blending, or added as opaque.
func ConvertChannels(dst, src tensor.Tensor) {
	from, to := src.Shape[2], dst.Shape[2]
	if from >= 3 && to < 3 || from%2 == 1 && to%2 == 0 {
		white := White(src.DType)
		MapPixels(dst, src, func(out, in []float64) { convertPixel(out, in, white) })
		return
	}
	picks := []int{0, 1, 2, from - 1}[:to]
	if from < 3 {
		clear(picks[:colours(to)])
	}
	pick(dst, src.Data, from, picks, false)
}

// colours is the number of channels that are not alpha.
func colours(channels int) int { return (channels - 1) | 1 }

func convertPixel(out, in []float64, white float64) {
	switch from, to := colours(len(in)), colours(len(out)); {
	case from > to:
		out[0] = float64(0.299*in[0]) + float64(0.587*in[1]) + float64(0.114*in[2]) // Unfused, for the same bits everywhere.
	case from < to:
		out[0], out[1], out[2] = in[0], in[0], in[0]
	default:
		copy(out, in[:to])
	}
	if len(out)%2 == 0 {
		out[len(out)-1] = white
		if len(in)%2 == 0 {
			out[len(out)-1] = in[len(in)-1]
		}
	}
}

// pick fills dst with the chosen channels of each pixel of src, which has the same element type.
func pick(dst tensor.Tensor, src []byte, channels int, picks []int, bigEndian bool) {
	size := dst.DType.Size()
	in, out := channels*size, len(picks)*size
	for c, picked := range picks {
		for b := range size {
			from := picked*size + b
			if bigEndian {
				from = picked*size + size - 1 - b
			}
			for to := c*size + b; to < len(dst.Data); from, to = from+in, to+out {
				dst.Data[to] = src[from]
			}
		}
	}
}

// LookUp writes the colour of each index of src to dst, as RGBA bytes. An index beyond the palette is black.
func LookUp(dst, src tensor.Tensor, palette []byte) {
	if src.DType == tensor.Uint8 {
		lookUp(dst.Data, src.Data, palette)
	} else {
		lookUp(dst.Data, tensor.View[uint16](src.Data), palette)
	}
}

func lookUp[T uint8 | uint16](dst []byte, indices []T, palette []byte) {
	for i, index := range indices {
		colour := [4]byte{3: math.MaxUint8}
		if at := 4 * int(index); at < len(palette) {
			colour = [4]byte(palette[at:])
		}
		*(*[4]byte)(dst[4*i:]) = colour
	}
}
