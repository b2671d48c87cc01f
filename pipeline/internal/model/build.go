package model

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/expr"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

type node = *autodiff.Node

// primitive is a kind of layer that adds nodes to a graph. Its inputs are Float32, unless it is also exact.
type primitive interface {
	build(b *builder, in []node) (node, error)
}

// These are only ever parts of larger layers, so no registry checks them.
var _ = []primitive{(*product)(nil), (*firstTokenType)(nil), (*countedPositions)(nil), (*gridPositions)(nil), (*layerScale)(nil), (*firstToken)(nil), (*residual)(nil)}

// exact marks a primitive that takes its inputs in their own types.
type exact interface{ exact() }

// Batch is what a model is built against: one batch of one dataset, in a graph.
type Batch struct {
	Graph    *autodiff.Graph
	State    StateProvider
	Dataset  string
	Fields   map[string]*autodiff.Node // axis 0 is the batch
	Classes  []string                  // the names of the classes in the field label, if it has any
	Training bool
	Cache    *Cache // nil unless the batch is one token that continues a sequence
}

// StateProvider gives the nodes for what lasts between batches.
type StateProvider interface {
	Weight(w *Weight) *autodiff.Node
	// Step gives the Int32 scalars that dropout depends on: the step's number, and the batch's place in it.
	Step() (step, place *autodiff.Node)
	// Stage is the pipeline stage that runs a layer.
	Stage(layer string) int
}

// Net is a model's forward pass on one batch.
type Net struct {
	Batch Batch
	// Layers holds the output of each of the model's Layers. After a fault, some are nil.
	Layers []*autodiff.Node
	// Moments are the batch's statistics that moving averages follow.
	Moments []Moment
	// Ranges must hold for the batch's fields.
	Ranges []Range
	// Cached is what a Cache must hold of this batch.
	Cached []Cached

	model  *Model
	faults *schema.Faults
	values map[string]node // of the layers so far, and the parameters
}

// Moment is a statistic of one batch, and the weight that averages it.
type Moment struct {
	Average  *Weight
	Value    *autodiff.Node
	Momentum float64
}

// Build adds the model to a graph.
func (m *Model) Build(batch Batch, faults *schema.Faults) *Net {
	net := &Net{Batch: batch, model: m, faults: faults, values: map[string]node{}}
	for _, p := range m.spec.Parameters {
		net.refuseField(p.Name, "parameter", p.Place)
		batch.Graph.Origin = program.Origin{Layer: p.Name}
		b := builder{net: net, layer: &Layer{Name: p.Name, place: p.Place, trainable: true}}
		net.values[p.Name] = b.run(func() (node, error) {
			return b.declare(p.Name, p.Value.Init, !m.frozenByLoRA(p.Name, nil), p.Value.Shape), nil
		})
	}
	for _, layer := range m.Layers {
		batch.Graph.Origin = program.Origin{Layer: layer.Name, Stage: batch.State.Stage(layer.Name), Model: true}
		net.refuseField(layer.Name, "layer", layer.place.At("name"))
		net.values[layer.Name] = net.build(layer)
		net.Layers = append(net.Layers, net.values[layer.Name])
	}
	m.whole = m.whole || !slices.Contains(net.Layers, nil)
	return net
}

// Whole reports whether every layer has been built, so that all the Weights are known.
func (m *Model) Whole() bool { return m.whole }

func (n *Net) refuseField(name, noun string, at schema.Place) {
	if _, ok := n.Batch.Fields[name]; ok {
		n.faults.Errorf(at, "a %s and a field are both named %q; give the %s another name", noun, name, noun)
	}
}

func (n *Net) build(layer *Layer) node {
	in := make([]node, len(layer.inputs))
	_, keepTypes := layer.primitive.(exact)
	for i, input := range layer.inputs {
		if in[i] = n.read(input); in[i] != nil && !keepTypes {
			in[i] = in[i].Cast(tensor.Float32)
		}
	}
	if layer.primitive == nil || slices.Contains(in, nil) {
		return nil
	}
	b := builder{net: n, layer: layer}
	var shapes sampleShapes
	for _, x := range in {
		shapes.in = append(shapes.in, sample(x))
	}
	out := b.run(func() (node, error) { return layer.primitive.build(&b, in) })
	if out != nil && !n.model.whole {
		shapes.out = sample(out)
		layer.shapes = shapes
	}
	return out
}

