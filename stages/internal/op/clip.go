package op

import (
	"errors"
	"fmt"
	"math"

	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

type clip struct {
	Min *float64 `spec:"min" doc:"The least value."`
	Max *float64 `spec:"max" doc:"The greatest value."`
	Target
}

// bounds gives the range that values of a type are clamped to.
func (c *clip) bounds(dtype tensor.DType) (low, high float64) {
	low, high = math.Inf(-1), math.Inf(1)
	if c.Min != nil {
		low = *c.Min
	}
	if c.Max != nil {
		high = *c.Max
	}
	if dtype.IsFloat() {
		return low, high
	}
	return math.Ceil(low), math.Floor(high)
}

func (c *clip) output(in sample.Field) (tensor.Type, error) {
	if c.Min == nil && c.Max == nil {
		return in.Type, errors.New("needs min, max or both")
	}
	if low, high := c.bounds(in.Type.DType); low > high {
		return in.Type, fmt.Errorf("has no %v value between min %v and max %v", in.Type.DType, *c.Min, *c.Max)
	}
	return in.Type, nil
}

func (c *clip) outputRange(s site, in sample.Range) sample.Range {
	switch low, high := c.bounds(s.step.in.Type.DType); {
	case in.Strict() && in.Low < in.High && (low >= in.High || high <= in.Low):
		return s.warnOfScale(in, "clip makes them all the same; give min and max on that scale")
	case s.unscaledPicture(in) && high <= 1:
		return s.warnOfScale(in, "clip with a max of %v flattens nearly all of them; move it after the rescale", high)
	case scaledDown(in) && high == math.MaxUint8:
		return s.warnOfScale(in, "clip never reaches its max of 255; give min and max on that scale")
	case !in.Known() && c.Min != nil && c.Max != nil:
		return sample.Range{Low: low, High: high, Basis: sample.Bounds}
	default:
		return in.Clamped(low, high)
	}
}

func (c *clip) newNode(in sample.Field) node {
	low, high := c.bounds(in.Type.DType)
	bounds := tensor.Of([]float64{low, high}, 2)
	switch in.Type.DType {
	case tensor.Float32:
		return newClipNode(tensor.Float32, bounds, vec.Clip)
	case tensor.Uint8:
		return newClipNode(tensor.Uint8, bounds, clamp[uint8])
	case tensor.Int64:
		return newClipNode(tensor.Int64, bounds, clamp[int64])
	}
	return newClipNode(tensor.Float64, bounds, clamp[float64])
}

// number lists the types that ops compute in. One of them holds every value of any field.
type number interface {
	uint8 | int64 | float32 | float64
}

// clipNode works in the type T, which holds every value of its field.
type clipNode[T number] struct {
	pointwise
	dtype     tensor.DType // T's
	low, high T
	clamp     func(dst, src []T, low, high T)
}

func newClipNode[T number](dtype tensor.DType, bounds tensor.Tensor, clamp func(dst, src []T, low, high T)) node {
	b := tensor.View[T](bounds.As(dtype).Data)
	return &clipNode[T]{dtype: dtype, low: b[0], high: b[1], clamp: clamp}
}

func (c *clipNode[T]) read(dst []byte, from int) []byte {
	if c.in.DType == c.dtype {
		c.clamp(tensor.View[T](dst), tensor.View[T](c.in.read(dst, from)), c.low, c.high)
		return dst
	}
	wide := c.in.spanAs(c.dtype, from, len(dst)/c.in.DType.Size()) // A converted span is a copy.
	c.clamp(tensor.View[T](wide), tensor.View[T](wide), c.low, c.high)
	sample.Convert(dst, c.in.DType, wide, c.dtype)
	return dst
}

func clamp[T number](dst, src []T, low, high T) {
	for i, v := range src {
		dst[i] = min(max(v, low), high)
	}
}
