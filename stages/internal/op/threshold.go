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

func (t *threshold) outputRange(s site, in sample.Range) sample.Range {
	switch {
	case in.Strict() && float32(t.At) > float32(in.High) || scaledDown(in) && t.At >= 100:
		s.warnOfScale(in, "a threshold at %v makes them all 0; give it on that scale", t.At)
	case in.Strict() && in.Low < in.High && t.At <= in.Low:
		s.warnOfScale(in, "a threshold at %v makes them all 1, since a value that equals it counts; raise it", t.At)
	case s.unscaledPicture(in) && isFraction(t.At):
		s.warnOfScale(in, "a threshold at %v only tells black from the rest; move it after the rescale, or write 1 if that is meant", t.At)
	}
	return sample.Range{High: 1, Basis: sample.Bounds}
}

func (t *threshold) newNode(sample.Field) node {
	return &thresholdNode{at: t.At, kernel: feed.NewThreshold(isa.Best(), float32(t.At))}
}

type thresholdNode struct {
	pointwise
	at     float64
	kernel *feed.Threshold
}

func (c *thresholdNode) read(dst []byte, from int) []byte {
	if flags := tensor.View[int32](dst); comparedAs(c.in.DType) == tensor.Float32 {
		c.kernel.Apply(flags, c.in.floats(from, len(flags)))
	} else {
		feed.AtLeast(flags, tensor.View[float64](c.in.spanAs(tensor.Float64, from, len(flags))), c.at)
	}
	return dst
}
