package program

import (
	"fmt"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

// Attention is softmax(q·kᵀ/√D)·v for each head. It takes q [N, Q, H, D], and k and v [N, K, G, D], of which query head h
// uses head h/(H/G). Then come the mask, if it is Masked, and step and place, if it has Dropout.
//
// It gives y, which is like q, and the statistics [N, H, Q]: log Σ exp(score) over the keys that each query sees. From those
// the gradient computes the probabilities again, so they are never stored. A query that sees no key gives zeros and -Inf.
// Keys and values must be finite even where they are left out.
type Attention struct {
	// Causal has query i see only keys 0 to i.
	Causal bool
	// Masked says that there is a Float32 mask [N, K], which is 0 at the keys to leave out.
	Masked bool
	// Dropout is the rate at which probabilities are zeroed; the others are divided by 1-Dropout. One is kept if its element
	// of a Random with Key, over [N, H, Q, K], is at least the rate.
	Dropout float32
	Key     random.Key
}

// AttentionSizes are the lengths of the axes of an Attention's operands.
type AttentionSizes struct{ Batch, Queries, Keys, Heads, KeyHeads, HeadSize int }

// AttentionSizesOf reads the sizes from the shapes of q and k.
func AttentionSizesOf(q, k tensor.Shape) AttentionSizes {
	return AttentionSizes{Batch: q[0], Queries: q[1], Keys: k[1], Heads: q[2], KeyHeads: k[2], HeadSize: q[3]}
}

// Scale multiplies each score.
func (s AttentionSizes) Scale() float32 { return float32(1 / math.Sqrt(float64(s.HeadSize))) }

func (s AttentionSizes) statistics() tensor.Shape { return tensor.Shape{s.Batch, s.Heads, s.Queries} }
func (s AttentionSizes) scores() tensor.Shape     { return append(s.statistics(), s.Keys) }

func (a Attention) String() string        { return "attention" + a.suffix() }
func (Attention) Precision() Precision    { return Product }
func (Attention) flexible() (in, out int) { return 3, 1 }

// FLOPs counts two products in full, whatever keys are left out.
func (Attention) FLOPs(in, _ []tensor.Type) int { return 2 * 2 * in[0].Shape.Size() * in[1].Shape[1] }

func (a Attention) suffix() (text string) {
	if a.Causal {
		text += "+causal"
	}
	if a.Masked {
		text += "+mask"
	}
	if a.Dropout > 0 {
		text += "+dropout"
	}
	return text
}

func (a Attention) Results(in []tensor.Type, _ tensor.Type) ([]tensor.Type, error) {
	s, err := a.check(in, 3)
	if err != nil {
		return nil, err
	}
	return floats(in[0].Shape, s.statistics()), nil
}

// check checks q, k and v, and the optional inputs, which start at the given position.
func (a Attention) check(in []tensor.Type, optional int) (s AttentionSizes, err error) {
	dtypes := slices.Repeat([]tensor.DType{tensor.Float32}, optional)
	if a.Masked {
		dtypes = append(dtypes, tensor.Float32)
	}
	if a.Dropout > 0 {
		dtypes = append(dtypes, tensor.Int32, tensor.Int32)
	}
	if err := expect(in, dtypes...); err != nil {
		return s, err
	}
	q, k, v := in[0].Shape, in[1].Shape, in[2].Shape
	if len(q) != 4 || len(k) != 4 || !k.Equal(v) || q[0] != k[0] || q[2]%k[2] != 0 || q[3] != k[3] {
		return s, fmt.Errorf("the queries %v, keys %v and values %v do not fit", q, k, v)
	}
	if a.Masked && !in[optional].Shape.Equal(k[:2]) {
		return s, fmt.Errorf("the mask is %v, and must be %v", in[optional].Shape, k[:2])
	}
	return AttentionSizesOf(q, k), nil
}

// AttentionGrad takes q, k, v and y of an Attention, then dy, the statistics, and the Attention's optional inputs.
// It gives dq, dk and dv.
type AttentionGrad Attention

func (a AttentionGrad) String() string        { return "attention_grad" + Attention(a).suffix() }
func (AttentionGrad) Precision() Precision    { return Product }
func (AttentionGrad) flexible() (in, out int) { return 5, 3 }

// FLOPs counts five products, of which one makes the scores again.
func (AttentionGrad) FLOPs(in, _ []tensor.Type) int {
	return 5 * 2 * in[0].Shape.Size() * in[1].Shape[1]
}

func (a AttentionGrad) Results(in []tensor.Type, _ tensor.Type) ([]tensor.Type, error) {
	s, err := Attention(a).check(in, 6)
	if err != nil {
		return nil, err
	}
	if q, y, dy, statistics := in[0].Shape, in[3].Shape, in[4].Shape, in[5].Shape; !y.Equal(q) || !dy.Equal(q) || !statistics.Equal(s.statistics()) {
		return nil, fmt.Errorf("the result %v, its gradient %v and the statistics %v do not fit the queries %v", y, dy, statistics, q)
	}
	return in[:3], nil
}
