package model

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/pretrained"
	"github.com/pipe/pipe/schema"
)

// pretrainedModel is the layer pretrained. It expands into ordinary layers, whose weights start from the published ones.
type pretrainedModel struct {
	From   schema.Path         `spec:"from,required" doc:"hf://OWNER/NAME, or a folder as save_pretrained writes it."`
	Output string              `spec:"output" default:"pooled" enum:"pooled,features,logits" doc:"A vector for each sample, the last map or hidden states, or the result of the model's own head."`
	Ignore schema.List[string] `spec:"ignore" doc:"Settings in config.json that pipe does not know, and that change nothing of what the model computes."`
	single
}

// origin is the published model that some layers are part of.
type origin struct {
	*pretrained.Model
	manifest *pretrained.Manifest
	prefix   string // of the layers' names
	place    schema.Place
	logits   bool // whether it ends in its own head
}

func (p *pretrainedModel) expand(s *scope) {
	name := strings.TrimSuffix(s.prefix, ".")
	o, head, err := p.describe(s.model.kept[name])
	if err != nil {
		s.faults.Errorf(p.At("from"), "%v", err)
		return
	}
	o.prefix, s.origin, s.model.origins = s.prefix, o, append(s.model.origins, o)
	parts := parts{s, p.Place}
	if o.ResNet != nil {
		parts.resNet(o.ResNet)
	} else {
		parts.transformer(o.Transformer)
	}
	for _, step := range head {
		parts.step(step)
	}
}

// describe reads the model's configuration, unless a run has kept it. It also gives the layers that make the output.
func (p *pretrainedModel) describe(kept *pretrained.Manifest) (o *origin, head []pretrained.Step, err error) {
	o = &origin{manifest: kept, place: p.At("from"), logits: p.Output == "logits"}
	if kept == nil || kept.From != string(p.From) {
		if o.manifest, err = pretrained.ReadManifest(context.Background(), string(p.From)); err != nil {
			return nil, nil, err
		}
	}
	if o.Model, err = pretrained.Describe(o.manifest, p.Ignore); err != nil {
		return nil, nil, err
	}
	switch p.Output {
	case "pooled":
		head = []pretrained.Step{{Kind: pretrained.Pool, Name: "pool"}}
	case "logits":
		head, err = o.Head()
	}
	return o, head, err
}

// parts adds the layers of a published model to its scope.
type parts struct {
	*scope
	at schema.Place
}

func (p parts) add(kind, name string, layer Kind) reference {
	return p.addPart(p.at, kind, name, layer)
}

func (p parts) dense(name string, units int, activation string, bias bool) reference {
	return p.add("dense", name, &dense{Units: units, weighted: weighted{Activation: function(activation), Bias: bias}})
}

func (p parts) dropout(name string, rate float64) {
	if rate > 0 {
		p.add("dropout", name, &dropout{Rate: rate})
	}
}

func (p parts) dropPath(name string, rate float64) {
	if rate > 0 {
		p.add("drop_path", name, &dropPath{Rate: rate})
	}
}

// multiply multiplies the layer before by another.
func (p parts) multiply(name string, other reference) {
	p.add("multiply", name, &product{other: other})
}

func (p parts) step(step pretrained.Step) {
	switch t := p.origin.Transformer; step.Kind {
	case pretrained.Pool:
		switch {
		case t == nil:
			p.add("global_avg_pool2d", step.Name, &globalAvgPool[schema.Size2D]{})
		case t.Causal:
			p.add("last_token", step.Name, &lastToken{})
		default:
			p.add("first_token", step.Name, &firstToken{})
		}
	case pretrained.ClassAndMean:
		p.add("first_token", step.Name, &firstToken{withMean: true})
	case pretrained.Dense:
		p.dense(step.Name, step.Units, step.Activation, step.Bias)
	case pretrained.Tied:
		p.add("dense", step.Name, &dense{Tie: "embedding", weighted: weighted{Bias: step.Bias}})
	case pretrained.Norm:
		p.norm(step.Name, t)
	case pretrained.Dropout:
		p.dropout(step.Name, step.Rate)
	}
}

// product multiplies the layer before it by an earlier one, which broadcasts against it.
type product struct {
	named
	other reference
}

func (p *product) reads(s *scope) []reference { return []reference{s.last, p.other} }

func (*product) build(_ *builder, in []node) (node, error) { return in[0].Mul(in[1]), nil }

// published says where a published model has a weight.
type published struct {
	origin *origin
	source pretrained.Source
}

// find gives nil for the weight of a layer that has no origin.
func (o *origin) find(name string, shape tensor.Shape) (*published, error) {
	if o == nil {
		return nil, nil
	}
	source, err := o.Find(strings.TrimPrefix(name, o.prefix), shape)
	return &published{o, source}, err
}

// Pretrained reports whether the weight starts from a published model's, and not from its init.
func (w *Weight) Pretrained() bool { return w.published != nil }

// AllPretrained reports whether the model has weights, and all of them are published ones.
func (m *Model) AllPretrained() bool {
	return len(m.Weights) > 0 && !slices.ContainsFunc(m.Weights, func(w *Weight) bool { return !w.Pretrained() && !w.isAdapter() })
}

// Manifests gives what a run must keep to build the model's pretrained layers again.
func (m *Model) Manifests() pretrained.Manifests {
	manifests := pretrained.Manifests{}
	for _, o := range m.origins {
		manifests[strings.TrimSuffix(o.prefix, ".")] = o.manifest
	}
	return manifests
}

// CheckPretrained warns of tensors that a published model has, but that its configuration has no place for.
func (m *Model) CheckPretrained(faults *schema.Faults) {
	for _, o := range m.origins {
		var used []pretrained.Source
		for _, w := range m.Weights {
			if w.Pretrained() && w.published.origin == o {
				used = append(used, w.published.source)
			}
		}
		if unused := o.Unused(used); len(unused) > 0 {
			faults.NamedWarnf(warning.UnusedWeights, o.place, "the model that config.json describes does not use the files' %s; check that they belong together", some(unused))
		}
	}
}

// startingWeights gives the values that weights have unless a file replaces them. It opens a published model only when
// one of its weights is asked for.
type startingWeights map[*origin]*pretrained.Files

func (s startingWeights) read(ctx context.Context, w *Weight) (tensor.Tensor, error) {
	if !w.Pretrained() {
		return w.Initial(), nil
	}
	o := w.published.origin
	if s[o] == nil {
		files, err := o.manifest.Open(ctx)
		if err != nil {
			return tensor.Tensor{}, fmt.Errorf("loading the pretrained weights: %w", err)
		}
		s[o] = files
	}
	return s[o].Read(w.published.source)
}

func (s startingWeights) close() {
	for _, files := range s {
		files.Close()
	}
}
