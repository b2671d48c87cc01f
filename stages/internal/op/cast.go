package op

import (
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
