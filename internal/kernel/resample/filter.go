package resample

import (
	"math"
	"slices"

	"github.com/pipe/pipe/internal/kernel/isa"
)

// Filter weighs an input pixel by its distance from the place that is sampled.
type Filter struct {
	Radius float64 // the distance from which the weight is 0
	Weight func(distance float64) float64
	Signed bool // whether some weights are negative
}

// The filters of bilinear and bicubic resizing.
var (
	Triangle = Filter{Radius: 1, Weight: func(d float64) float64 { return max(1-d, 0) }}
	Cubic    = Filter{Radius: 2, Weight: keysCubic, Signed: true}
)

// keysCubic is Keys's cubic convolution kernel with a = −0.5, which TensorFlow and Pillow use.
func keysCubic(d float64) float64 {
	switch {
	case d < 1:
		return (1.5*d-2.5)*d*d + 1
	case d < 2:
		return ((2.5-0.5*d)*d-4)*d + 2
	}
	return 0
}

// Support is the run of input pixels that one pixel of a result is a weighted sum of. It is never empty.
type Support struct{ First, N int32 }

// End is the pixel after the last.
func (s Support) End() int { return int(s.First + s.N) }

// pixelLanes is how many elements the vector routines read and write at each pixel, whatever its channels.
const pixelLanes = 4

// vectorPixels counts the leading pixels of a row that the vector routines can make without passing either row's end.
// The supports count from the pixel origin.
func vectorPixels(level isa.Level, supports []Support, origin, inputs, channels int) int {
	if level == isa.Portable || channels > pixelLanes {
		return 0
	}
	n := len(supports)
	for n > 0 && ((n-1)*channels+pixelLanes > len(supports)*channels || (supports[n-1].End()-1-origin)*channels+pixelLanes > inputs) {
		n--
	}
	return n
}

// FilterRow makes one pixel of dst for each support, from a row src that starts at the first support's first pixel.
// The weights of successive supports lie stride apart. Neither end of a support may lie before that of the one before.
func FilterRow(level isa.Level, dst, src []float32, channels int, supports []Support, weights []float32, stride int) {
	origin, last := int(supports[0].First), len(supports)-1
	dst, weights = dst[:len(supports)*channels], weights[:last*stride+int(supports[last].N)]
	done := vectorPixels(level, supports, origin, len(src), channels)
	if done > 0 {
		filterFloats(dst, src, channels, origin, supports[:done], weights, stride)
	}
	for i := done; i <= last; i++ {
		under := src[(int(supports[i].First)-origin)*channels:]
		for c := range channels {
			var sum float32
			for j, weight := range weights[i*stride:][:supports[i].N] {
				sum += float32(under[j*channels+c] * weight)
			}
			dst[i*channels+c] = sum
		}
	}
}

// weightBits is the number of bits after the point in the weights of a [ByteAxis]. It is Pillow's.
const weightBits = 22

// ByteAxis resizes an 8-bit image along one axis, and gives the very bytes that Pillow gives. The filter widens by the
// factor by which the axis shrinks, its weights are fixed-point numbers, and each sum is rounded to a byte.
type ByteAxis struct {
	level    isa.Level
	supports []Support
	weights  []int32 // [supports, stride]
	stride   int
	exact    []float64 // one support's weights
}

// Plan prepares to make n pixels, from the pixel first on, of an axis whose length changes from one number to another.
func (a *ByteAxis) Plan(level isa.Level, filter Filter, from, to, first, n int) {
	scale := float64(from) / float64(to)
	widening := max(scale, 1)
	radius := filter.Radius * widening
	a.level, a.stride, a.supports = level, min(2*int(math.Ceil(radius))+1, from), a.supports[:0]
	a.weights = slices.Grow(a.weights[:0], n*a.stride)[:n*a.stride]
	for i := range n {
		centre := float64((float64(first+i) + 0.5) * scale)
		low, high := max(int(centre-radius+0.5), 0), min(int(centre+radius+0.5), from)
		a.supports, a.exact = append(a.supports, Support{int32(low), int32(high - low)}), a.exact[:0]
		var total float64
		for j := low; j < high; j++ {
			weight := filter.Weight(math.Abs((float64(j) - centre + 0.5) * (1 / widening)))
			a.exact, total = append(a.exact, weight), total+weight
		}
		for j, weight := range a.exact {
			a.weights[i*a.stride+j] = int32(math.Round(weight / total * (1 << weightBits)))
		}
	}
}

// Inputs gives the run of input pixels that the planned pixels depend on.
func (a *ByteAxis) Inputs() (first, n int) {
	first = int(a.supports[0].First)
	return first, a.supports[len(a.supports)-1].End() - first
}

// Along makes all the planned pixels of a row. src holds that row's Inputs.
func (a *ByteAxis) Along(dst, src []uint8, channels int) {
	origin := int(a.supports[0].First)
	dst = dst[:len(a.supports)*channels]
	done := vectorPixels(a.level, a.supports, origin, len(src), channels)
	if done > 0 {
		filterBytes(dst, src, channels, origin, a.supports[:done], a.weights, a.stride)
	}
	for i := done; i < len(a.supports); i++ {
		weighBytesGo(dst[i*channels:][:channels], src[(int(a.supports[i].First)-origin)*channels:], channels, a.of(i))
	}
}

// Across makes the planned row i. src holds the rows of Inputs, each as long as dst.
func (a *ByteAxis) Across(dst, src []uint8, i int) {
	n, weights := len(dst), a.of(i)
	src = src[int(a.supports[i].First-a.supports[0].First)*n:][:len(weights)*n]
	done := weighBytes(a.level, dst, src, n, weights)
	weighBytesGo(dst[done:], src[done:], n, weights)
}

func (a *ByteAxis) of(i int) []int32 { return a.weights[i*a.stride:][:a.supports[i].N] }

// weighBytesGo sets dst[i] to the sum of src[i + j·step]·weights[j], rounded to a byte.
func weighBytesGo(dst, src []uint8, step int, weights []int32) {
	for i := range dst {
		sum := int32(1 << (weightBits - 1))
		for j, weight := range weights {
			sum += int32(src[i+j*step]) * weight
		}
		dst[i] = uint8(min(max(sum>>weightBits, 0), math.MaxUint8))
	}
}
