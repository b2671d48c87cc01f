package model

import (
	"strconv"

	"github.com/pipe/pipe/schema"
)

// transformer is a stack of blocks that normalise before each branch, as GPT-2 and the vision transformer do.
type transformer struct {
	Depth int `spec:"depth,required" min:"1" max:"512" doc:"The number of blocks."`
	multiHead
	MLP        int      `spec:"mlp" min:"1" doc:"The width of each block's hidden layer. Default: 4 × the input's width."`
	Activation function `spec:"activation" default:"gelu" doc:"Applied to the hidden layer."`
	Norm       string   `spec:"norm" default:"layer" enum:"layer,rms" doc:"Whether the norms are layer_norm or rms_norm."`
	Epsilon    float64  `spec:"epsilon" default:"1e-5" above:"0" doc:"That of the norms."`
	single
}

func (t *transformer) Check(faults *schema.Faults) { t.check(t.Place, faults) }

func (t *transformer) reads(s *scope) []reference {
	t.resolveMask(s, t.Place)
	return t.single.reads(s)
}

func (t *transformer) expand(s *scope) {
	for i := range t.Depth {
		s.addPart(t.Place, "transformer", strconv.Itoa(i), &transformerBlock{of: t})
	}
	t.addNorm(s, "norm")
}

func (t *transformer) addNorm(s *scope, name string) {
	if t.Norm == "rms" {
		s.addPart(t.Place, "rms_norm", name, &rmsNorm{Epsilon: t.Epsilon})
	} else {
		s.addPart(t.Place, "layer_norm", name, &layerNorm{Epsilon: t.Epsilon})
	}
}

// transformerBlock is one block. Being an instance gives it a name, which split_after and expressions can use.
type transformerBlock struct {
	single
	of *transformer
}

func (b *transformerBlock) expand(s *scope) {
	t := b.of
	t.addNorm(s, "norm0")
	s.addPart(t.Place, "attention", "attention", &attention{multiHead: t.multiHead})
	x := s.addPart(t.Place, "add", "add0", &residual{skip: s.input})

	t.addNorm(s, "norm1")
	up := &projection{from: s.last, like: x, units: timesWidth(4)}
	if t.MLP > 0 {
		up.units = func(node) (int, error) { return t.MLP, nil }
	}
	up.weighted = weighted{t.Activation, t.Bias, t.Init}
	down := &projection{from: s.addPart(t.Place, "dense", "up", up), like: x, units: timesWidth(1)}
	down.weighted = weighted{"", t.Bias, t.Init}
	s.addPart(t.Place, "dense", "down", down)
	s.addPart(t.Place, "add", "add1", &residual{skip: x})
}

// residual adds the layer before it to an earlier one of the same shape.
type residual struct {
	named
	skip reference
}

func (r *residual) reads(s *scope) []reference { return []reference{r.skip, s.last} }

func (*residual) build(_ *builder, in []node) (node, error) { return in[0].Add(in[1]), nil }
