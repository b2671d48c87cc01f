package op

import (
	"math"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

type cast struct {
	DType tensor.DType `spec:"dtype,required" doc:"The new element type."`
	Target
}

func (c *cast) output(in sample.Field) (tensor.Type, error) {
	return tensor.Type{DType: c.DType, Shape: in.Type.Shape}, nil
}

func (c *cast) outputRange(s site, in sample.Range) sample.Range {
	from := s.step.in
	switch {
	case c.DType.IsFloat() || c.DType == from.Type.DType:
		return in
	case c.DType == tensor.Bool || !in.Known():
		return sample.RangeOf(sample.Field{Name: from.Name, Type: tensor.Type{DType: c.DType, Shape: from.Type.Shape}})
	}
	out := in.Clamped(sample.Limits(c.DType))
	switch {
	case from.Type.DType.IsFloat() && (scaledDown(in) || in.Strict() && isFraction(float64(float32(in.Magnitude())))):
		return s.warnOfScale(in, "a cast to %v, which cuts off fractions, makes most of them 0; cast before scaling down, or scale up first", c.DType)
	case (in.Basis == sample.Exact && out != in) || sample.IsPicture(from) && out.High < 0.55*in.High:
		return s.warnOfScale(in, "a cast to %v, which keeps only %v, makes all the others equal to its limits; rescale first, or clip if that is meant", c.DType, out)
	}
	return out.Between(math.Trunc(out.Low), math.Trunc(out.High))
}

func (c *cast) newNode(in sample.Field) node {
	if in.Type.DType == c.DType {
		return new(alias)
	}
	return &castNode{to: c.DType}
}

type castNode struct {
	pointwise
	to tensor.DType
}

func (c *castNode) read(dst []byte, from int) []byte {
	sample.Convert(dst, c.to, c.in.span(from, len(dst)/c.to.Size()), c.in.DType)
	return dst
}
