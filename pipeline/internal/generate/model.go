package generate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/schema"
)

// present is the field that marks which positions of a padded batch hold tokens.
const present = "present"

// Model is a model that gives a score for each token of a vocabulary, at each position of a text.
type Model struct {
	network *model.Model
	fields  map[string]tensor.Type // of one sample
	input   string                 // the field that holds the tokens

	sample        *graph // on the input of one sample
	context       int    // the most tokens that it reads
	vocabulary    int    // the tokens that it can both take and give
	probabilities bool
	uncached      string // the layer that keeps it from taking one token at a time, if any does
}

// NewModel checks that a network is a language model for a tokenizer of the given size. The fields are those of one
// training sample.
func NewModel(network *model.Model, fields map[string]tensor.Type, tokenizerSize int) (*Model, error) {
	m := &Model{network: network, fields: fields}
	if err := m.findInput(); err != nil {
		return nil, err
	}
	length := fields[m.input].Shape[0]
	var err error
	if m.sample, err = m.build(length, 0, nil); err != nil {
		return nil, err
	}
	net := m.sample.net
	m.vocabulary, m.probabilities = tokenizerSize, net.FinalProbabilities(net.Output()) != ""
	for _, r := range net.Ranges {
		if r.Field == m.input {
			m.vocabulary = min(m.vocabulary, r.Count)
		}
	}
	if shape := net.Output().Shape; len(shape) != 3 || shape[1] != length || shape[2] < m.vocabulary {
		return nil, usage.Errorf("the model's output is %v, but a language model gives %v: for each token, the scores of the next; "+
			"end it with a dense layer of that many units, or give a pretrained one output: logits", shape[min(1, len(shape)):], tensor.Shape{length, m.vocabulary})
	}
	if m.context, m.uncached = length, m.firstUncached(); m.uncached == "" {
		m.context = max(length, network.PublishedContext())
	}
	return m, nil
}

// findInput finds the one field that the output depends on.
func (m *Model) findInput() error {
	g, err := m.build(0, 0, nil)
	if err != nil {
		return err
	}
	read := autodiff.Ancestors(g.net.Output())
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(m.fields)), func(name string) bool { return name == present || !read[g.net.Batch.Fields[name]] })
	if len(names) != 1 || len(m.fields[names[0]].Shape) != 1 {
		return usage.Errorf("the model reads the fields %q, but a language model reads only one sequence of tokens", names)
	}
	m.input = names[0]
	return nil
}

// graph is the model on one text. It is the model's StateProvider.
type graph struct {
	nodes  *autodiff.Graph
	net    *model.Net
	layout layout
}

// The Input region holds the place of the first token, and then the tokens, all as Int32.
var tokensOffset = tensor.Align(4)

// build builds the model on so many tokens. Unless window is 0, they follow those in a cache of that many places.
// The layout may be nil for a graph that never runs. With an error, the layers that failed are nil.
func (m *Model) build(length, window int, l layout) (*graph, error) {
	g := &graph{nodes: autodiff.New(), layout: l}
	batch := model.Batch{Graph: g.nodes, State: g, Dataset: "train", Fields: map[string]*autodiff.Node{}}
	for name, t := range m.fields { // The output depends on no field but the input, and perhaps present.
		shape := slices.Concat(tensor.Shape{1}, t.Shape)
		if m.input != "" && len(t.Shape) > 0 && t.Shape[0] == m.fields[m.input].Shape[0] {
			shape[1] = length
		}
		batch.Fields[name] = g.nodes.Scalar(0).Broadcast(shape)
	}
	if m.input != "" {
		tokens := g.leaf(&program.Buffer{Name: m.input, Region: program.Input, DType: tensor.Int32, Offset: tokensOffset}, 1, length)
		if batch.Fields[m.input] = tokens; batch.Fields[present] != nil {
			batch.Fields[present] = tokens.Equal(tokens) //nolint:gocritic // It is true at every token.
		}
	}
	if window > 0 {
		batch.Cache = &model.Cache{
			Place: g.leaf(&program.Buffer{Name: "place", Region: program.Input, DType: tensor.Int32}),
			Earlier: func(name string, row tensor.Shape) *autodiff.Node {
				return g.state(cacheName(name), slices.Concat(tensor.Shape{1, window}, row))
			},
		}
	}
	var faults schema.Faults
	g.net = m.network.Build(batch, &faults)
	if found := faults.Errors(); len(found) > 0 {
		return g, usage.Wrap(found[0])
	}
	return g, nil
}

func (g *graph) leaf(b *program.Buffer, shape ...int) *autodiff.Node {
	b.Len = tensor.Shape(shape).Size()
	return g.nodes.Leaf(program.Value{Buffer: b, Shape: shape})
}

func (g *graph) state(name string, shape tensor.Shape) *autodiff.Node {
	return g.leaf(&program.Buffer{Name: name, Region: program.State, DType: tensor.Float32, Offset: g.layout[name]}, shape...)
}

func (g *graph) Weight(w *model.Weight) *autodiff.Node { return g.state(w.Name, w.Shape) }
func (*graph) Step() (step, place *autodiff.Node)      { return nil, nil } // Only training has steps.
func (*graph) Stage(string) int                        { return 0 }

// cached lists the tensors whose rows later tokens need, less those of layers that the output does not depend on.
func (g *graph) cached() []model.Cached {
	read := autodiff.Ancestors(g.net.Output())
	return slices.DeleteFunc(slices.Clone(g.net.Cached), func(c model.Cached) bool { return !read[c.Value] })
}

// cacheName cannot be that of a weight, which holds no slash.
func cacheName(name string) string { return "cache/" + name }

// firstUncached names a layer that cannot take one token at a time, or gives "" if all can.
func (m *Model) firstUncached() string {
	length := m.fields[m.input].Shape[0]
	usesCache := map[string]bool{}
	for _, layer := range m.network.Layers {
		usesCache[layer.Name] = layer.UsesCache()
	}
	if layer := firstMixer(m.sample.nodes.Lower("", m.sample.net.Output()), length, usesCache); layer != "" {
		return layer
	}
	if length == 1 { // Nothing tells the axis of the tokens from the others.
		return m.network.Layers[0].Name
	}
	step, err := m.build(1, length, nil)
	if err != nil {
		return m.network.Layers[slices.Index(step.net.Layers, nil)].Name
	}
	return m.firstMisshapen(step, 1)
}

// firstMisshapen names a layer whose output is not as for the sample, but for its length, or gives "" if there is none.
func (m *Model) firstMisshapen(g *graph, length int) string {
	read := autodiff.Ancestors(m.sample.net.Output())
	for i, x := range m.sample.net.Layers {
		if read[x] && x.OfBatch() && (len(x.Shape) < 2 || !g.net.Layers[i].Shape.Equal(x.Shape.With(1, length))) {
			return m.network.Layers[i].Name
		}
	}
	return ""
}

// lookahead explains why the model's output at one position depends on later ones.
func (m *Model) lookahead() error {
	const problem = "the model sees later tokens, which a text that is being written does not have yet"
	for _, layer := range m.network.Layers {
		if layer.Bidirectional() {
			return usage.Errorf("%s: %s is not causal; train a model with causal: true", problem, layer.Name)
		}
	}
	return usage.Errorf("%s; make %s and the layers after it read only earlier positions", problem, m.uncached)
}

func (m *Model) checkShapes(g *graph, length int) error {
	if layer := m.firstMisshapen(g, length); layer != "" {
		return fmt.Errorf("%s does not suit a text of %d tokens", layer, length)
	}
	return nil
}
