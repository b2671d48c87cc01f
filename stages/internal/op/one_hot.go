package op

import (
	"slices"

	"github.com/pipe/pipe/internal/kernel/feed"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

type oneHot struct {
	Classes int `spec:"classes,required" min:"1" doc:"Number of classes. A number outside them gives a row of zeros."`
	Target
}

func (o *oneHot) output(in sample.Field) (tensor.Type, error) {
	shape := in.Type.Shape
	if len(shape) > 0 && shape.Last() == 1 {
		shape = shape[:len(shape)-1]
	}
	return tensor.Type{DType: tensor.Float32, Shape: slices.Concat(shape, []int{o.Classes})}, nil
}

func (o *oneHot) outputRange(site, sample.Range) sample.Range {
	return sample.Range{High: 1, Basis: sample.Bounds}
}

func (o *oneHot) newNode(sample.Field) node {
	return &oneHotNode{classes: o.Classes, kernel: feed.NewOneHot(isa.Best(), o.Classes)}
}

type oneHotNode struct {
	in      *Value
	classes int
	kernel  *feed.OneHot
}

func (s *oneHotNode) bind(b binding) error {
	s.in, b.out.granularity, b.out.row = b.in, s.classes, b.in.row*s.classes
	return nil
}

func (s *oneHotNode) read(dst []byte, from int) []byte {
	hot := tensor.View[float32](dst)
	s.kernel.Apply(hot, tensor.View[int32](s.in.spanAs(tensor.Int32, from/s.classes, len(hot)/s.classes)))
	return dst
}
