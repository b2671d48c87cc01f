package resample

// BlendAt sets pixel i of dst to the bilinear blend of src at row ys[i] and column xs[i]. Its rows have width pixels.
// No coordinate is negative, and src reaches one pixel past each in both directions.
func BlendAt(dst, src []float32, width, channels int, ys, xs []float32) {
	down := width * channels
	for i, y := range ys {
		top, left := int(y), int(xs[i])
		ty, tx := y-float32(top), xs[i]-float32(left)
		at := top*down + left*channels
		for c := range channels {
			upper := lerp(src[at+c], src[at+c+channels], tx)
			lower := lerp(src[at+c+down], src[at+c+down+channels], tx)
			dst[i*channels+c] = lerp(upper, lower, ty)
		}
	}
}

// PickAt is BlendAt for the nearest pixel, of pixelSize bytes of any type.
func PickAt(dst, src []byte, width, pixelSize int, ys, xs []float32) {
	for i, y := range ys {
		CopyPixel(dst[i*pixelSize:], src[(int(y+0.5)*width+int(xs[i]+0.5))*pixelSize:], pixelSize)
	}
}

// lerp rounds as the vector code does: the conversion forbids a fused multiply-add.
func lerp(a, b, t float32) float32 { return a + float32((b-a)*t) }