// Output is the value of the last layer.
func (n *Net) Output() *autodiff.Node { return n.Layers[len(n.Layers)-1] }

// Outputs gives the values of some layers, or with none the last one's.
func (n *Net) Outputs(layers []int) []*autodiff.Node {
	if len(layers) == 0 {
		return []node{n.Output()}
	}
	outputs := make([]node, len(layers))
	for i, layer := range layers {
		outputs[i] = n.Layers[layer]
	}
	return outputs
}

// Find gives the layer, parameter or field that a name in the spec means. It gives nil after a fault.
func (n *Net) Find(name string, at schema.Place) *autodiff.Node {
	if layer, ok := n.model.aliases[name]; ok {
		return n.values[layer]
	}
	if name == "output" {
		return n.Output()
	}
	return n.read(reference{name, at})
}

func (n *Net) read(r reference) node {
	if r.name == "" {
		return n.input()
	}
	if value, ok := n.values[r.name]; ok {
		return value
	}
	if field, ok := n.Batch.Fields[r.name]; ok || n.Batch.Fields == nil {
		return field
	}
	_, later := n.model.aliases[r.name]
	switch {
	case later || r.name == "output":
		n.faults.Errorf(r.place, "%q does not come before this layer; a layer can only read earlier ones", r.name)
	case r.name == "input":
		n.faults.Errorf(r.place, `outside a block, "input" could mean the model's input or the layer before; write the field's or the layer's name`)
	default:
		known := slices.Concat(n.Batch.FieldNames(), n.model.spec.Parameters.Names(), n.model.Names())
		n.faults.Errorf(r.place, "%q is no layer, parameter or field of data.%s%s", r.name, n.Batch.Dataset, schema.Suggest(r.name, known))
	}
	return nil
}

// FieldNames lists the fields in order.
func (b Batch) FieldNames() []string { return slices.Sorted(maps.Keys(b.Fields)) }

func (n *Net) input() node {
	if n.Batch.Fields == nil { // The dataset has faults of its own.
		return nil
	}
	return n.Batch.Fields[n.model.InputField(n.Batch.Dataset, n.Batch.FieldNames(), n.faults)]
}

// InputField gives the one of a dataset's fields that the model reads, or "" after a fault.
func (m *Model) InputField(dataset string, fields []string, faults *schema.Faults) string {
	at := slices.Index(fields, m.spec.Input)
	if m.spec.Input == "" {
		at = stages.DefaultField(fields)
	}
	if at >= 0 {
		return fields[at]
	}
	if name := m.spec.Input; name != "" {
		faults.Errorf(m.spec.At("input"), "data.%s has no field %q%s", dataset, name, schema.Suggest(name, fields))
	} else {
		faults.Errorf(m.spec.Place, "data.%s has no field image or x; set model.input to one of %s", dataset, strings.Join(fields, ", "))
	}
	return ""
}

// Evaluate adds an expression to the graph, whose inputs stand for its names. It warns where the expression pairs each
// sample with every other by broadcasting.
func (n *Net) Evaluate(e *expr.Expr, inputs []*autodiff.Node, at schema.Place) (*autodiff.Node, error) {
	return e.BuildOnBatch(n.Batch.Graph, inputs, func(text string, a, b tensor.Shape) {
		n.faults.NamedWarnf(warning.BatchBroadcast, at, "in %s, broadcasting %v against %v lines the batch axis up with another, "+
			"so samples are compared with other samples; give both the same number of axes, with a reshape or a sum over the last one", text, a, b)
	})
}

// builder is what one layer builds with.
type builder struct {
	net   *Net
	layer *Layer
	err   error // the first fault in declaring a weight
}

// errReported is for a layer that cannot be built because of a fault that has its own message already.
var errReported = errors.New("a fault was reported before")

func (b *builder) run(build func() (node, error)) node {
	out, err := build()
	if err == nil {
		err = b.err
	}
	if err == nil {
		err = out.Check()
	}
	if err == nil || errors.Is(err, errReported) {
		return out
	}
	if dataset := b.net.Batch.Dataset; dataset != "train" {
		err = fmt.Errorf("on data.%s, %w", dataset, err)
	}
	b.net.faults.Errorf(b.layer.place, "%s: %v", b.layer.Name, err)
	return nil
}
