package reference

import (
	"math"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

func uniform(op program.Random, step, place tensor.Tensor, shape tensor.Shape) []float64 {
	key, first := op.Key.With(int(load(step)[0])), int(load(place)[0])
	y := make([]float64, shape.Size())
	each := len(y) / shape[0]
	for at := range y {
		y[at] = float64(key.With(first + at/each).Float32(at % each))
	}
	return y
}

func round(op program.Round, in []tensor.Tensor, out tensor.Tensor) {
	key, widen := op.Key.With(int(load(in[1])[0])).With(int(load(in[2])[0])), tensor.FromFloat16
	if out.DType == tensor.BFloat16 {
		widen = tensor.FromBFloat16
	}
	magnitude := func(bits uint16) float64 { return math.Abs(float64(widen(bits))) }
	tensor.Convert(out, in[0])
	rounded := tensor.View[uint16](out.Data)
	for i, x := range load(in[0]) {
		// Both types count their values from zero outwards.
		x, inner := math.Abs(x), rounded[i]
		if magnitude(inner) > x {
			inner--
		}
		if gap := magnitude(inner+1) - magnitude(inner); gap > 0 && !math.IsInf(gap, 0) && !math.IsNaN(x) {
			if rounded[i] = inner; float64(key.Float32(i)) < (x-magnitude(inner))/gap {
				rounded[i]++
			}
		}
	}
}

func accumulate(input, output tensor.Tensor) []float64 {
	totals := load(output)
	for i, v := range load(input) {
		totals[i] += v
	}
	return totals
}

func update(op program.Update, in, out []tensor.Tensor) {
	rate, scale, decay, apply := load(in[1])[0], load(in[2])[0], load(in[3])[0], load(in[4])[0]
	if apply == 0 {
		return
	}
	state := make([][]float64, len(out))
	for i, t := range out {
		state[i] = load(t)
	}
	w := state[0]
	for i, g := range load(in[0]) {
		g *= scale
		w[i] -= decay * w[i]
		switch op.Rule {
		case program.SGD:
			w[i] -= rate * g
		case program.Momentum:
			v := state[1]
			v[i] = op.Beta1*v[i] - rate*g
			w[i] += v[i]
		case program.Nesterov:
			v := state[1]
			v[i] = op.Beta1*v[i] - rate*g
			w[i] += op.Beta1*v[i] - rate*g
		case program.Adam:
			m, v := state[1], state[2]
			m[i] += (1 - op.Beta1) * (g - m[i])
			v[i] += (1 - op.Beta2) * (g*g - v[i])
			w[i] -= rate * m[i] / (math.Sqrt(v[i]) + op.Epsilon)
		case program.RMSProp:
			v := state[1]
			v[i] += (1 - op.Beta2) * (g*g - v[i])
			w[i] -= rate * g / math.Sqrt(v[i]+op.Epsilon)
		}
	}
	for i, t := range out {
		store(t, state[i])
	}
}
