package kernels

import (
	"errors"
	"math"

	"github.com/pipe/pipe/devices/internal/cuda/ptx"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// These kernels check cuDNN's attention, and stand in if that fails. They are plain rather than fast: a thread owns a few
// elements of one row of a result, and computes all that row's scores by itself.

// headPart is the number of a row's elements that a thread owns.
const headPart = 8

func checkAttention(op program.Attention, q tensor.Shape) error {
	if op.Masked || op.Dropout > 0 || q.Last()%headPart != 0 {
		return errors.New("the GPU's attention kernels take no mask, no dropout, and only a head size that is a multiple of 8")
	}
	return nil
}

// attention finds the rows of a call's operands.
type attention struct {
	program.AttentionSizes
	causal bool
}

func (c Call) attentionOf(op program.Attention) attention {
	return attention{program.AttentionSizesOf(c.In[0].Shape, c.In[1].Shape), op.Causal}
}

// position is a row of an operand [N, length, heads, D].
type position struct{ sample, place, head ptx.Int }

func (a attention) queryRow(p position) ptx.Int {
	return p.sample.Times(a.Queries).Add(p.place).Times(a.Heads).Add(p.head).Times(a.HeadSize)
}

func (a attention) keyRow(p position) ptx.Int {
	return p.sample.Times(a.Keys).Add(p.place).Times(a.KeyHeads).Add(p.head).Times(a.HeadSize)
}

func (a attention) statistic(query position) ptx.Int {
	return query.sample.Times(a.Heads).Add(query.head).Times(a.Queries).Add(query.place)
}

// eachPart makes a task that runs body on each part of each row of an operand. It gets where the part starts in the row.
func (c Call) eachPart(name string, shape tensor.Shape, body func(f frame, row position, part ptx.Int)) Task {
	parts := shape.With(3, shape[3]/headPart)
	return c.elementwise(name, sweep{count: parts.Size(), width: 1, cost: smallTask}, func(f frame, i ptx.Int) {
		at := unravel(i, parts)
		body(f, position{at[0], at[1], at[2]}, at[3].Times(headPart))
	})
}

// partAt gives the elements of a part of a row.
func partAt(row, start ptx.Int) ptx.Int { return row.Add(start).Spread(headPart, 1) }

// foldKeys passes a state through next for the row of each key that a query sees.
func (a attention) foldKeys(b *ptx.Builder, query position, state []ptx.Float, next func(key ptx.Int, state []ptx.Float) []ptx.Float) []ptx.Float {
	end := b.Int(a.Keys)
	if a.causal {
		end = query.place.Plus(1).AtMost(a.Keys)
	}
	return b.Fold(ptx.Range{From: b.Int(0), To: end, Step: 1}, state, func(place ptx.Int, state []ptx.Float) []ptx.Float {
		return next(a.keyRow(position{query.sample, place, query.head.Div(a.Heads / a.KeyHeads)}), state)
	})
}

// dot multiplies the rows that start at x[i] and y[j].
func (a attention) dot(b *ptx.Builder, x ptx.Tensor, i ptx.Int, y ptx.Tensor, j ptx.Int) ptx.Float {
	parts := ptx.Range{From: b.Int(0), To: b.Int(a.HeadSize / headPart), Step: 1}
	sums := b.Fold(parts, []ptx.Float{b.Float(0)}, func(part ptx.Int, sums []ptx.Float) []ptx.Float {
		start := part.Times(headPart)
		return []ptx.Float{x.Load(partAt(i, start)).MulAdd(y.Load(partAt(j, start)), sums[0])}
	})
	return folds[program.Sum].joinNeighbours(sums, headPart)[0]
}

func (a attention) score(f frame, query, key ptx.Int) ptx.Float {
	return a.dot(f.b, f.in[0], query, f.in[1], key).Times(float64(a.Scale()))
}

// attention keeps a running softmax: the largest score so far, and the sums of exp(score - largest), bare and times v.
func (c Call) attention(op program.Attention) Plan {
	a := c.attentionOf(op)
	return planOf(c.eachPart("attention", c.In[0].Shape, func(f frame, query position, part ptx.Int) {
		row, start := a.queryRow(query), []ptx.Float{f.b.Float(math.Inf(-1)), f.b.Float(0), f.b.Float(0)}
		end := a.foldKeys(f.b, query, start, func(key ptx.Int, state []ptx.Float) []ptx.Float {
			score := a.score(f, row, key)
			largest := state[0].Max(score)
			shrink, weight := state[0].Sub(largest).Exp(), score.Sub(largest).Exp()
			return []ptx.Float{largest, state[1].MulAdd(shrink, weight), state[2].MulAdd(shrink, weight.Mul(f.in[2].Load(partAt(key, part))))}
		})
		f.out[0].Store(partAt(row, part), end[2].Div(end[1]))
		f.out[1].StoreIf(part.Below(1), a.statistic(query), end[0].Add(end[1].Log()))
	}))
}

// gradients gives the probability of a key for a query, and the gradient of q·k.
func (a attention) gradients(f frame, query position, key ptx.Int) (p, ds ptx.Float) {
	v, y, dy, statistics, row := f.in[2], f.in[3], f.in[4], f.in[5], a.queryRow(query)
	p = a.score(f, row, key).Sub(statistics.Load(a.statistic(query))).Exp()
	return p, a.dot(f.b, dy, row, v, key).Sub(a.dot(f.b, dy, row, y, row)).Mul(p).Times(float64(a.Scale()))
}

func (c Call) attentionGrad(op program.AttentionGrad) Plan {
	a, ofQueries, ofKeys := c.attentionOf(program.Attention(op)), c, c
	ofQueries.Out, ofKeys.Out = c.Out[:1], c.Out[1:]
	dq := ofQueries.eachPart("attention_grad", c.In[0].Shape, func(f frame, query position, part ptx.Int) {
		sums := a.foldKeys(f.b, query, []ptx.Float{f.b.Float(0)}, func(key ptx.Int, sums []ptx.Float) []ptx.Float {
			_, ds := a.gradients(f, query, key)
			return []ptx.Float{ds.MulAdd(f.in[1].Load(partAt(key, part)), sums[0])}
		})
		f.out[0].Store(partAt(a.queryRow(query), part), sums[0])
	})
	dkAndDV := ofKeys.eachPart("attention_grad", c.In[1].Shape, func(f frame, key position, part ptx.Int) {
		group, row := a.Heads/a.KeyHeads, a.keyRow(key)
		queries := ptx.Range{From: f.b.Int(0), To: f.b.Int(a.Queries * group), Step: 1} // of all the heads that share the key
		if a.causal {
			queries.From = key.place.Times(group)
		}
		sums := f.b.Fold(queries, []ptx.Float{f.b.Float(0), f.b.Float(0)}, func(i ptx.Int, sums []ptx.Float) []ptx.Float {
			query := position{key.sample, i.Div(group), key.head.Times(group).Add(i.Mod(group))}
			p, ds := a.gradients(f, query, row)
			elements := partAt(a.queryRow(query), part)
			return []ptx.Float{ds.MulAdd(f.in[0].Load(elements), sums[0]), p.MulAdd(f.in[4].Load(elements), sums[1])}
		})
		f.out[0].Store(partAt(row, part), sums[0])
		f.out[1].Store(partAt(row, part), sums[1])
	})
	return planOf(dq, dkAndDV)
}
