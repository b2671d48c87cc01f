package stages

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/preprocessing"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source/tables"
)

// Describe says how the intake makes the model's inputs from decoded values and from a table's columns. A picture may have
// any size, if the ops bring it to the model's. The error names what cannot be described.
func (in *Intake) Describe(inputs []SampleField) (p preprocessing.Pipeline, err error) {
	if in.ContinuesText() {
		return p, nil
	}
	anySize := func(f sample.Field) tensor.Shape {
		shape := slices.Clone(f.Type.Shape)
		for axis := 0; len(shape) > 2 && axis < len(shape)-1; axis++ {
			shape[axis] = tensor.Unknown
		}
		return shape
	}
	ownSize := func(f sample.Field) tensor.Shape { return f.Type.Shape }
	modelSize := func(f sample.Field) tensor.Shape {
		shape := slices.Clone(f.Type.Shape)
		if at := sample.Index(inputs, f.Name); at >= 0 && len(inputs[at].Type.Shape) == len(shape) && len(shape) > 0 {
			copy(shape, inputs[at].Type.Shape[:max(len(shape)-1, 1)])
		}
		return shape
	}
	for _, shapeOf := range []func(sample.Field) tensor.Shape{anySize, ownSize, modelSize} {
		if p, err = in.describeAt(shapeOf, inputs); err == nil {
			break
		}
	}
	return p, err
}

// describeAt gives the sources that are no table's the shapes that shapeOf chooses.
func (in *Intake) describeAt(shapeOf func(sample.Field) tensor.Shape, inputs []SampleField) (p preprocessing.Pipeline, err error) {
	var fields []sample.Field
	for _, f := range in.fields {
		s := preprocessing.Source{Field: f.Name, Type: tensor.Type{DType: cmp.Or(f.Type.DType, tensor.Float32), Shape: shapeOf(f)}}
		var recorded tensor.Shape
		if t, ok := in.findings.Sources[f.Name]; ok {
			recorded = t.Shape
		}
		for _, from := range in.sources {
			if table, t := tables.Describe(from.Value, f.Name, recorded, in.findings.Columns); table != nil {
				s.Table, s.Type = table, t
			}
		}
		p.Sources, fields = append(p.Sources, s), append(fields, sample.Field{Name: f.Name, Type: s.Type})
	}
	for _, written := range in.stages {
		switch stage := written.Value.(type) {
		case *mapStage:
			var steps []preprocessing.Step
			steps, fields, err = DescribeOps(stage.Ops, fields)
			p.Steps = append(p.Steps, steps...)
		case *window:
			fields, err = stack(&p, fields, stage.Size)
		case *batch:
			if slices.ContainsFunc(p.Steps, func(s preprocessing.Step) bool { return slices.Contains(stage.Pad.Names(), s.Output) }) {
				err = errors.New("ops on a field that is padded afterwards")
			}
		default:
			err = fmt.Errorf("the stage %s", written.Kind)
		}
		if err != nil {
			return p, err
		}
	}
	for _, want := range inputs {
		if at := sample.Index(fields, want.Name); at >= 0 && !fields[at].Type.Shape.Equal(want.Type.Shape) {
			return p, fmt.Errorf("a field %s of %v, where the model takes %v", want.Name, fields[at].Type.Shape, want.Type.Shape)
		}
	}
	return p, nil
}

// stack moves a window to the start of a pipeline, whose inputs then have an axis for its rows.
func stack(p *preprocessing.Pipeline, fields []sample.Field, size int) ([]sample.Field, error) {
	lengthen := func(t *tensor.Type) { t.Shape = slices.Concat(tensor.Shape{size}, t.Shape) }
	for i := range p.Sources {
		if lengthen(&p.Sources[i].Type); p.Sources[i].Table != nil {
			p.Sources[i].Table.Leading++
		}
	}
	for i, step := range p.Steps {
		if lengthen(&p.Steps[i].Type); !preprocessing.Elementwise(step.Op) {
			return nil, fmt.Errorf("an op before a window that does more to %s than change each value", step.Output)
		}
	}
	for i := range fields {
		lengthen(&fields[i].Type)
	}
	return fields, nil
}

// DescribeOps gives the steps of some ops of a stored run, and the fields after them. If an op cannot be described, it
// gives the steps before that one, and an error that names it.
func DescribeOps(ops Ops, fields []SampleField) ([]preprocessing.Step, []SampleField, error) {
	c := op.Compiler{Faults: new(schema.Faults), Fields: fields, Pruned: true, Ranges: map[string]sample.Range{}, Gaps: map[string]func() sample.Gaps{}}
	chain := c.Compile(ops)
	if faults := c.Faults.Errors(); len(faults) > 0 {
		return nil, nil, fmt.Errorf("ops that fail: %s", faults[0].Message)
	}
	steps, err := chain.Describe()
	varies := map[string]bool{}
	for _, f := range fields {
		varies[f.Name] = !f.Type.Shape.Known()
	}
	for i, step := range steps {
		switch step.Op.(type) {
		case preprocessing.Expression, preprocessing.Reshape:
			if slices.ContainsFunc(step.Inputs, func(name string) bool { return varies[name] }) {
				return steps[:i], nil, errors.New("an expr or a reshape on a field whose size varies")
			}
		}
		varies[step.Output] = !step.Type.Shape.Known()
	}
	return steps, chain.Out, err
}
