// Package objective holds the losses and the metrics, as torch.nn's loss functions and torchmetrics do: all that compares
// a model's output with its targets.
package objective

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/expr"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/schema"
)

type node = *autodiff.Node

// Metric is the options of something that is measured on each batch.
type Metric interface {
	common() *nameOption
	// measure gives the batch's value, a scalar; for an epochMetric, its counts.
	measure(c *batch) (node, error)
}

// Loss is a metric that training can minimise.
type Loss interface {
	Metric
	weight() float64
}

// epochMetric is computed over a whole epoch, from the sum of the batches' counts.
type epochMetric interface {
	finish(counts []float64) float64
}

// Losses lists the kinds of loss.
var Losses = schema.Registry[Loss]{Noun: "loss", Kinds: []schema.Kind[Loss]{
	{Name: "cross_entropy", Doc: "The cross-entropy between logits and target classes, averaged over samples and pixels.", New: func() Loss { return new(crossEntropy) }},
	{Name: "binary_cross_entropy", Doc: "The cross-entropy between logits and targets from 0 to 1, averaged over all elements.", New: func() Loss { return new(binaryCrossEntropy) }},
	{Name: "mse", Doc: "The mean squared error.", New: func() Loss { return new(meanSquaredError) }},
	{Name: "mae", Doc: "The mean absolute error.", New: func() Loss { return new(meanAbsoluteError) }},
	{Name: "huber", Doc: "Quadratic for errors up to delta, and linear beyond.", New: func() Loss { return new(huber) }},
	{Name: "dice_loss", Doc: "1 − dice.", New: func() Loss { return new(diceLoss) }},
	{Name: "dice_ce", Doc: "cross_entropy + dice_loss.", New: func() Loss { return new(diceCrossEntropy) }},
	{Name: "expr", Doc: "A scalar expression of the output, layers, parameters and fields.", New: func() Loss { return new(expression) }},
}}

// Metrics lists the kinds of metric, which include every loss.
var Metrics = schema.Registry[Metric]{Noun: "metric", Kinds: append([]schema.Kind[Metric]{
	{Name: "accuracy", Doc: "The fraction of samples or pixels that are classified correctly.", New: func() Metric { return new(accuracy) }},
	{Name: "top_k", Doc: "The fraction of samples whose class is among the k most likely.", New: func() Metric { return new(topK) }},
	{Name: "iou", Doc: "Intersection over union in the whole epoch; the mean over the classes present.", New: func() Metric { return new(iou) }},
	{Name: "dice", Doc: "(2·Σpt + 1e-6) / (Σp² + Σt² + 1e-6) over pixels; the mean over samples and classes.", New: func() Metric { return new(dice) }},
	{Name: "precision", Doc: "Computed over the whole epoch: for class 1 if there are two classes, and otherwise the mean over the classes present.", New: func() Metric { return new(precision) }},
	{Name: "recall", Doc: "Computed over the whole epoch: for class 1 if there are two classes, and otherwise the mean over the classes present.", New: func() Metric { return new(recall) }},
	{Name: "f1", Doc: "Computed over the whole epoch: for class 1 if there are two classes, and otherwise the mean over the classes present.", New: func() Metric { return new(f1) }},
	{Name: "auc", Doc: "The area under the whole epoch's ROC curve, for two classes.", New: func() Metric { return new(auc) }},
}, lossesAsMetrics()...)}

func lossesAsMetrics() (kinds []schema.Kind[Metric]) {
	for _, k := range Losses.Kinds {
		kinds = append(kinds, schema.Kind[Metric]{Name: k.Name, Doc: k.Doc, New: func() Metric { return k.New() }})
	}
	return kinds
}

// nameOption holds the option that every loss and metric has.
type nameOption struct {
	schema.Place
	Name string `spec:"name" doc:"What it is reported as. Default: its kind."`
}

func (n *nameOption) common() *nameOption { return n }

// weightOption holds the option that every loss has.
type weightOption struct {
	Weight float64 `spec:"weight" default:"1" doc:"Multiplies the value."`
}

func (w weightOption) weight() float64 { return w.Weight }

// Goal says which values of a measure are better.
type Goal int

// The goals. That of an expression is Unknown.
const (
	Lower Goal = iota - 1
	Unknown
	Higher
)

// Measure is one value that a run reports for each epoch.
type Measure struct {
	Name string
	Goal Goal

	parts    []Metric // summed
	weighted bool     // whether losses among them have their weights
}

// Value gives an epoch's value from the sum of what Build gave for each of its batches.
func (m Measure) Value(totals []float64, samples float64) float64 {
	if p, ok := m.parts[0].(epochMetric); ok {
		return p.finish(totals)
	}
	return totals[0] / samples
}

