package model

import (
	"fmt"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/expr"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
)

// several holds the options of a layer that merges its inputs.
type several struct {
	Inputs []string `spec:"inputs,required" doc:"The layers or fields to read."`
	named
}

func (l *several) Check(faults *schema.Faults) {
	if len(l.Inputs) < 2 {
		faults.Errorf(l.At("inputs"), "inputs needs two or more names of layers or fields")
	}
}

func (l *several) reads(s *scope) []reference {
	inputs := make([]reference, len(l.Inputs))
	for i, name := range l.Inputs {
		inputs[i] = s.resolve(name, l.At("inputs").Item(i))
	}
	return inputs
}

func (l *several) mismatch(in []node, i int, need string) error {
	return fmt.Errorf("%s is %v and %s is %v, but %s", l.Inputs[0], sample(in[0]), l.Inputs[i], sample(in[i]), need)
}

type concat struct {
	several
	Axis int `spec:"axis" default:"-1" doc:"The axis of a sample to join along, from 0. A negative one counts from the end."`
}

func (c *concat) build(_ *builder, in []node) (node, error) {
	for i, x := range in {
		switch len(x.Shape) {
		case 0:
			return nil, fmt.Errorf("%s is a scalar, with no batch axis", c.Inputs[i])
		case 1: // one number a sample, such as a column of a table
			in[i] = x.Reshape(x.Shape[0], 1)
		}
	}
	axes := len(sample(in[0]))
	if c.Axis < -axes || c.Axis >= axes {
		return nil, fmt.Errorf("axis is %d, but a sample of %s is %v; use an axis from %d to %d", c.Axis, c.Inputs[0], sample(in[0]), -axes, axes-1)
	}
	axis, which := 1+(c.Axis+axes)%axes, fmt.Sprint("axis ", c.Axis)
	if axis == axes {
		which = "the last axis"
	}
	for i, x := range in {
		if len(x.Shape) != 1+axes || !x.Shape.With(axis, 1).Equal(in[0].Shape.With(axis, 1)) {
			return nil, c.mismatch(in, i, "only "+which+" may differ; add a center_crop or a flatten")
		}
	}
	return autodiff.Concat(axis, in...), nil
}

type add struct{ several }

func (a *add) build(_ *builder, in []node) (node, error) { return a.fold(in, node.Add) }

type multiply struct{ several }

func (m *multiply) build(_ *builder, in []node) (node, error) { return m.fold(in, node.Mul) }

// fold combines the inputs element by element.
func (l *several) fold(in []node, combine func(a, b node) node) (node, error) {
	result := in[0]
	for i, x := range in[1:] {
		if _, err := tensor.Broadcast(result.Shape, x.Shape); err != nil || len(x.Shape) != len(result.Shape) {
			return nil, l.mismatch(in, i+1, "their axes must match; a 1×1 conv2d or a dense layer can change one")
		}
		result = combine(result, x)
	}
	return result, nil
}

type expression struct {
	Value expr.Expr `spec:"value,required" doc:"Axis 0 is the batch. If the layer has an input, the expression calls it input."`
	single
}

func (e *expression) reads(s *scope) []reference {
	var inputs []reference
	usesInput := false
	for _, name := range e.Value.Names() {
		if name == "input" && e.Input != "" {
			inputs, usesInput = append(inputs, e.single.reads(s)...), true
		} else {
			inputs = append(inputs, s.resolve(name, e.At("value")))
		}
	}
	if e.Input != "" && !usesInput {
		s.faults.Errorf(e.At("input"), `the expression never reads this; write "input" in it, or remove the option`)
	}
	return inputs
}

func (e *expression) build(b *builder, in []node) (node, error) {
	return b.net.Evaluate(&e.Value, in, e.At("value"))
}
