package op

import (
	"errors"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

type argmax struct{ Target }

func (*argmax) output(in sample.Field) (tensor.Type, error) {
	shape := in.Type.Shape
	if len(shape) == 0 {
		return tensor.Type{}, errors.New("needs an axis, but the field is a single number")
	}
	return tensor.Type{DType: tensor.Int32, Shape: shape[:len(shape)-1]}, nil
}

func (*argmax) outputRange(s site, _ sample.Range) sample.Range {
	classes := s.step.in.Type.Shape.Last()
	if classes == tensor.Unknown {
		return sample.Range{}
	}
	return sample.Range{High: float64(classes - 1), Basis: sample.Bounds}
}

func (*argmax) newNode(in sample.Field) node {
	if comparedAs(in.Type.DType) == tensor.Float32 {
		return new(argmaxNode[float32])
	}
	return new(argmaxNode[float64])
}

// argmaxNode gives the first of several greatest values.
type argmaxNode[T float32 | float64] struct {
	in      *Value
	classes int
}

func (c *argmaxNode[T]) bind(b binding) error {
	c.in, c.classes = b.in, b.in.Shape.Last()
	b.out.row = max(b.in.row/c.classes, 1)
	return nil
}

func (c *argmaxNode[T]) read(dst []byte, from int) []byte {
	places := tensor.View[int32](dst)
	values := tensor.View[T](c.in.spanAs(comparedAs(c.in.DType), from*c.classes, len(places)*c.classes))
	for i := range places {
		scores, best := values[i*c.classes:(i+1)*c.classes], 0
		for class, score := range scores {
			if score > scores[best] {
				best = class
			}
		}
		places[i] = int32(best)
	}
	return dst
}
