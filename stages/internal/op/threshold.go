package op

import (
	"github.com/pipe/pipe/internal/kernel/feed"
	"github.com/pipe/pipe/internal/kernel/isa"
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

func (t *threshold) newNode(sample.Field) node {
	return &comparer{at: t.At, narrow: feed.NewThreshold(isa.Best(), float32(t.At))}
}

type comparer struct {
	pointwise
	at     float64
	narrow *feed.Threshold
}

func (c *comparer) read(dst []byte, from int) []byte {
	if flags := tensor.View[int32](dst); comparedAs(c.in.DType) == tensor.Float32 {
		c.narrow.Apply(flags, c.in.floats(from, len(flags)))
	} else {
		feed.AtLeast(flags, tensor.View[float64](c.in.spanAs(tensor.Float64, from, len(flags))), c.at)
	}
	return dst
}
