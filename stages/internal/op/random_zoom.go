package op

import (
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

type randomZoom struct {
	Margin float64 `spec:"margin,required" min:"0" below:"0.5" doc:"The greatest share that is cut off a side."`
	Sampling
	Chance
	Target
}

func (*randomZoom) traits() trait { return isRandom | isGeometric | takesVolumes }
func (z *randomZoom) output(in sample.Field) (tensor.Type, error) {
	return sameSpace(in, z.sampled(in))
}

func (z *randomZoom) newNode(in sample.Field) node {
	return newResizeNode(z.interpolates(in.Name), z.window, z.planes)
}

func (z *randomZoom) window(m image, key random.Key) (ys, xs interval) {
	return z.cut(m.height, key.With(0)), z.cut(m.width, key.With(1))
}

func (z *randomZoom) planes(m image, key random.Key) interval { return z.cut(m.depth, key.With(2)) }

func (z *randomZoom) cut(n int, key random.Key) interval {
	most := int(z.Margin * float64(n))
	before, after := between(0, most, key.Float64(0)), between(0, most, key.Float64(1))
	return interval{before, n - before - after}
}
