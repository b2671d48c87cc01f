package model

import (
	"math"
	"strconv"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/pretrained"
)

// transformer names its layers as the layer transformer does.
func (p parts) transformer(t *pretrained.Transformer) {
	if t.Tokens != nil {
		p.tokens(t.Tokens, t.Width)
	} else {
		p.patches(t.Patches, t.Width)
	}
	if t.PostNorm {
		p.norm("embedding_norm", t)
	}
	p.dropout("embedding_dropout", t.Dropout.Embedding)
	for i := range t.Depth {
		p.add("transformer", strconv.Itoa(i), &publishedBlock{of: t})
	}
	if !t.PostNorm {
		p.norm("norm", t)
	}
}

func (p parts) norm(name string, t *pretrained.Transformer) {
	if t.RMSNorm {
		p.add("rms_norm", name, &rmsNorm{Epsilon: t.Epsilon})
	} else {
		p.add("layer_norm", name, &layerNorm{Epsilon: t.Epsilon})
	}
}

// publishedBlock is one block of a published transformer.
type publishedBlock struct {
	single
	of *pretrained.Transformer
}

func (b *publishedBlock) expand(s *scope) {
	p, t := parts{s, b.Place}, b.of
	p.branch("0", t, t.Dropout.Attention, func() {
		heads := multiHead{Heads: t.Heads, KVHeads: t.KeyHeads, Causal: t.Causal, Dropout: t.Dropout.Probabilities, Bias: t.QKVBias, maskPresent: t.Tokens != nil}
		if t.Rope != nil {
			heads.Rope, heads.stretch = t.Rope.Base, stretchRope(t.Rope)
		}
		p.add("attention", "attention", &attention{multiHead: heads, HeadSize: t.HeadSize, outputBias: t.OutputBias})
	})
	p.branch("1", t, t.Dropout.MLP, func() {
		if input := p.last; t.Gated {
			gate := p.dense("gate", t.MLP, t.Activation, t.MLPBias)
			p.last = input
			p.dense("up", t.MLP, "", t.MLPBias)
			p.multiply("gated", gate)
		} else {
			p.dense("up", t.MLP, t.Activation, t.MLPBias)
		}
		p.dense("down", t.Width, "", t.MLPBias)
	})
}

// branch adds a residual branch around what body adds. The names of its other layers end with its number.
func (p parts) branch(number string, t *pretrained.Transformer, dropout float64, body func()) {
	input := p.last
	if !t.PostNorm {
		p.norm("norm"+number, t)
	}
	body()
	p.dropout("dropout"+number, dropout)
	if t.LayerScale {
		p.add("layer_scale", "scale"+number, &layerScale{})
	}
	p.dropPath("drop_path"+number, t.Dropout.Path)
	p.add("add", "add"+number, &residual{skip: input})
	if t.PostNorm {
		p.norm("norm"+number, t)
	}
}

// stretchRope gives the function that slows the frequencies of rotary positions, or nil if they stay.
func stretchRope(r *pretrained.Rope) func(frequencies node) node {
	if r.Factor == 1 {
		return nil
	}
	return func(f node) node {
		if r.Long == 0 {
			return f.Over(r.Factor)
		}
		kept := f.Over(2 * math.Pi).Plus(-1 / r.Long).Over(1/r.Short - 1/r.Long).AtLeast(0).AtMost(1)
		return f.Mul(kept.Add(kept.SubFrom(1).Over(r.Factor)))
	}
}

// layerScale multiplies each channel by a weight (Touvron and others, 2021).
type layerScale struct{ plain }

func (*layerScale) build(b *builder, in []node) (node, error) {
	return in[0].Mul(b.weight("gamma", "ones", in[0].Shape.Last())), nil
}

// firstToken gives the features of the first position, and perhaps beside them the mean of the others'.
type firstToken struct {
	plain
	withMean bool
}

func (f *firstToken) build(_ *builder, in []node) (node, error) {
	x := in[0]
	if !f.withMean {
		return tokenAt(x, 0), nil
	}
	rest := x.Slice([]int{0, 1, 0}, x.Shape.With(1, x.Shape[1]-1))
	return autodiff.Concat(-1, tokenAt(x, 0), rest.Mean(1).Reshape(x.Shape[0], x.Shape[2])), nil
}

func tokenAt(x node, place int) node {
	return x.Slice([]int{0, place, 0}, x.Shape.With(1, 1)).Reshape(x.Shape[0], x.Shape[2])
}

// lastToken gives the features of the last position that is present, on whichever side the padding is.
type lastToken struct{ plain }

func (*lastToken) build(b *builder, in []node) (node, error) {
	x := in[0]
	mask, err := b.present(x)
	if mask == nil {
		return tokenAt(x, x.Shape[1]-1), err
	}
	places := x.Graph().Iota(x.Shape[1])
	last := places.Mul(mask.NotEqual(x.Const(0))).Extreme(program.Largest, 1)
	return x.Mul(places.Equal(last).Reshape(x.Shape[0], x.Shape[1], 1)).Sum(1).Reshape(x.Shape[0], x.Shape[2]), nil
}

// present gives the field of that name as a mask for the sequences x, or nil if the batch has none.
func (b *builder) present(x node) (node, error) {
	const name = "present"
	field := b.net.Batch.Fields[name]
	if field == nil {
		return nil, nil
	}
	return sequenceMask(name, field.Cast(tensor.Float32), x)
}
