package model

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pipe/pipe/internal/expr"
	"github.com/pipe/pipe/schema"
)

// maxLayers stops blocks that multiply without end.
const maxLayers = 10_000

// composite is a kind of layer that stands for others, which it adds to the scope of its instance.
type composite interface{ expand(inside *scope) }

// reference is the resolved name of a layer's input: a primitive layer, else a parameter or a field.
// The empty name is the model's input.
type reference struct {
	name  string
	place schema.Place
}

// topScope is the scope of the model's own list of layers.
func topScope(m *Model, faults *schema.Faults) *scope {
	s := &scope{model: m, faults: faults, blocks: schema.Registry[Kind]{Noun: Kinds.Noun}, used: map[string]bool{}, trainable: true}
	for _, b := range m.spec.Blocks {
		s.blocks.Kinds = append(s.blocks.Kinds, schema.Kind[Kind]{Name: b.Name, New: func() Kind {
			return &instance{kind: b.Name, block: &b.Value}
		}})
	}
	return s
}

// scope is the model's own list of layers, or the inside of one instance of a composite.
type scope struct {
	// All scopes share these.
	model  *Model
	faults *schema.Faults
	blocks schema.Registry[Kind]
	used   map[string]bool // kinds of layer

	outer     *scope
	kind      string // of the composite
	prefix    string
	trainable bool
	origin    *origin
	input     reference // the instance's
	last      reference // what the next layer reads by default
	counts    map[string]int
}

// addAll adds a written list of layers.
func (s *scope) addAll(layers schema.Raw, args schema.Map[schema.Raw]) {
	var list []schema.Component[Kind]
	if !layers.IsZero() {
		layers.Decode(&list, args, s.faults, s.blocks)
	}
	if len(list) == 0 {
		if !layers.IsZero() && !layers.Broken() {
			s.faults.Errorf(layers.Place, "there are no layers; add at least one")
		}
		list = append(list, schema.Component[Kind]{})
	}
	for _, c := range list {
		if len(s.model.Layers) >= maxLayers {
			s.faults.Errorf(s.model.spec.Layers.Place, "the model has more than %d layers", maxLayers)
			return
		}
		s.used[c.Kind] = true
		s.add(c)
	}
}

// addPart adds a layer that a built-in composite has made, and gives the reference to it.
func (s *scope) addPart(at schema.Place, kind, name string, layer Kind) reference {
	*layer.common() = named{Place: at, Name: name, Trainable: true, builtIn: true}
	s.add(schema.Component[Kind]{Place: at, Kind: kind, Value: layer})
	return s.last
}

// add adds one layer, or all those of a composite. A layer with wrong options keeps its name, so that those which
// read it do not fail too.
func (s *scope) add(c schema.Component[Kind]) {
	options := &named{}
	if c.Value != nil {
		options = c.Value.common()
	}
	name := s.claim(c, options)
	layer := &Layer{Name: name, Kind: c.Kind, place: c.Place, trainable: s.trainable && options.Trainable, origin: s.origin}
	before := len(s.model.Layers)

	if c.Value != nil && !c.Broken() {
		layer.inputs = c.Value.(reader).reads(s)
		if kind, ok := c.Value.(composite); ok {
			kind.expand(s.inside(layer))
		} else {
			layer.primitive = c.Value.(primitive)
		}
	}
	if len(s.model.Layers) == before {
		layer.trainable = layer.trainable && !s.model.frozenByLoRA(name, s.origin)
		s.model.Layers = append(s.model.Layers, layer)
	}
	s.last = reference{name: s.model.Layers[len(s.model.Layers)-1].Name}
	s.model.aliases[name] = s.last.name
}

// inside is the scope within an instance of a composite.
func (s *scope) inside(instance *Layer) *scope {
	inner := *s
	inner.outer, inner.kind, inner.prefix, inner.trainable = s, instance.Kind, instance.Name+".", instance.trainable
	inner.input, inner.last, inner.counts = instance.inputs[0], instance.inputs[0], nil
	return &inner
}

// claim gives a layer its full name.
func (s *scope) claim(c schema.Component[Kind], options *named) string {
	written := options.Name
	if s.counts == nil {
		s.counts = map[string]int{}
	}
	name := s.prefix + cmp.Or(written, fmt.Sprintf("%s_%d", c.Kind, s.counts[c.Kind]))
	s.counts[c.Kind]++

	_, isLayer := s.model.aliases[name]
	_, isParameter := s.model.spec.Parameters.Get(name)
	switch at := c.At("name"); {
	case isLayer:
		s.faults.Errorf(at, "two layers are named %q; give this one another name", name)
	case isParameter:
		s.faults.Errorf(at, "a layer and a parameter are both named %q; give one another name", name)
	case options.builtIn:
	case written == "input":
		s.faults.Errorf(at, `the name "input" is kept for a block's input; choose another`)
	case written != "" && !expr.IsName(strings.ReplaceAll(written, "-", "_")):
		s.faults.Errorf(at, "%q cannot name a layer; use letters, digits and _, and start with a letter", written)
	}
	return name
}

// resolve finds what a name means here: the nearest earlier layer that has it, else a parameter or a field.
func (s *scope) resolve(name string, at schema.Place) reference {
	if name == "input" && (s.outer != nil || len(s.model.Layers) == 0) {
		return reference{s.input.name, at}
	}
	for in := s; in != nil; in = in.outer {
		if layer, ok := s.model.aliases[in.prefix+name]; ok {
			return reference{layer, at}
		}
	}
	return reference{name, at}
}

// reader is every kind of layer: it says what it reads.
type reader interface{ reads(s *scope) []reference }

func (l *single) reads(s *scope) []reference {
	if l.Input == "" {
		return []reference{s.last}
	}
	return []reference{s.resolve(l.Input, l.At("input"))}
}
