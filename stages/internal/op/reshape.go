package op

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

type reshape struct {
	Shape schema.List[int] `spec:"shape,required" min:"-1" doc:"The new shape. One axis may be -1, for whatever is left."`
	Target
}

func (*reshape) traits() trait             { return keepsBytes }
func (*reshape) newNode(sample.Field) node { return new(alias) }

func (r *reshape) output(in sample.Field) (tensor.Type, error) {
	out := tensor.Type{DType: in.Type.DType, Shape: tensor.Shape(r.Shape)}
	fixed, free := out, slices.Index(r.Shape, -1)
	if free >= 0 {
		fixed.Shape = out.Shape.With(free, 1)
	}
	if !fixed.Shape.Known() || slices.Contains(r.Shape, 0) {
		return out, fmt.Errorf("needs axes above 0 and at most one -1, got %v", []int(r.Shape))
	}
	if err := checkSize(fixed); err != nil || !in.Type.Shape.Known() {
		return out, err
	}
	size := in.Type.Shape.Size()
	if free >= 0 {
		out.Shape = out.Shape.With(free, size/fixed.Shape.Size())
	}
	if out.Shape.Size() != size {
		return out, fmt.Errorf("cannot make the %d values of %v into %v", size, in.Type.Shape, tensor.Shape(r.Shape))
	}
	return out, nil
}
