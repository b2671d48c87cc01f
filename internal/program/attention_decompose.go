package program

import (
	"math"

	"github.com/pipe/pipe/internal/tensor"
)

// Decompose stores every score, so its memory grows with the square of the length.
func (a Attention) Decompose(b *Builder, in []Value) []Value {
	h := heads{b, a, AttentionSizesOf(in[0].Shape, in[1].Shape), in[3:]}
	scores := h.scores(h.split(in[0]), h.split(in[1]))
	largest := h.finite(b.Emit(Reduction(Largest, Identity(), scores.Shape, 3, 4), tensor.Type{}, scores)[0])
	total := b.Sum(b.Apply(Exp, b.Apply(Sub, scores, largest)), 3, 4)
	statistics := b.Apply(Add, largest, b.Apply(Log, total))
	kept := h.drop(h.probabilities(scores, statistics))
	y := h.product(MatMul{}, h.byKeyHead(kept), h.split(in[2]))
	return []Value{h.join(y, in[0].Shape), statistics.Reshape(h.sizes.statistics()...)}
}

// Decompose starts as the Attention's does, so a program that has both computes the probabilities once.
func (a AttentionGrad) Decompose(b *Builder, in []Value) []Value {
	h := heads{b, Attention(a), AttentionSizesOf(in[0].Shape, in[1].Shape), in[6:]}
	q, k, v, dy := h.split(in[0]), h.split(in[1]), h.split(in[2]), h.split(in[4])
	perQuery := append(h.sizes.statistics(), 1)
	p := h.probabilities(h.scores(q, k), in[5].Reshape(perQuery...))
	dp := h.drop(h.product(MatMul{TransposeB: true}, dy, v).Reshape(p.Shape...))
	mean := b.Emit(swapMiddle, tensor.Type{}, b.Sum(b.Apply(Mul, in[3], in[4]), 3, 4))[0] // Σ p·dp is y·dy
	ds := h.byKeyHead(b.Apply(Mul, b.Apply(Mul, p, b.Apply(Sub, dp, mean)), b.Scalar(h.sizes.Scale())))
	return []Value{
		h.join(h.product(MatMul{}, ds, k), in[0].Shape),
		h.join(h.product(MatMul{TransposeA: true}, ds, q), in[1].Shape),
		h.join(h.product(MatMul{TransposeA: true}, h.byKeyHead(h.drop(p)), dy), in[2].Shape),
	}
}

// heads writes attention as products with a matrix for each head of the keys. The queries of all the heads that share
// those keys are the rows of one matrix.
type heads struct {
	b        *Builder
	op       Attention
	sizes    AttentionSizes
	optional []Value
}

var swapMiddle = Permute{Axes: []int{0, 2, 1, 3}}

// split turns [N, length, heads, D] into [N, G, rows, D].
func (h heads) split(x Value) Value { return h.byKeyHead(h.b.Emit(swapMiddle, tensor.Type{}, x)[0]) }

// join undoes split.
func (h heads) join(x Value, shape tensor.Shape) Value {
	return h.b.Emit(swapMiddle, tensor.Type{}, x.Reshape(swapMiddle.Of(shape)...))[0]
}

// byKeyHead sees [N, heads, length, columns] as [N, G, rows, columns].
func (h heads) byKeyHead(x Value) Value {
	return x.Reshape(x.Shape[0], h.sizes.KeyHeads, x.Shape[1]/h.sizes.KeyHeads*x.Shape[2], x.Shape[3])
}

func (h heads) product(op MatMul, x, y Value) Value { return h.b.Emit(op, tensor.Type{}, x, y)[0] }

// scores is [N, H, Q, K], with -Inf at the keys that are left out.
func (h heads) scores(q, k Value) Value {
	b, s := h.b, h.sizes
	scores := b.Apply(Mul, h.product(MatMul{TransposeB: true}, q, k).Reshape(s.scores()...), b.Scalar(s.Scale()))
	keepWhere := func(seen Value) { scores = b.Apply(Where, seen, scores, b.Scalar(float32(math.Inf(-1)))) }
	if h.op.Causal {
		count := func(shape ...int) Value { return b.Emit(Iota{}, tensor.Type{Shape: shape})[0] }
		keepWhere(b.Apply(LessEqual, count(s.Keys), count(s.Queries, 1)))
	}
	if h.op.Masked {
		keepWhere(h.optional[0].Reshape(s.Batch, 1, 1, s.Keys))
	}
	return scores
}

// finite replaces the -Inf of a query that sees no key, which would make NaN when taken from its scores.
func (h heads) finite(x Value) Value { return h.b.Apply(Max, x, h.b.Scalar(-math.MaxFloat32)) }

func (h heads) probabilities(scores, statistics Value) Value {
	return h.b.Apply(Exp, h.b.Apply(Sub, scores, h.finite(statistics)))
}

// drop applies the dropout to x [N, H, Q, K].
func (h heads) drop(x Value) Value {
	b, rate := h.b, h.op.Dropout
	if rate == 0 {
		return x
	}
	draws := b.Emit(Random{h.op.Key}, x.Type(), h.optional[len(h.optional)-2:]...)[0]
	return b.Apply(Mul, x, b.Apply(Mul, b.Apply(LessEqual, b.Scalar(rate), draws), b.Scalar(1/(1-rate))))
}
