package op

import (
	"math"

	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// triangleFilters holds a triangle filter for each output pixel along one axis. The filters widen with the factor
// by which the axis shrinks.
type triangleFilters struct {
	from, to int
	supports []interval // the input pixels under each filter
	weights  []float32  // [to, stride]; the weights of each filter sum to 1
	stride   int
}

func (t *triangleFilters) plan(from, to int) {
	if from == t.from && to == t.to {
		return
	}
	scale := float64(from) / float64(to)
	radius := max(scale, 1)
	t.from, t.to, t.supports, t.stride = from, to, t.supports[:0], 2*int(math.Ceil(radius))+1
	t.weights = sample.Zeroed(t.weights, to*t.stride)
	for i := range to {
		centre := (float64(i)+0.5)*scale - 0.5
		first, last := max(int(math.Ceil(centre-radius)), 0), min(int(math.Floor(centre+radius)), from-1)
		t.supports = append(t.supports, interval{first, min(last-first+1, t.stride)})
		var sum float32
		weights := t.of(i)
		for j := range weights {
			weights[j] = float32(max(1-math.Abs(float64(first+j)-centre)/radius, 0))
			sum += weights[j]
		}
		vec.ScaleAdd(weights, weights, 1/sum, 0)
	}
}

func (t *triangleFilters) of(i int) []float32 { return t.weights[i*t.stride:][:t.supports[i].n] }

// antialiasNode resizes with antialiasing. It sums down the columns first, where vectors help, and then along one row.
type antialiasNode struct {
	rowwise
	ys, xs triangleFilters
	sums   sample.Scratch
}

func (a *antialiasNode) bind(b binding) error {
	a.start(b, a)
	a.in.materialize() // Each of its rows is read several times.
	a.ys.plan(a.from.height, a.to.height)
	a.xs.plan(a.from.width, a.to.width)
	return nil
}

func (a *antialiasNode) row(dst []byte, y, x int) []byte {
	out, channels := tensor.View[float32](dst), a.to.channels
	left, last := a.xs.supports[x].first, a.xs.supports[x+len(out)/channels-1]
	means := a.sums.Floats((last.first + last.n - left) * channels)
	clear(means)
	var total float32
	for j, weight := range a.ys.of(y) {
		if total += weight; weight > 0 { // A running mean: each row moves it by that row's share of the weight so far.
			vec.Lerp(means, means, a.in.floats(a.from.at(a.ys.supports[y].first+j, left), len(means)), weight/total)
		}
	}
	for i := range len(out) / channels {
		under, weights := means[(a.xs.supports[x+i].first-left)*channels:], a.xs.of(x+i)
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
