package model

import (
	"slices"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

type dropout struct {
	Rate float64 `spec:"rate,required" min:"0" below:"1" doc:"The fraction of values to zero."`
	single
}

func (d *dropout) build(b *builder, in []node) (node, error) {
	return b.drop(in[0], d.Rate, sample(in[0]))
}

// dropPath is stochastic depth (Huang and others, 2016).
type dropPath struct {
	Rate float64 `spec:"rate,required" min:"0" below:"1" doc:"The fraction of samples to zero."`
	single
}

func (d *dropPath) build(b *builder, in []node) (node, error) {
	return b.drop(in[0], d.Rate, slices.Repeat(tensor.Shape{1}, len(sample(in[0]))))
}

// drop zeroes parts of x in training. Each sample has draws of the given shape, which broadcasts against it.
func (b *builder) drop(x node, rate float64, shape tensor.Shape) (node, error) {
	if len(x.Shape) == 0 {
		return nil, errNoBatch
	}
	if !b.net.Batch.Training || rate == 0 {
		return x, nil
	}
	step, place := b.net.Batch.State.Step()
	draws := autodiff.Random(b.dropoutKey(), step, place, slices.Concat(x.Shape[:1], shape))
	return x.Mul(autodiff.Apply(program.LessEqual, x.Const(rate), draws).Times(1 / (1 - rate))), nil
}

func (b *builder) dropoutKey() random.Key {
	return random.Seed(b.net.model.seed).Named("dropout").Named(b.layer.Name)
}
