package autodiff

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

// AttentionOptions say which keys a query sees.
type AttentionOptions struct {
	// Causal has query i see only keys 0 to i.
	Causal bool
	// Mask, unless it is nil, is [batch, keys] of any type, and 0 at the keys to leave out.
	Mask *Node
	// Dropout is the rate at which probabilities are zeroed. If it is above 0, the draws follow from Key, Step and Place,
	// as those of Random do.
	Dropout     float64
	Key         random.Key
	Step, Place *Node
}

// Attention is scaled dot-product attention of q [batch, queries, heads, size] over k and v [batch, keys, key heads, size].
// The result is like q. program.Attention has the details.
func Attention(q, k, v *Node, o AttentionOptions) *Node {
	op := program.Attention{Causal: o.Causal, Masked: o.Mask != nil, Dropout: float32(o.Dropout)}
	args := []*Node{q.Cast(tensor.Float32), k.Cast(tensor.Float32), v.Cast(tensor.Float32)}
	if op.Masked {
		args = append(args, o.Mask.Cast(tensor.Float32))
	}
	if op.Dropout > 0 {
		op.Key, args = o.Key, append(args, o.Step, o.Place)
	}
	return q.graph.apply(op, nil, args...)
}

// attentionRules share the one op that makes all three gradients.
func attentionRules(op program.Attention, x []*Node) []rule {
	var gradients *Node
	rules := make([]rule, 3)
	for i := range rules {
		rules[i] = func(dy, y *Node) *Node {
			if gradients == nil {
				gradients = y.graph.apply(program.AttentionGrad(op), nil, slices.Concat(x[:3], []*Node{y, dy, y.selectResult(1)}, x[3:])...)
			}
			return gradients.selectResult(i)
		}
	}
	return rules
}
