package op

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

type transpose struct {
	Axes schema.List[int] `spec:"axes,required" doc:"For each axis of the result, the sample's axis that it is. [1, 2, 0] moves the channels last. A negative axis counts from the end."`
	Target
}

func (*transpose) traits() trait { return keepsRange }

// order gives the axes, counted from the start.
func (t *transpose) order() []int {
	order := slices.Clone(t.Axes)
	for i, axis := range order {
		if axis < 0 {
			order[i] += len(order)
		}
	}
	return order
}

func (t *transpose) output(in sample.Field) (tensor.Type, error) {
	order, rank := t.order(), len(in.Type.Shape)
	out := tensor.Type{DType: in.Type.DType, Shape: make(tensor.Shape, rank)}
	for axis, length := range in.Type.Shape {
		to := slices.Index(order, axis)
		if to < 0 || len(order) != rank {
			return out, fmt.Errorf("needs each of the %d axes of a sample, %v, once, counting from 0; got %v", rank, in.Type.Shape, []int(t.Axes))
		}
		out.Shape[to] = length
	}
	if rank == 0 {
		return out, errors.New("needs axes, but the field is a single number")
	}
	return out, nil
}

func (t *transpose) newNode(sample.Field) node {
	return &transposeNode{order: t.order(), strides: make([]int, len(t.Axes))}
}

// transposeNode gathers its result from the whole input, a run along the last axis at a time.
type transposeNode struct {
	order   []int
	strides []int // for each axis of the result, the elements of the input that one step along it spans
	in      *Value
	shape   tensor.Shape
}

func (t *transposeNode) bind(b binding) error {
	t.in, t.shape = b.in, b.out.Shape
	for i, axis := range t.order {
		t.strides[i] = b.in.Shape[axis+1:].Size()
	}
	return nil
}

func (t *transposeNode) read(dst []byte, from int) []byte {
	switch src := t.in.materialize().Data; t.in.DType.Size() {
	case 1:
		gather(t, dst, src, from)
	case 2:
		gather(t, tensor.View[int16](dst), tensor.View[int16](src), from)
	case 4:
		gather(t, tensor.View[int32](dst), tensor.View[int32](src), from)
	default:
		gather(t, tensor.View[int64](dst), tensor.View[int64](src), from)
	}
	return dst
}

// gather fills dst with the result's elements from a flat index on. It divides only once for each plane of the last two axes.
func gather[T any](t *transposeNode, dst, src []T, from int) {
	last := len(t.shape) - 1
	width, across, height, down := t.shape[last], t.strides[last], 1, 0
	if last > 0 {
		height, down = t.shape[last-1], t.strides[last-1]
	}
	for i := 0; i < len(dst); {
		plane, rest := 0, (from+i)/(width*height)
		for axis := last - 2; axis >= 0; axis-- {
			plane, rest = plane+rest%t.shape[axis]*t.strides[axis], rest/t.shape[axis]
		}
		for y, x := (from+i)/width%height, (from+i)%width; y < height && i < len(dst); y, x = y+1, 0 {
			for at := plane + y*down + x*across; x < width && i < len(dst); x, i, at = x+1, i+1, at+across {
				dst[i] = src[at]
			}
		}
	}
}
