// Package optimizer holds the update rules and the schedules of the learning rate, as torch.optim does.
package optimizer

import (
	"math"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
)

type node = *autodiff.Node

// Kind is the options of one optimizer.
type Kind interface {
	// Rule describes what it does.
	Rule() Rule
}

// Rule is all that a step needs to know of an optimizer.
type Rule struct {
	program.Update
	Slots    []string // the tensors that it keeps for each weight
	Rate     schema.Component[Schedule]
	ClipNorm float64 // 0 for none
	EMA      float64 // the share of the weights' moving average that each update keeps; 0 for no average

	weightDecay float64
	groups      []group
}

// Kinds lists the optimizers.
var Kinds = schema.Registry[Kind]{Noun: "optimizer", Kinds: []schema.Kind[Kind]{
	{Name: "sgd", Doc: "Stochastic gradient descent: v = momentum·v − rate·g; w += v.", New: func() Kind { return new(sgd) }},
	{Name: "adam", Doc: "Adam: w −= rate·√(1 − β2ᵗ)/(1 − β1ᵗ)·m/(√v + ε).", New: func() Kind { return new(adam) }},
	{Name: "adamw", Doc: "adam, with weight decay by default.", New: func() Kind { return new(adamW) }},
	{Name: "rmsprop", Doc: "RMSProp: w −= rate·g/√(v + ε).", New: func() Kind { return new(rmsProp) }},
}}

// StepSize is the rate that the Update takes for update number t, counted from 1.
func (r Rule) StepSize(rate, t *autodiff.Node) *autodiff.Node {
	if r.Rule != program.Adam {
		return rate
	}
	return rate.Mul(biasCorrection(r.Beta2, t).Apply(program.Sqrt)).Div(biasCorrection(r.Beta1, t))
}

// biasCorrection is 1 - βᵗ. Subtracting would lose half of float32's digits, so it uses 1 - e⁻²ˣ = 2·tanh x/(1 + tanh x).
func biasCorrection(beta float64, t node) node {
	tanh := t.Times(-math.Log(beta) / 2).Apply(program.Tanh)
	return tanh.Times(2).Div(tanh.Plus(1))
}

// commonOptions holds the options that every optimizer has.
type commonOptions struct {
	ClipNorm float64 `spec:"clip_norm" above:"0" doc:"Scales a step's whole gradient down to at most this L2 norm."`
	Groups   []group `spec:"groups" doc:"Other settings for some tensors. The first group that matches a tensor holds."`
	EMA      float64 `spec:"ema" min:"0" below:"1" doc:"Keeps an exponential moving average of the weights with this momentum, such as 0.999. All but training uses it."`
}

func (o *commonOptions) rule(update program.Update, rate schema.Component[Schedule], weightDecay float64, slots ...string) Rule {
	return Rule{Update: update, Slots: slots, Rate: rate, ClipNorm: o.ClipNorm, EMA: o.EMA, weightDecay: weightDecay, groups: o.Groups}
}

type decaying struct {
	WeightDecay float64 `spec:"weight_decay" min:"0" doc:"Each step first takes rate·weight_decay·w off every trainable tensor."`
}

type sgd struct {
	schema.Place
	LearningRate schema.Component[Schedule] `spec:"learning_rate" default:"0.01" doc:"A number or a schedule."`
	Momentum     float64                    `spec:"momentum" min:"0" max:"1" doc:"The fraction of the velocity that each step keeps."`
	Nesterov     bool                       `spec:"nesterov" doc:"Steps by momentum·v − rate·g in place of v."`
	commonOptions
	decaying
}

func (o *sgd) Check(faults *schema.Faults) {
	if o.Nesterov && o.Momentum == 0 {
		faults.NamedWarnf(warning.NoEffect, o.At("nesterov"), "nesterov has no effect without momentum; set that too, such as to 0.9")
	}
}

func (o *sgd) Rule() Rule {
	r := o.rule(program.Update{Beta1: o.Momentum}, o.LearningRate, o.WeightDecay)
	if o.Momentum > 0 {
		r.Rule, r.Slots = program.Momentum, []string{"velocity"}
		if o.Nesterov {
			r.Rule = program.Nesterov
		}
	}
	return r
}

type adamOptions struct {
	LearningRate schema.Component[Schedule] `spec:"learning_rate" default:"1e-3" doc:"A number or a schedule."`
	Beta1        float64                    `spec:"beta1" default:"0.9" min:"0" below:"1" doc:"The momentum of the gradient's average, m."`
	Beta2        float64                    `spec:"beta2" default:"0.999" min:"0" below:"1" doc:"The momentum of its square's average, v."`
	Epsilon      float64                    `spec:"epsilon" default:"1e-7" above:"0" doc:"Added to √v."`
	commonOptions
}

func (o *adamOptions) withDecay(weightDecay float64) Rule {
	update := program.Update{Rule: program.Adam, Beta1: o.Beta1, Beta2: o.Beta2, Epsilon: o.Epsilon}
	return o.rule(update, o.LearningRate, weightDecay, "m", "v")
}

type adam struct {
	adamOptions
	decaying
}

func (o *adam) Rule() Rule { return o.withDecay(o.WeightDecay) }

type adamW struct {
	adamOptions
	WeightDecay float64 `spec:"weight_decay" default:"0.004" min:"0" doc:"Each step first takes rate·weight_decay·w off every trainable tensor."`
}

func (o *adamW) Rule() Rule { return o.withDecay(o.WeightDecay) }

type rmsProp struct {
	LearningRate schema.Component[Schedule] `spec:"learning_rate" default:"1e-3" doc:"A number or a schedule."`
	Rho          float64                    `spec:"rho" default:"0.9" min:"0" below:"1" doc:"The momentum of the squared gradient's average, v."`
	Epsilon      float64                    `spec:"epsilon" default:"1e-7" above:"0" doc:"Added to v."`
	commonOptions
	decaying
}

func (o *rmsProp) Rule() Rule {
	update := program.Update{Rule: program.RMSProp, Beta2: o.Rho, Epsilon: o.Epsilon}
	return o.rule(update, o.LearningRate, o.WeightDecay, "v")
}
