package tensor

import "math"

// ToFloat16 rounds f to the nearest IEEE half, ties to even, and gives its bits.
func ToFloat16(f float32) uint16 {
	bits := math.Float32bits(f)
	sign, abs := uint16(bits>>16)&0x8000, bits&0x7fffffff
	switch {
	case abs > 0x7f800000:
		return sign | 0x7e00
	case abs >= 0x47800000: // 65536
		return sign | 0x7c00
	case abs < 0x38800000: // Below 2⁻¹⁴, adding 0.5 rounds to a multiple of 2⁻²⁴ and leaves it in the low bits.
		return sign | uint16(math.Float32bits(math.Float32frombits(abs)+0.5)-0x3f000000)
	}
	return sign | uint16((abs-(127-15)<<23+0xfff+abs>>13&1)>>13)
}

// FromFloat16 gives the value of an IEEE half.
func FromFloat16(h uint16) float32 {
	sign, abs := uint32(h&0x8000)<<16, uint32(h&0x7fff)
	switch {
	case abs >= 0x7c00:
		return math.Float32frombits(sign | 0x7f800000 | abs<<13)
	case abs < 0x400:
		return math.Float32frombits(sign | math.Float32bits(float32(abs)*0x1p-24))
	}
	return math.Float32frombits(sign | (abs<<13 + (127-15)<<23))
}

// ToBFloat16 rounds f to the nearest bfloat16, ties to even, and gives its bits.
func ToBFloat16(f float32) uint16 {
	bits := math.Float32bits(f)
	if bits&0x7fffffff > 0x7f800000 {
		return uint16(bits>>16) | 0x40
	}
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

// FromBFloat16 gives the value of a bfloat16.
func FromBFloat16(h uint16) float32 { return math.Float32frombits(uint32(h) << 16) }
