package infer

import (
	"context"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/dynamic"
	"github.com/pipe/pipe/pipeline/internal/engine"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/schema"
)

// Tensors describes the model's own inputs and outputs for one sample. An axis is tensor.Unknown if its length may vary.
func (l *Loaded) Tensors() (inputs, outputs []result.FieldType, _ error) {
	m := l.members[0]
	describe := func(shorter bool) (types []tensor.Type, s *engine.Shapes, err error) {
		for _, input := range m.inputs {
			t := input.Type()
			if shorter && m.intake.VariesInLength(input.Name) {
				t.Shape = t.Shape.With(0, t.Shape[0]-1)
			}
			types = append(types, t)
		}
		s, err = m.engine.Describe(types)
		return types, s, err
	}
	types, shapes, err := describe(false)
	if err != nil {
		return nil, nil, err
	}
	otherTypes, other := types, shapes
	if m.intake != nil {
		if t, s, err := describe(true); err == nil {
			otherTypes, other = t, s
		}
	}
	for i, t := range types {
		inputs = append(inputs, result.FieldType{Name: m.inputs[i].Name, DType: t.DType, Shape: dynamic.Shape(t.Shape, otherTypes[i].Shape)})
	}
	names := append(slices.Clip(m.section.Outputs), "output")
	for i, shape := range shapes.Outputs {
		outputs = append(outputs, result.FieldType{Name: names[i], DType: tensor.Float32, Shape: dynamic.Shape(shape, other.Outputs[i])})
	}
	return inputs, outputs, nil
}

// Infer runs the model alone on a batch, with none of the run's ops before it or after it.
func (l *Loaded) Infer(ctx context.Context, fields []result.Field) (outputs []result.Field, _ error) {
	if len(l.members) > 1 {
		return nil, usage.Errorf("each fold has inputs of its own, since it measured its own preprocessing; name one fold's folder, or send files")
	}
	m := l.members[0]
	inputs, err := m.arrange(fields)
	if err != nil {
		return nil, err
	}
	tensors, err := m.engine.Forward(ctx, inputs)
	names := append(slices.Clip(m.section.Outputs), "output")
	for i, t := range tensors {
		outputs = append(outputs, result.Field{Name: names[i], Tensor: t})
	}
	return outputs, err
}

// arrange checks a caller's tensors, and puts them in the order of the model's inputs.
func (m *member) arrange(fields []result.Field) ([]tensor.Tensor, error) {
	inputs, names := make([]tensor.Tensor, len(m.inputs)), make([]string, len(m.inputs))
	for i, input := range m.inputs {
		names[i] = input.Name
	}
	for _, f := range fields {
		at := slices.Index(names, f.Name)
		if at < 0 {
			return nil, usage.Errorf("the model has no input %.60q%s", f.Name, schema.Suggest(f.Name, names))
		}
		want := m.inputs[at].Type()
		if len(f.Shape) > 1 && len(want.Shape) > 0 && f.Shape[1] < want.Shape[0] && m.intake != nil && m.intake.VariesInLength(f.Name) {
			want.Shape = want.Shape.With(0, f.Shape[1])
		}
		switch {
		case inputs[at].Shape != nil:
			return nil, usage.Errorf("the input %s is given twice", f.Name)
		case len(f.Shape) == 0 || f.DType != want.DType || !f.Shape[1:].Equal(want.Shape):
			return nil, usage.Errorf("the input %s is %v, but must be a batch of %v, with the samples along a first axis", f.Name, f.Type, want)
		case f.Check() != nil || len(f.Data) != f.Bytes() || f.Shape[0] < 1:
			return nil, usage.Errorf("the input %s has %d bytes, which do not fill its shape %v, or it has no samples", f.Name, len(f.Data), f.Shape)
		case f.Shape[0] != fields[0].Shape[0]:
			return nil, usage.Errorf("the input %s has %d samples, but %s has %d", f.Name, f.Shape[0], fields[0].Name, fields[0].Shape[0])
		}
		inputs[at] = f.Tensor
	}
	if at := slices.IndexFunc(inputs, func(t tensor.Tensor) bool { return t.Shape == nil }); at >= 0 {
		return nil, usage.Errorf("the input %s is missing", names[at])
	}
	return inputs, nil
}
