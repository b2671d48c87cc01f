package op

import (
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

type threshold struct {
	At float64 `spec:"at,required" doc:"The least value that gives 1."`
	Target
}

func (*threshold) output(in sample.Field) (tensor.Type, error) {
	return tensor.Type{DType: tensor.Int32, Shape: in.Type.Shape}, nil
}

func (t *threshold) newNode(in sample.Field) node {
	if comparedAs(in.Type.DType) == tensor.Float32 {
		return &comparer[float32]{at: float32(t.At)}
	}
	return &comparer[float64]{at: t.At}
}

type comparer[T float32 | float64] struct {
	pointwise
	at T
}

func (c *comparer[T]) read(dst []byte, from int) []byte {
	flags, at := tensor.View[int32](dst), c.at
	values := tensor.View[T](c.in.spanAs(comparedAs(c.in.DType), from, len(flags)))
	for i, v := range values[:len(flags)] {
		var flag int32
		if v >= at {
			flag = 1
		}
		flags[i] = flag
	}
	return dst
}
