// Package vec holds elementwise routines on float32 slices.
package vec

// ScaleAdd sets dst[i] = src[i]·scale + offset, rounding the product and then the sum.
// Here and below, the inputs are at least as long as dst, and dst may be one of them.
func ScaleAdd(dst, src []float32, scale, offset float32) {
	for i, v := range src[:len(dst)] {
		dst[i] = float32(v*scale) + offset
	}
}

// ScaleAddBytes is ScaleAdd of bytes.
func ScaleAddBytes(dst []float32, src []uint8, scale, offset float32) {
	for i, v := range src[:len(dst)] {
		dst[i] = float32(float32(v)*scale) + offset
	}
}

// MulAdd sets dst[i] = src[i]·scales[i] + offsets[i], rounding as ScaleAdd does.
func MulAdd(dst, src, scales, offsets []float32) {
	for i, v := range src[:len(dst)] {
		dst[i] = float32(v*scales[i]) + offsets[i]
	}
}

// Clip holds src to the range from low to high, and keeps NaN.
func Clip(dst, src []float32, low, high float32) {
	for i, v := range src[:len(dst)] {
		if v < low {
			v = low
		}
		if v > high {
			v = high
		}
		dst[i] = v
	}
}

// Lerp sets dst[i] = a[i] + (b[i] - a[i])·t, rounding each step.
func Lerp(dst, a, b []float32, t float32) {
	for i, v := range a[:len(dst)] {
		dst[i] = v + float32((b[i]-v)*t)
	}
}

// Fill sets every element to value.
func Fill(dst []float32, value float32) {
	for i := range dst {
		dst[i] = value
	}
}
