package tensor

import "math"

type (
	integer interface {
		uint8 | uint16 | uint32 | int8 | int16 | int32 | int64
	}
	number interface{ integer | float32 | float64 }
)

// Convert stores src's values in dst, which has as many elements, of any type.
// On the way to an integer type, values are cut towards zero and held to its range, and NaN becomes 0.
// Every value but zero is true.
func Convert(dst, src Tensor) {
	if dst.DType == src.DType {
		copy(dst.Data, src.Data)
		return
	}
	switch src.DType {
	case Bool, Uint8:
		store(dst.DType, dst.Data, src.Data)
	case Uint16:
		store(dst.DType, dst.Data, View[uint16](src.Data))
	case Uint32:
		store(dst.DType, dst.Data, View[uint32](src.Data))
	case Int8:
		store(dst.DType, dst.Data, View[int8](src.Data))
	case Int16:
		store(dst.DType, dst.Data, View[int16](src.Data))
	case Int32:
		store(dst.DType, dst.Data, View[int32](src.Data))
	case Int64:
		store(dst.DType, dst.Data, View[int64](src.Data))
	case Float32:
		store(dst.DType, dst.Data, View[float32](src.Data))
	case Float64:
		store(dst.DType, dst.Data, View[float64](src.Data))
	case Float16:
		storeHalves(dst, View[uint16](src.Data), FromFloat16)
	case BFloat16:
		storeHalves(dst, View[uint16](src.Data), FromBFloat16)
	}
}

// As returns a copy of t with another element type.
func (t Tensor) As(dtype DType) Tensor {
	converted := New(dtype, t.Shape...)
	Convert(converted, t)
	return converted
}

func storeHalves(dst Tensor, src []uint16, widen func(uint16) float32) {
	var block [256]float32
	for at := 0; at < len(src); at += len(block) {
		n := min(len(block), len(src)-at)
		for i, h := range src[at : at+n] {
			block[i] = widen(h)
		}
		store(dst.DType, dst.Data[at*dst.DType.Size():], block[:n])
	}
}

func store[S number](dtype DType, dst []byte, src []S) {
	switch dtype {
	case Bool:
		flags := View[bool](dst)
		for i, v := range src {
			flags[i] = v != 0
		}
	case Uint8:
		saturate(dst, src, 0, math.MaxUint8)
	case Uint16:
		saturate(View[uint16](dst), src, 0, math.MaxUint16)
	case Uint32:
		saturate(View[uint32](dst), src, 0, math.MaxUint32)
	case Int8:
		saturate(View[int8](dst), src, math.MinInt8, math.MaxInt8)
	case Int16:
		saturate(View[int16](dst), src, math.MinInt16, math.MaxInt16)
	case Int32:
		saturate(View[int32](dst), src, math.MinInt32, math.MaxInt32)
	case Int64:
		saturate(View[int64](dst), src, math.MinInt64, math.MaxInt64)
	case Float16:
		toHalf(View[uint16](dst), src, ToFloat16)
	case BFloat16:
		toHalf(View[uint16](dst), src, ToBFloat16)
	case Float32:
		cast(View[float32](dst), src)
	case Float64:
		cast(View[float64](dst), src)
	}
}

func cast[D, S number](dst []D, src []S) {
	dst = dst[:len(src)]
	for i, v := range src {
		dst[i] = D(v)
	}
}

func toHalf[S number](dst []uint16, src []S, round func(float32) uint16) {
	for i, v := range src {
		dst[i] = round(float32(v))
	}
}

// saturate exists because Go leaves the conversion of an out-of-range float to the processor.
func saturate[D integer, S number](dst []D, src []S, low, high D) {
	dst = dst[:len(src)]
	for i, v := range src {
		switch f := float64(v); {
		case f > float64(low) && f < float64(high):
			dst[i] = D(v)
		case f >= float64(high):
			dst[i] = high
		case f <= float64(low):
			dst[i] = low
		default:
			dst[i] = 0
		}
	}
}
