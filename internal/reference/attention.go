package reference

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// seenKey is a key that a query sees.
type seenKey struct {
	at    int     // where its elements start, in k and in v
	score float64 // scaled
	kept  float64 // what dropout multiplies its probability by
}

// eachQuery visits each head of each query, with where it starts in q, its place among the statistics, and its keys.
func eachQuery(op program.Attention, queries, keys tensor.Tensor, optional []tensor.Tensor, visit func(at, row int, seen []seenKey)) {
	s, q, k := program.AttentionSizesOf(queries.Shape, keys.Shape), load(queries), load(keys)
	var mask, draws []float64
	if op.Masked {
		mask, optional = load(optional[0]), optional[1:]
	}
	if op.Dropout > 0 {
		draws = uniform(program.Random{Key: op.Key}, optional[0], optional[1], tensor.Shape{s.Batch, s.Heads, s.Queries, s.Keys})
	}
	for row, index := range indices(tensor.Shape{s.Batch, s.Heads, s.Queries}) {
		n, head, i := index[0], index[1], index[2]
		at := ((n*s.Queries+i)*s.Heads + head) * s.HeadSize
		var seen []seenKey
		for j := range s.Keys {
			if op.Causal && j > i || op.Masked && mask[n*s.Keys+j] == 0 {
				continue
			}
			key := seenKey{at: ((n*s.Keys+j)*s.KeyHeads + head/(s.Heads/s.KeyHeads)) * s.HeadSize, kept: 1}
			key.score = floats.Dot(q[at:][:s.HeadSize], k[key.at:][:s.HeadSize]) / math.Sqrt(float64(s.HeadSize))
			if rate := float64(op.Dropout); rate > 0 {
				key.kept = keepIf(draws[row*s.Keys+j] >= rate, 1/(1-rate))
			}
			seen = append(seen, key)
		}
		visit(at, row, seen)
	}
}

func attention(op program.Attention, in, out []tensor.Tensor) {
	size, v := in[0].Shape.Last(), load(in[2])
	y, statistics := make([]float64, out[0].Shape.Size()), make([]float64, out[1].Shape.Size())
	eachQuery(op, in[0], in[1], in[3:], func(at, row int, seen []seenKey) {
		largest, total := -math.MaxFloat64, 0.0
		for _, key := range seen {
			largest = max(largest, key.score)
		}
		for _, key := range seen {
			total += math.Exp(key.score - largest)
		}
		statistics[row] = largest + math.Log(total)
		for _, key := range seen {
			floats.AddScaled(y[at:][:size], math.Exp(key.score-statistics[row])*key.kept, v[key.at:][:size])
		}
	})
	store(out[0], y)
	store(out[1], statistics)
}

func attentionGrad(op program.AttentionGrad, in, out []tensor.Tensor) {
	q, k, v, y, dy, statistics := load(in[0]), load(in[1]), load(in[2]), load(in[3]), load(in[4]), load(in[5])
	dq, dk, dv := make([]float64, len(q)), make([]float64, len(k)), make([]float64, len(v))
	size := in[0].Shape.Last()
	eachQuery(program.Attention(op), in[0], in[1], in[6:], func(at, row int, seen []seenKey) {
		dy := dy[at:][:size]
		mean := floats.Dot(dy, y[at:][:size]) // of dp, weighted by p
		for _, key := range seen {
			p, dp := math.Exp(key.score-statistics[row]), floats.Dot(dy, v[key.at:][:size])*key.kept
			ds := p * (dp - mean) / math.Sqrt(float64(size))
			floats.AddScaled(dq[at:][:size], ds, k[key.at:][:size])
			floats.AddScaled(dk[key.at:][:size], ds, q[at:][:size])
			floats.AddScaled(dv[key.at:][:size], p*key.kept, dy)
		}
	})
	for i, gradient := range [][]float64{dq, dk, dv} {
		store(out[i], gradient)
	}
}
