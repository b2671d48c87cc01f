package op

import (
	"math"

	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// triangles is a triangle filter for each pixel along one axis of a result, as wide as the axis shrinks.
type triangles struct {
	from, to int
	covers   []interval // the inputs under each
	weights  []float32  // stride for each, summing to 1
	stride   int
}

func (t *triangles) plan(from, to int) {
	if from == t.from && to == t.to {
		return
	}
	scale := float64(from) / float64(to)
	radius := max(scale, 1)
	t.from, t.to, t.covers, t.stride = from, to, t.covers[:0], 2*int(math.Ceil(radius))+1
	t.weights = sample.Zeroed(t.weights, to*t.stride)
	for i := range to {
		centre := (float64(i)+0.5)*scale - 0.5
		first, last := max(int(math.Ceil(centre-radius)), 0), min(int(math.Floor(centre+radius)), from-1)
		t.covers = append(t.covers, interval{first, min(last-first+1, t.stride)})
		var sum float32
		weights := t.of(i)
		for j := range weights {
			weights[j] = float32(max(1-math.Abs(float64(first+j)-centre)/radius, 0))
			sum += weights[j]
		}
		vec.ScaleAdd(weights, weights, 1/sum, 0)
	}
}

func (t *triangles) of(i int) []float32 { return t.weights[i*t.stride:][:t.covers[i].n] }

// averager resizes with antialiasing. It sums down the columns first, where vectors help, and then along one row.
type averager struct {
	rows
	ys, xs triangles
	sums   sample.Scratch
}

func (a *averager) bind(b binding) error {
	a.start(b, a)
	a.in.whole() // Each of its rows is read several times.
	a.ys.plan(a.from.height, a.to.height)
	a.xs.plan(a.from.width, a.to.width)
	return nil
}

func (a *averager) row(dst []byte, y, x int) []byte {
	out, channels := tensor.View[float32](dst), a.to.channels
	left, last := a.xs.covers[x].first, a.xs.covers[x+len(out)/channels-1]
	means := a.sums.Floats((last.first + last.n - left) * channels)
	clear(means)
	var total float32
	for j, weight := range a.ys.of(y) {
		if total += weight; weight > 0 { // A running mean: each row moves it by that row's share of the weight so far.
			vec.Lerp(means, means, a.in.floats(a.from.at(a.ys.covers[y].first+j, left), len(means)), weight/total)
		}
	}
	for i := range len(out) / channels {
		under, weights := means[(a.xs.covers[x+i].first-left)*channels:], a.xs.of(x+i)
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
