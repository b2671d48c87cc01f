package model

import (
	"fmt"

	"github.com/pipe/pipe/internal/tensor"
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
	return w.Activation.apply(y)
}

type dense struct {
	Units int `spec:"units,required" min:"1" doc:"Length of the output's last axis."`
	weighted
	single
}

func (d *dense) build(b *builder, in []node) (node, error) {
	x := in[0]
	if err := needChannels(x); err != nil {
		return nil, err
	}
	return d.finish(b, x.MatMul(b.weight("kernel", d.Init, x.Shape.Last(), d.Units))), nil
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
	b.Limit(in[0], Range{Count: e.Vocabulary, Reader: b.layer.Name, Advice: "give it whole numbers, or raise its vocabulary"})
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

func needImages(x node) error {
	if len(x.Shape) != 4 {
		return fmt.Errorf("needs [height, width, channels], got %v; add a reshape", sample(x))
	}
	return nil
}
