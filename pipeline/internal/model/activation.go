package model

import (
	"math"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/warning"
)

// function names an activation function. The empty name changes nothing.
type function string

var functions = map[function]func(x node) node{
	"linear":     func(x node) node { return x },
	"relu":       func(x node) node { return x.Apply(program.ReLU) },
	"relu6":      func(x node) node { return x.Apply(program.ReLU).AtMost(6) },
	"leaky_relu": func(x node) node { return x.Const(0).Less(x).Where(x, x.Times(0.2)) },
	"gelu":       func(x node) node { return x.Apply(program.GELU) },
	"gelu_tanh":  geluTanh,
	"silu":       func(x node) node { return x.Apply(program.SiLU) },
	"sigmoid":    func(x node) node { return x.Apply(program.Sigmoid) },
	"tanh":       func(x node) node { return x.Apply(program.Tanh) },
	"softmax":    node.Softmax,
}

// geluTanh is x·(1 + tanh u)/2 with u = √(2/π)·(x + 0.044715x³), which equals x·sigmoid(2u).
func geluTanh(x node) node {
	scale := 2 * math.Sqrt(2/math.Pi)
	return x.Mul(x.Square().Times(0.044715 * scale).Plus(scale).Mul(x).Apply(program.Sigmoid))
}

func (function) Choices() []string { return choices(functions) }

func (f *function) UnmarshalText(text []byte) error {
	return choose(f, text, "an activation", functions)
}

func (f function) apply(b *builder, x node) node {
	if f == "softmax" && x.Shape.Last() == 1 {
		b.net.faults.NamedWarnf(warning.SoftmaxOfOne, b.layer.place, "%s takes the softmax of a single channel, which is always 1; use sigmoid, or no activation", b.layer.Name)
	}
	if f == "" {
		return x
	}
	return functions[f](x)
}

type activation struct {
	Function function `spec:"function,required" doc:"leaky_relu has slope 0.2, gelu uses erf, gelu_tanh approximates it as GPT-2 does, and softmax takes the last axis."`
	single
}

func (a *activation) build(b *builder, in []node) (node, error) {
	if a.Function == "softmax" {
		if err := needChannels(in[0]); err != nil {
			return nil, err
		}
	}
	return a.Function.apply(b, in[0]), nil
}

// FinalProbabilities gives the activation with which a layer ends if that already makes probabilities, or else "".
func (n *Net) FinalProbabilities(output *autodiff.Node) string {
	for i, layer := range n.model.Layers {
		last, ok := layer.primitive.(interface{ activation() function })
		if ok && n.Layers[i] == output && (last.activation() == "softmax" || last.activation() == "sigmoid") {
			return string(last.activation())
		}
	}
	return ""
}

func (a *activation) activation() function { return a.Function }
func (w weighted) activation() function    { return w.Activation }
