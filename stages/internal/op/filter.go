package op

import (
	"math"

	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/resample"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// axisFilters holds a filter for each output pixel along one axis. Taps beyond the border are dropped.
type axisFilters struct {
	kernel    resample.Filter
	antialias bool // whether the filters widen with the factor by which the axis shrinks

	from, to int
	supports []resample.Support // the input pixels under each filter
	weights  []float32          // [to, stride]; the weights of each filter sum to 1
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
	radius := t.kernel.Radius * widening
	t.from, t.to, t.supports, t.stride = from, to, t.supports[:0], 2*int(math.Ceil(radius))+1
	t.weights = sample.Zeroed(t.weights, to*t.stride)
	for i := range to {
		centre := t.centre(i)
		first, last := max(int(math.Ceil(centre-radius)), 0), min(int(math.Floor(centre+radius)), from-1)
		t.supports = append(t.supports, resample.Support{First: int32(first), N: int32(min(last-first+1, t.stride))})
		var sum float32
		weights := t.of(i)
		for j := range weights {
			weights[j] = float32(t.kernel.Weight(math.Abs(float64(first+j)-centre) / widening))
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

func (t *axisFilters) of(i int) []float32 { return t.weights[i*t.stride:][:t.supports[i].N] }

// filterNode resizes with filters of any width. It sums down the columns first, where vectors help, and then along one row.
type filterNode struct {
	rowwise
	zs            axisFilters
	summed        int // the plane of the result whose filter has been applied to give sheet
	sheet         sample.Scratch
	ys, xs        axisFilters
	sums, factors sample.Scratch
}

func newFilterNode(kernel resample.Filter, antialias bool) node {
	filters := axisFilters{kernel: kernel, antialias: antialias}
	return &filterNode{zs: filters, ys: filters, xs: filters}
}

func (f *filterNode) bind(b binding) error {
	f.start(b, f)
	f.in.materialize() // Each of its rows is read several times.
	if f.summed = -1; f.from.volume {
		f.zs.plan(f.from.depth, f.to.depth)
	}
	f.ys.plan(f.from.height, f.to.height)
	f.xs.plan(f.from.width, f.to.width)
	return nil
}

func (f *filterNode) row(dst []byte, y, x int) []byte {
	out, channels := tensor.View[float32](dst), f.to.channels
	supports := f.xs.supports[x:][:len(out)/channels]
	left, right := int(supports[0].First), supports[len(supports)-1].End()
	sums := f.sumColumns(y, left, (right-left)*channels)
	resample.FilterRow(isa.Best(), out, sums, channels, supports, f.xs.weights[x*f.xs.stride:], f.xs.stride)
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
		row := f.planeRow(int(f.ys.supports[y].First)+j, x, n)
		if f.ys.kernel.Signed {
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

// planeRow gives n elements of a row of the input. Those of a volume have been filtered along its depth.
func (f *filterNode) planeRow(y, x, n int) []float32 {
	if !f.from.volume {
		return f.in.floats(f.from.at(y, x), n)
	}
	sheet := f.sheet.Floats(f.from.at(f.from.height, 0))
	if f.summed != f.plane {
		f.summed = f.plane
		clear(sheet)
		for j, weight := range f.zs.of(f.plane) {
			if weight == 0 {
				continue
			}
			for i, v := range f.in.floats((int(f.zs.supports[f.plane].First)+j)*len(sheet), len(sheet)) {
				sheet[i] += weight * v
			}
		}
	}
	return sheet[f.from.at(y, x):][:n]
}
