package model

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
)

// weighted holds the options of the layers that multiply by a kernel.
type weighted struct {
	Activation function    `spec:"activation" doc:"Applied to the result."`
	Bias       bool        `spec:"bias" default:"true" doc:"Whether to add a trainable number to each channel."`
	Init       initializer `spec:"init" default:"glorot_uniform" doc:"The kernel's values at the start."`
}

func (w weighted) finish(b *builder, y node) node {
	if w.Bias {
		y = y.Add(b.weight("bias", "zeros", y.Shape.Last()))
	}
	return w.Activation.apply(b, y)
}

type dense struct {
	Units int    `spec:"units" min:"1" doc:"The length of the output's last axis. Required, unless tie gives it."`
	Tie   string `spec:"tie" doc:"An earlier embedding layer, whose table this layer uses, transposed, as its kernel."`
	weighted
	single

	tied string // the full name of the layer that Tie names
}

func (d *dense) Check(faults *schema.Faults) {
	switch {
	case d.Tie == "" && !d.Has("units"):
		faults.Errorf(d.Place, "dense needs units, the length of its output; write dense: 10, for example")
	case d.Tie != "" && d.Has("init"):
		faults.NamedWarnf(warning.NoEffect, d.At("init"), "init has no effect with tie, since the kernel is the embedding's table; remove it")
	}
}

func (d *dense) reads(s *scope) []reference {
	if d.Tie != "" {
		d.tied = s.resolve(d.Tie, d.At("tie")).name
		if !slices.ContainsFunc(s.model.Layers, func(l *Layer) bool { return l.Name == d.tied && l.Kind == "embedding" }) {
			s.faults.Errorf(d.At("tie"), "%q is not an embedding layer that comes before this one%s", d.Tie, schema.Suggest(d.Tie, s.model.Names()))
		}
	}
	return d.single.reads(s)
}

func (d *dense) build(b *builder, in []node) (node, error) {
	x := in[0]
	if err := needChannels(x); err != nil {
		return nil, err
	}
	if d.Tie == "" {
		return d.finish(b, b.project(x, d.Init, d.Units)), nil
	}
	switch table := b.sharedWeight(d.tied, "embeddings"); {
	case table == nil:
		return nil, errReported
	case table.Shape[1] != x.Shape.Last():
		return nil, fmt.Errorf("its input has %d channels, but the vectors of %s have %d; make them equal", x.Shape.Last(), d.Tie, table.Shape[1])
	case d.Has("units") && d.Units != table.Shape[0]:
		return nil, fmt.Errorf("units is %d, but the vocabulary of %s is %d; leave units out", d.Units, d.Tie, table.Shape[0])
	default:
		return d.finish(b, x.MatMul(table.Transpose())), nil
	}
}

// projection is a dense layer within a composite. Its units follow from the shape of another layer, which is not known
// until the model is built.
type projection struct {
	dense
	from, like reference
	units      func(like node) (int, error)
}

func (p *projection) reads(*scope) []reference { return []reference{p.from, p.like} }

func (p *projection) build(b *builder, in []node) (y node, err error) {
	sized := p.dense
	if sized.Units, err = p.units(in[1]); err != nil {
		return nil, err
	}
	return sized.build(b, in[:1])
}

// timesWidth gives a projection a multiple of the other layer's channels.
func timesWidth(factor int) func(like node) (int, error) {
	return func(like node) (int, error) { return factor * like.Shape.Last(), nil }
}

type embedding struct {
	Vocabulary int `spec:"vocabulary,required" min:"1" max:"16777216" doc:"The input holds whole numbers below this."`
	Size       int `spec:"size,required" min:"1" doc:"Length of each vector."`
	single
}

func (*embedding) exact() {}

func (e *embedding) build(b *builder, in []node) (node, error) {
	if len(in[0].Shape) == 0 {
		return nil, errNoBatch
	}
	b.net.Limit(in[0], Range{Count: e.Vocabulary, Reader: b.layer.Name, Advice: "give it whole numbers, or raise its vocabulary"})
	return b.weight("embeddings", "uniform", e.Vocabulary, e.Size).Gather(in[0]), nil
}

// sample is the shape of one sample of x.
func sample(x node) tensor.Shape { return x.Shape[min(1, len(x.Shape)):] }

func needChannels(x node) error {
	if len(x.Shape) < 2 {
		return fmt.Errorf("needs at least one axis in each sample, got %v; add reshape: [1]", sample(x))
	}
	return nil
}

func needSequences(x node) error {
	if len(x.Shape) != 3 {
		return fmt.Errorf("needs [length, width], got %v; add an embedding for tokens, or else a reshape", sample(x))
	}
	return nil
}
