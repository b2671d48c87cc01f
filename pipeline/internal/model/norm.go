package model

import (
	"fmt"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/warning"
)

// affine scales and shifts each channel of y, whose last axes, given by shape, hold the channels.
func (b *builder) affine(y node, channels int, shape ...int) node {
	gamma, beta := b.weight("gamma", "ones", channels), b.weight("beta", "zeros", channels)
	return y.Mul(gamma.Reshape(shape...)).Add(beta.Reshape(shape...))
}

// warnOfOneValue is for a normalisation whose mean is of one value.
func (b *builder) warnOfOneValue(why, fix string) {
	b.net.faults.NamedWarnf(warning.NormOfOneValue, b.layer.place, "%s (%s) gives beta whatever its input is, since %s, so no layer before it learns from that; %s",
		b.layer.Name, b.layer.Kind, why, fix)
}

type batchNorm struct {
	Momentum float64 `spec:"momentum" default:"0.99" min:"0" max:"1" doc:"The fraction of the moving averages that is kept at each batch."`
	Epsilon  float64 `spec:"epsilon" default:"1e-3" above:"0" doc:"Added to the variance."`
	single

	unbiased bool // whether the moving variance follows the unbiased estimate, as PyTorch's does
}

func (n *batchNorm) build(b *builder, in []node) (node, error) {
	x := in[0]
	if err := needChannels(x); err != nil {
		return nil, err
	}
	channels := x.Shape[len(x.Shape)-1:]
	meanName, varianceName := b.layer.Name+".moving_mean", b.layer.Name+".moving_variance"
	mean, variance := b.declare(meanName, "zeros", false, channels), b.declare(varianceName, "ones", false, channels)
	gamma, beta := b.weight("gamma", "ones", channels...), b.weight("beta", "zeros", channels...)

	var y node
	if b.net.Batch.Training && b.layer.trainable {
		if x.Shape.Size() == channels.Size() {
			b.warnOfOneValue("a batch of one sample gives it a single value for each channel", "use larger batches, and drop_remainder: true if only the last is so short; or use layer_norm")
		}
		y, mean, variance = x.Standardize(gamma, n.Epsilon, autodiff.Axes(0, len(x.Shape)-1)...)
		if count := float64(x.Shape.Size() / channels.Size()); n.unbiased && count > 1 {
			variance = variance.Times(count / (count - 1))
		}
		b.net.Moments = append(b.net.Moments,
			Moment{b.net.model.weight(meanName), mean.Reshape(channels...), n.Momentum},
			Moment{b.net.model.weight(varianceName), variance.Reshape(channels...), n.Momentum})
	} else {
		y = x.Sub(mean).Mul(gamma.Div(variance.Plus(n.Epsilon).Apply(program.Sqrt)))
	}
	return y.Add(beta), nil
}

type layerNorm struct {
	Epsilon float64 `spec:"epsilon" default:"1e-3" above:"0" doc:"Added to the variance."`
	single
}

func (n *layerNorm) build(b *builder, in []node) (node, error) {
	x := in[0]
	if err := needChannels(x); err != nil {
		return nil, err
	}
	if x.Shape.Last() == 1 {
		b.warnOfOneValue("its input has a single channel", "remove it, or widen the layer before")
	}
	y, _, _ := x.Standardize(x.Const(1), n.Epsilon, -1)
	return b.affine(y, x.Shape.Last(), x.Shape.Last()), nil
}

type rmsNorm struct {
	Epsilon float64 `spec:"epsilon" default:"1e-6" above:"0" doc:"Added to the mean square."`
	single
}

func (n *rmsNorm) build(b *builder, in []node) (node, error) {
	x := in[0]
	if err := needChannels(x); err != nil {
		return nil, err
	}
	return x.OverRMS(n.Epsilon).Mul(b.weight("gamma", "ones", x.Shape.Last())), nil
}

type groupNorm struct {
	Groups  int     `spec:"groups" default:"32" min:"1" doc:"Must divide the channels."`
	Epsilon float64 `spec:"epsilon" default:"1e-3" above:"0" doc:"Added to the variance."`
	single
}

func (n *groupNorm) build(b *builder, in []node) (node, error) {
	x := in[0]
	if err := needChannels(x); err != nil {
		return nil, err
	}
	channels := x.Shape.Last()
	if channels%n.Groups != 0 {
		return nil, fmt.Errorf("groups is %d, but must divide the %d channels", n.Groups, channels)
	}
	grouped := x.Reshape(x.Shape[0], sample(x).Size()/channels, n.Groups, channels/n.Groups)
	if sample(x).Size() == n.Groups {
		b.warnOfOneValue("each group holds a single value", "use fewer groups")
	}
	y, _, _ := grouped.Standardize(x.Const(1), n.Epsilon, 1, 3)
	return b.affine(y, channels, grouped.Shape[2:]...).Reshape(x.Shape...), nil
}

type instanceNorm struct {
	Epsilon float64 `spec:"epsilon" default:"1e-3" above:"0" doc:"Added to the variance."`
	single
}

func (n *instanceNorm) build(b *builder, in []node) (node, error) {
	x := in[0]
	if len(x.Shape) < 3 {
		return nil, fmt.Errorf("needs an axis of space before the channels, got %v; use layer_norm", sample(x))
	}
	channels := x.Shape.Last()
	if sample(x).Size() == channels {
		b.warnOfOneValue("its input has a single position", "use larger inputs, or fewer pools")
	}
	gamma, beta := b.weight("gamma", "ones", channels), b.weight("beta", "zeros", channels)
	y, _, _ := x.Standardize(gamma, n.Epsilon, autodiff.Axes(1, len(x.Shape)-1)...)
	return y.Add(beta), nil
}
