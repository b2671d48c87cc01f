package cudnn

import (
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/devices/internal/cuda/library"
	"github.com/pipe/pipe/internal/program"
)

// cuDNN has no operation for attention's gradient, and before 9.13 none for attention. It recognises each by a graph of
// plain operations in a set order, which NVIDIA's cudnn-frontend defines.

// Versions of cuDNN, as GetVersion gives them.
const (
	firstWithAttention = 9_10_02 // Earlier ones mask with a finite number, or are known to give wrong results.
	lastWithWholeTiles = 9_15_00 // Up to this one, the gradient is wrong unless the keys fill whole tiles.
	keysInTile         = 128
)

// planAttention plans each op and its shapes once, whatever the scratch limit, since cuDNN takes seconds to compile a kernel.
func (l *cudnn) planAttention(call kernels.Call) (library.Plan, error) {
	key := fmt.Sprintf("%#v %v %v", call.Op, call.In[0].Type, call.In[1].Type)
	if l.attentions[key] == nil {
		unlimited := call
		unlimited.ScratchLimit = 0
		l.attentions[key] = sync.OnceValues(func() (library.Plan, error) { return l.plan(unlimited) })
	}
	p, err := l.attentions[key]()
	if err == nil && !fits(p.ScratchBytes(), call) {
		return nil, fmt.Errorf("cuDNN needs %d MiB, which is over the scratch limit", p.ScratchBytes()>>20+1)
	}
	return p, err
}

// checkAttention refuses what cuDNN would plan, but not compute as program.Attention defines it.
func (l *cudnn) checkAttention(op program.Attention, call kernels.Call) error {
	s, version := program.AttentionSizesOf(call.In[0].Shape, call.In[1].Shape), l.c.GetVersion()
	_, isGradient := call.Op.(program.AttentionGrad)
	switch {
	case version < firstWithAttention:
		return errors.New("attention needs cuDNN 9.10.2 or later")
	case op.Masked || op.Dropout > 0:
		return errors.New("cuDNN masks only the ends of sequences, and draws its own dropout")
	case !program.IsHalf(call.In[0].DType) || s.HeadSize%8 != 0 || s.HeadSize > 128 || min(s.Queries, s.Keys) == 1:
		return errors.New("cuDNN's attention takes 16-bit sequences, with a head size that is a multiple of 8, up to 128")
	case isGradient && version <= lastWithWholeTiles && s.Keys%keysInTile != 0:
		return errors.New("for this length, attention's gradient needs a cuDNN after 9.15.0")
	}
	return nil
}

// heads is an operand [N, length, heads, D], which cuDNN lists as [N, heads, length, D].
func heads(x kernels.Operand) layout { return dense(dataTypes[x.DType], x.Shape...).swap(1, 2) }

// perQuery has one number for each row of x's matrices.
func perQuery(x value) layout { return dense(float, x.axes[0], x.axes[1], x.axes[2], 1) }

func (g *graph) product(a, b value) value {
	return g.matMul(g.virtual(dense(float, a.axes[0], a.axes[1], a.axes[2], b.axes[3])), a, b)
}

// hideLater puts -Inf at the keys that come after each query, if the attention is causal.
func (g *graph) hideLater(op program.Attention, scores value) value {
	if !op.Causal {
		return scores
	}
	seen := g.pointwise(atLeast, g.virtual(scores.of(boolean)), g.indices(scores, 2), g.indices(scores, 3))
	return g.apply(where, scores, g.scalar(float32(math.Inf(-1))), seen)
}

func scaleOf(call kernels.Call) float32 {
	return program.AttentionSizesOf(call.In[0].Shape, call.In[1].Shape).Scale()
}

func (g *graph) attention(op program.Attention, call kernels.Call) {
	g.doing, g.mayCompile = "computing attention", true
	q, kT, v := g.operand(0, heads(call.In[0])), g.operand(1, heads(call.In[1]).swap(2, 3)), g.operand(2, heads(call.In[2]))
	y, statistics := g.operand(3, heads(call.Out[0])), g.operand(4, perQuery(q))

	scores := g.hideLater(op, g.apply(multiply, g.product(q, kT), g.scalar(scaleOf(call))))
	peak := g.reduce(largest, g.virtual(perQuery(q)), scores)
	weights := g.apply(exp, g.apply(subtract, scores, peak))
	total := g.reduce(sum, g.virtual(perQuery(q)), weights)
	g.pointwise(add, statistics, peak, g.apply(log, total))
	g.matMul(y, g.pointwise(divide, g.virtual(weights.of(q.dataType)), weights, total), v)
}

func (g *graph) attentionGrad(op program.Attention, call kernels.Call) {
	g.doing, g.mayCompile = "computing attention's gradient", true
	q, kT, vT := g.operand(0, heads(call.In[0])), g.operand(1, heads(call.In[1]).swap(2, 3)), g.operand(2, heads(call.In[2]).swap(2, 3))
	y, dy, statistics := g.operand(3, heads(call.In[3])), g.operand(4, heads(call.In[4])), g.operand(5, perQuery(q))
	dq, dk, dv := g.operand(6, heads(call.Out[0])), g.operand(7, heads(call.Out[1])), g.operand(8, heads(call.Out[2]))
	scale := g.scalar(scaleOf(call))

	// The factor of 1 stands where dropout's would.
	mean := g.reduce(sum, g.virtual(perQuery(q)), g.apply(multiply, dy, y))
	mean = g.pointwise(multiply, g.scratch(mean.shape()), mean, g.scalar(1))
	p := g.apply(exp, g.hideLater(op, g.apply(subtract, g.apply(multiply, g.product(q, kT), scale), statistics)))
	g.sumOverQueries(dv, p, dy)
	ds := g.apply(multiply, g.apply(multiply, g.apply(subtract, g.product(dy, vT), mean), p), scale)
	g.sumOverQueries(dk, ds, q)
	if k := g.transpose(kT, kT.dataType); g.cudnn.policy.Deterministic {
		g.matMul(dq, ds, k)
	} else { // With somewhere to add up, the engine uses atomics.
		g.pointwise(identity, dq, g.matMul(g.scratch(dq.shape()), ds, k))
	}
}

// sumOverQueries computes y = aᵀ·b, and adds up the heads that share one of y's.
func (g *graph) sumOverQueries(y, a, b value) {
	aT := g.transpose(a, b.dataType)
	if y.axes[1] == a.axes[1] {
		g.matMul(y, aT, b)
		return
	}
	g.reduce(sum, y, g.matMul(g.virtual(dense(b.dataType, y.axes[0], a.axes[1], y.axes[2], y.axes[3])), aT, b))
}
