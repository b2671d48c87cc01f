package op

import (
	"math"

	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// filterKernel is a resampling filter, as a function of the distance in pixels.
type filterKernel struct {
	radius float64
	weight func(distance float64) float64
	signed bool // whether some weights are negative
}

var (
	triangle = filterKernel{radius: 1, weight: func(d float64) float64 { return max(1-d, 0) }}
	cubic    = filterKernel{radius: 2, weight: keysCubic, signed: true}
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

// axisFilters holds a filter for each output pixel along one axis. Taps beyond the border are dropped.
type axisFilters struct {
	kernel    filterKernel
	antialias bool // whether the filters widen with the factor by which the axis shrinks

	from, to int
	supports []interval // the input pixels under each filter
	weights  []float32  // [to, stride]; the weights of each filter sum to 1
	stride   int
}

func (t *axisFilters) plan(from, to int) {
	if from == t.from && to == t.to {
		return
	}
	widening := 1.0
	if t.antialias {
		widening = max(float64(from)/float64(to), 1)
	}
	radius := t.kernel.radius * widening
	t.from, t.to, t.supports, t.stride = from, to, t.supports[:0], 2*int(math.Ceil(radius))+1
	t.weights = sample.Zeroed(t.weights, to*t.stride)
	for i := range to {
		centre := t.centre(i)
		first, last := max(int(math.Ceil(centre-radius)), 0), min(int(math.Floor(centre+radius)), from-1)
		t.supports = append(t.supports, interval{first, min(last-first+1, t.stride)})
		var sum float32
		weights := t.of(i)
		for j := range weights {
			weights[j] = float32(t.kernel.weight(math.Abs(float64(first+j)-centre) / widening))
			sum += weights[j]
		}
		vec.ScaleAdd(weights, weights, 1/sum, 0)
	}
}

// centre gives the position of output pixel i in the input.
func (t *axisFilters) centre(i int) float64 {
	if t.antialias {
		return (float64(i)+0.5)*(float64(t.from)/float64(t.to)) - 0.5
	}
	// TensorFlow looks its weights up in a table, which has this many entries for each pixel.
	const steps = 1024
	return math.RoundToEven(newAxis(interval{0, t.from}, t.to).centre(i)*steps) / steps
}

func (t *axisFilters) of(i int) []float32 { return t.weights[i*t.stride:][:t.supports[i].n] }

// filterNode resizes with filters of any width. It sums down the columns first, where vectors help, and then along one row.
type filterNode struct {
	rowwise
	ys, xs        axisFilters
	sums, factors sample.Scratch
}

func newFilterNode(kernel filterKernel, antialias bool) node {
	filters := axisFilters{kernel: kernel, antialias: antialias}
	return &filterNode{ys: filters, xs: filters}
}

func (f *filterNode) bind(b binding) error {
	f.start(b, f)
	f.in.materialize() // Each of its rows is read several times.
	f.ys.plan(f.from.height, f.to.height)
	f.xs.plan(f.from.width, f.to.width)
	return nil
}

func (f *filterNode) row(dst []byte, y, x int) []byte {
	out, channels := tensor.View[float32](dst), f.to.channels
	left, last := f.xs.supports[x].first, f.xs.supports[x+len(out)/channels-1]
	sums := f.sumColumns(y, left, (last.first+last.n-left)*channels)
	for i := range len(out) / channels {
		under, weights := sums[(f.xs.supports[x+i].first-left)*channels:], f.xs.of(x+i)
		for c := range channels {
			var sum float32
			for j, weight := range weights {
				sum += under[j*channels+c] * weight
			}
			out[i*channels+c] = sum
		}
	}
	return dst
}

// sumColumns applies the filter of output row y to n elements of the input's rows, starting at column x.
func (f *filterNode) sumColumns(y, x, n int) []float32 {
	sums := f.sums.Floats(n)
	clear(sums)
	var total float32
	for j, weight := range f.ys.of(y) {
		if weight == 0 {
			continue
		}
		row := f.in.floats(f.from.at(f.ys.supports[y].first+j, x), n)
		if f.ys.kernel.signed {
			factors := f.factors.Floats(n)
			vec.Fill(factors, weight)
			vec.MulAdd(sums, row, factors, sums)
		} else {
			// A running mean takes one pass: each row moves it by that row's share of the weight so far.
			total += weight
			vec.Lerp(sums, sums, row, weight/total)
		}
	}
	return sums
}
