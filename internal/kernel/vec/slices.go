package vec

// The functions of this file run at the best level, and give the same bits at every level and on every processor:
// each step is rounded. Their inputs are at least as long as dst, and dst may be one of them.

// Fill sets every element to value.
func Fill(dst []float32, value float32) { best.Fill(dst, value) }

// Fill sets every element to value.
func (k *Kernels) Fill(dst []float32, value float32) { k.fill(dst, value) }

// ScaleAdd sets dst[i] = src[i]·scale + offset.
func ScaleAdd(dst, src []float32, scale, offset float32) {
	best.scaleAdd(dst, first(src, len(dst)), scale, offset)
}

// ScaleAddBytes is ScaleAdd of bytes.
func ScaleAddBytes(dst []float32, src []uint8, scale, offset float32) {
	whole := len(dst) - len(dst)%group
	best.scaleAddBytes(dst[:whole], first(src, len(dst)), scale, offset)
	scaleAddGo(dst[whole:], src[whole:], scale, offset)
}

// MulAdd sets dst[i] = src[i]·scales[i] + offsets[i].
func MulAdd(dst, src, scales, offsets []float32) {
	best.mulAdd(dst, first(src, len(dst)), first(scales, len(dst)), first(offsets, len(dst)))
}

// Clip clamps src to the range from low to high, and keeps NaN.
func Clip(dst, src []float32, low, high float32) { best.clip(dst, first(src, len(dst)), low, high) }

// Lerp sets dst[i] = a[i] + (b[i] - a[i])·t.
func Lerp(dst, a, b []float32, t float32) { best.lerp(dst, first(a, len(dst)), first(b, len(dst)), t) }

func fillGo(dst []float32, value float32) {
	for i := range dst {
		dst[i] = value
	}
}

// Converting a product to float32 keeps the compiler from fusing it with the sum.

func scaleAddGo[T uint8 | float32](dst []float32, src []T, scale, offset float32) {
	for i, v := range src[:len(dst)] {
		dst[i] = float32(float32(v)*scale) + offset
	}
}

func mulAddGo(dst, src, scales, offsets []float32) {
	for i, v := range src[:len(dst)] {
		dst[i] = float32(v*scales[i]) + offsets[i]
	}
}

func clipGo(dst, src []float32, low, high float32) {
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

func lerpGo(dst, a, b []float32, t float32) {
	for i, v := range a[:len(dst)] {
		dst[i] = v + float32((b[i]-v)*t)
	}
}
