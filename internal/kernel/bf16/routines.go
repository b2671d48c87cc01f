package bf16

import (
	"math"

	"github.com/pipe/pipe/internal/tensor"
)

// A tile of sums stays in registers: tileRows rows of up to panelWidth columns, in vectors of so many lanes.
const tileRows, panelWidth, lanes = 6, 64, 16

// Routines are the inner loops of a product. Every count that they take is at least 1, and the assembly checks no bounds.
type Routines struct {
	name                 string
	multiply             [panelWidth / lanes]multiplyFunc // for one vector of columns, for two, and so on
	copyRows, interleave func(dst, src []uint16, rows, width, dstStride, srcStride int)
}

type multiplyFunc func(sums []float32, a, b []uint16, tiles, pairs, sumStride, rowStep, pairStep int)

// Portable gives routines in plain Go. They are slow, and give the same results as the Native ones on any processor.
func Portable() *Routines {
	r := &Routines{name: "portable", copyRows: copyRowsGo, interleave: interleaveGo}
	for i := range r.multiply {
		r.multiply[i] = multiplyGo((i + 1) * lanes)
	}
	return r
}

// multiplyGo adds a·b to tiles·tileRows rows of sums. The terms of a sum come in pairs of adjacent elements: pair p of
// row i is at a[i·rowStep + p·pairStep], and b is a panel [pairs, panelWidth, 2].
func multiplyGo(cols int) multiplyFunc {
	return func(sums []float32, a, b []uint16, tiles, pairs, sumStride, rowStep, pairStep int) {
		for i := range tiles * tileRows {
			for j := range cols {
				var sum float32
				for p := range pairs {
					x, y := a[i*rowStep+p*pairStep:], b[2*(p*panelWidth+j):]
					sum = mulAdd(x[0], y[0], mulAdd(x[1], y[1], sum)) // VDPBF16PS takes the upper element first.
				}
				sums[i*sumStride+j] += sum
			}
		}
	}
}

// mulAdd is x·y + sum as VDPBF16PS defines it: rounded once, to the nearest, with subnormal factors and results
// taken as zero. Which NaN it gives is left open.
func mulAdd(x, y uint16, sum float32) float32 {
	// The product is exact, and a float64 has enough bits that rounding the sum twice is the same as rounding it once.
	result := flush(float64(tensor.FromBFloat16(x)))*flush(float64(tensor.FromBFloat16(y))) + float64(sum)
	return float32(flush(result))
}

// flush zeroes what would be less than the least normal float32 when rounded to 24 bits.
func flush(x float64) float64 {
	if math.Abs(x) < 0x1p-126*(1-0x1p-25) {
		return math.Copysign(0, x)
	}
	return x
}

func copyRowsGo(dst, src []uint16, rows, width, dstStride, srcStride int) {
	for row := range rows {
		copy(dst[row*dstStride:][:width], src[row*srcStride:][:width])
	}
}

// interleaveGo fills each row of dst with the elements of two rows of src in turn. The width of src is a multiple of lanes.
func interleaveGo(dst, src []uint16, rows, width, dstStride, srcStride int) {
	for row := range rows {
		pairs, even, odd := dst[row*dstStride:], src[2*row*srcStride:], src[(2*row+1)*srcStride:]
		for i := range width {
			pairs[2*i], pairs[2*i+1] = even[i], odd[i]
		}
	}
}
