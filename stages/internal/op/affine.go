package op

import (
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// affine computes x·scale + offset in float32, with one scale and offset, or one for each channel.
// Where its result is an integer type, it is rounded and clamped to that type's range.
type affine struct {
	pointwise
	channels        int
	scales, offsets []float32 // with several channels, tiled so that a run can start at any channel
	result          floatResult
}

func (a *affine) bind(b binding) error {
	a.result.dtype = b.out.DType
	return a.pointwise.bind(b)
}

// set stores the scale and the offset that factors gives for each channel.
func (a *affine) set(channels int, factors func(channel int) (scale, offset float64)) {
	a.channels, a.scales, a.offsets = channels, a.scales[:0], a.offsets[:0]
	for c := range channels {
		scale, offset := factors(c)
		a.scales, a.offsets = append(a.scales, float32(scale)), append(a.offsets, float32(offset))
	}
	for channels > 1 && len(a.scales) < channels+runLength/2 {
		a.scales, a.offsets = append(a.scales, a.scales...), append(a.offsets, a.offsets...)
	}
}

func (a *affine) read(dst []byte, from int) []byte {
	values := a.result.floats(dst)
	a.compute(values, from)
	return a.result.store(dst, values)
}

func (a *affine) compute(dst []float32, from int) {
	src := dst
	switch {
	case a.in.DType == tensor.Uint8 && a.channels == 1:
		vec.ScaleAddBytes(dst, a.in.span(from, len(dst)), a.scales[0], a.offsets[0])
		return
	case a.in.DType == tensor.Float32:
		src = tensor.View[float32](a.in.read(tensor.Bytes(dst), from))
	default:
		sample.Convert(tensor.Bytes(dst), tensor.Float32, a.in.span(from, len(dst)), a.in.DType)
	}
	if a.channels == 1 {
		vec.ScaleAdd(dst, src, a.scales[0], a.offsets[0])
		return
	}
	phase, period := from%a.channels, len(a.scales)-a.channels
	for at := 0; at < len(dst); at += period {
		end := min(at+period, len(dst))
		vec.MulAdd(dst[at:end], src[at:end], a.scales[phase:], a.offsets[phase:])
	}
}

// floatResult lets a node compute in float32, whether its result is float32 or an unsigned integer type.
type floatResult struct {
	dtype   tensor.DType
	scratch sample.Scratch
}

// floats gives the memory in which to compute the elements of dst.
func (r *floatResult) floats(dst []byte) []float32 {
	if r.dtype == tensor.Float32 {
		return tensor.View[float32](dst)
	}
	return r.scratch.Floats(len(dst) / r.dtype.Size())
}

// store puts the values that were computed there into dst, and returns it. It rounds and clamps them for an integer type.
func (r *floatResult) store(dst []byte, values []float32) []byte {
	if r.dtype != tensor.Float32 {
		vec.ScaleAdd(values, values, 1, 0.5)
		sample.Convert(dst, r.dtype, tensor.Bytes(values), tensor.Float32)
	}
	return dst
}

// asFloats is the output of an op that gives float32 in its input's shape.
func asFloats(t tensor.Type) tensor.Type { return tensor.Type{DType: tensor.Float32, Shape: t.Shape} }