// Set is all that a spec measures.
type Set struct {
	// Measures starts with the loss, where the spec has one.
	Measures []Measure
	kinds    map[Metric]string
}

// New gathers the losses and metrics of a spec. Where the loss has several parts, or a name, each part that its
// name tells apart is reported too, without its weight.
func New(losses []schema.Component[Loss], metrics []schema.Component[Metric], faults *schema.Faults) *Set {
	s := &Set{kinds: map[Metric]string{}}
	total := Measure{Name: "loss", Goal: Lower, weighted: true}
	var parts []Measure
	for _, c := range losses {
		if c.Value != nil && !c.Broken() {
			s.kinds[c.Value] = c.Kind
			total.parts = append(total.parts, c.Value)
			parts = append(parts, Measure{Name: cmp.Or(c.Value.common().Name, c.Kind), Goal: Lower, parts: []Metric{c.Value}})
		}
	}
	if len(parts) > 0 {
		s.Measures = append(s.Measures, total)
	}
	for _, c := range metrics {
		if c.Value != nil && !c.Broken() {
			s.kinds[c.Value] = c.Kind
			s.add(Measure{Name: cmp.Or(c.Value.common().Name, c.Kind), Goal: goalOf(c.Value), parts: []Metric{c.Value}, weighted: true}, faults)
		}
	}
	for i, part := range parts {
		alike := slices.ContainsFunc(slices.Concat(parts[:i], parts[i+1:]), func(other Measure) bool { return other.Name == part.Name })
		if named := part.parts[0].common().Name != ""; named && part.Name != "loss" || len(losses) > 1 && !alike && !s.has(part.Name) {
			s.add(part, faults)
		}
	}
	return s
}

func goalOf(m Metric) Goal {
	switch m.(type) {
	case *expression:
		return Unknown
	case Loss:
		return Lower
	}
	return Higher
}

func (s *Set) has(name string) bool {
	return slices.ContainsFunc(s.Measures, func(m Measure) bool { return m.Name == name })
}

func (s *Set) add(m Measure, faults *schema.Faults) {
	switch at := m.parts[0].common().At("name"); {
	case slices.Contains([]string{"epoch", "step", "learning_rate", "loss"}, m.Name),
		strings.HasPrefix(m.Name, "val_"), strings.HasPrefix(m.Name, "test_"):
		faults.Errorf(at, "a run reports %q by itself; choose another name", m.Name)
	case !expr.IsName(strings.ReplaceAll(m.Name, "-", "_")):
		faults.Errorf(at, "%q cannot name a metric; use letters, digits and _, and start with a letter", m.Name)
	case s.has(m.Name):
		faults.Errorf(at, "two metrics are named %q; give this one another name", m.Name)
	default:
		s.Measures = append(s.Measures, m)
	}
}

// Constants gives the node of a vector that never changes. The name must tell it from all others.
type Constants func(name string, values []float32) *autodiff.Node

// Build measures one batch. It gives the loss, and for each of the Measures what adds up over an epoch's batches.
// After a fault, some are nil.
func (s *Set) Build(net *model.Net, samples int, constants Constants, faults *schema.Faults) (loss *autodiff.Node, sums []*autodiff.Node) {
	b := &batch{net: net, constants: constants, faults: faults}
	values := map[Metric]node{}
	for _, m := range s.Measures {
		net.Batch.Graph.Origin.Layer = m.Name
		for _, part := range m.parts {
			if _, done := values[part]; !done {
				values[part] = b.measure(part, s.kinds[part])
			}
		}
		value := m.sum(values)
		if m.Name == "loss" {
			loss = value
		}
		if _, counts := m.parts[0].(epochMetric); !counts && value != nil {
			value = value.Times(float64(samples))
		}
		sums = append(sums, value)
	}
	return loss, sums
}

func (m Measure) sum(values map[Metric]node) (sum node) {
	for _, part := range m.parts {
		value := values[part]
		if value == nil {
			return nil
		}
		if loss, ok := part.(Loss); ok && m.weighted {
			value = value.Times(loss.weight())
		}
		if sum != nil {
			value = sum.Add(value)
		}
		sum = value
	}
	return sum
}

// batch is what losses and metrics are built against.
type batch struct {
	net       *model.Net
	constants Constants
	faults    *schema.Faults
	kind      string // of the one being built
}

// measure gives nil, with no new fault, where the metric reads a layer that has one.
func (b *batch) measure(m Metric, kind string) node {
	b.kind = kind
	value, err := m.measure(b)
	if err != nil {
		if b.net.Batch.Dataset != "train" {
			err = fmt.Errorf("on data.%s, %w", b.net.Batch.Dataset, err)
		}
		b.faults.Errorf(m.common().Place, "%s: %v", kind, err)
	}
	return value
}
