package op

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/regrid"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// lineage gives the steps that make a field of the result, and the input field that they start from. Where an op reads
// several fields, it follows the first.
func (c Chain) lineage(field int) (steps []step, input int) {
	for _, s := range slices.Backward(c.steps) {
		if s.field == field {
			if steps = append(steps, s); len(s.inputs) > 0 && !slices.Contains(s.inputs, field) {
				field = s.inputs[0]
			}
		}
	}
	slices.Reverse(steps)
	return steps, field
}

// Follow says where a file's voxels end up in a field of the result. Start says where they are in an input field.
func (c Chain) Follow(field int, start func(input string) (regrid.Placement, error)) (p regrid.Placement, err error) {
	steps, input := c.lineage(field)
	if input >= len(c.In) {
		return p, fmt.Errorf("field %q is not made from a file", c.Out[field].Name)
	}
	if p, err = start(c.In[input].Name); err != nil {
		return p, err
	}
	for _, s := range steps {
		in := sample.Field{Name: s.in.Name, Type: tensor.Type{DType: s.in.Type.DType, Shape: append(p.Size[:], 1)}, Volume: true}
		moves := s.op.traits()&isGeometric != 0
		switch o := s.op.(type) {
		case *cropOrPad:
			if moves = !s.in.Volume; !moves {
				p.Centre([3]int(o.Size.Along(3)))
			}
		case *resize:
			out, err := o.output(in)
			if moves = err != nil || !s.in.Volume; !moves {
				p.Resize([3]int(out.Shape))
			}
		case *slice:
			moves = o.axisOf(s.in.Type.Shape) < 3
		case *transpose, *reshape:
			moves = true
		}
		if moves {
			return p, fmt.Errorf("%s moves the voxels of %q in a way that cannot be undone, as crop_or_pad and resize can", c.Kinds[s.number], s.in.Name)
		}
	}
	return p, nil
}
