package op

import (
	"fmt"
	"math"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

type randomBrightness struct {
	MaxDelta float64 `spec:"max_delta,required" min:"0" doc:"The most that is added or taken away. For uint8 and uint16, which keep their type, it is a share of white."`
	Chance
	Target
}

func (*randomBrightness) traits() trait { return isRandom }

func (r *randomBrightness) output(in sample.Field) (tensor.Type, error) {
	if w := white(in.Type.DType); w > 1 && r.MaxDelta > 1 {
		return tensor.Type{}, fmt.Errorf("takes max_delta as a share of white for %v; write %v/%v", in.Type.DType, r.MaxDelta, w)
	}
	return colorOutput(in.Type), nil
}

func (r *randomBrightness) outputRange(s site, in sample.Range) sample.Range {
	dtype := s.step.in.Type.DType
	delta := r.MaxDelta * white(dtype)
	out := in.Between(in.Low-delta, in.High+delta)
	switch {
	case white(dtype) > 1:
		return out.Clamped(0, white(dtype))
	case unscaled(in) && delta > 0 && delta <= 1:
		return s.warnOfScale(in, "random_brightness with a max_delta of %v changes almost nothing: for %v it is an amount, not a share of white; "+
			"move it after the rescale, or write %.4g", delta, dtype, delta*in.Magnitude())
	case scaledDown(in) && delta > 2*(in.High-in.Low):
		return s.warnOfScale(in, "random_brightness with a max_delta of %v drowns the picture; write a share of that range, such as %v/255", delta, delta)
	}
	return out
}

func (r *randomBrightness) newNode(in sample.Field) node {
	return &brightnessNode{maxDelta: r.MaxDelta * white(in.Type.DType)}
}

type brightnessNode struct {
	affine
	maxDelta float64
}

func (l *brightnessNode) bind(b binding) error {
	l.set(1, func(int) (float64, float64) { return 1, (2*b.key.Float64(0) - 1) * l.maxDelta })
	return l.affine.bind(b)
}

// white is the brightest value of the types that pictures are stored in, and 1 for the others.
func white(dtype tensor.DType) float64 {
	switch dtype {
	case tensor.Uint8:
		return math.MaxUint8
	case tensor.Uint16:
		return math.MaxUint16
	}
	return 1
}

// colorOutput is the output of an op that changes colours: uint8 and uint16 keep their type, as in tf.image.
func colorOutput(t tensor.Type) tensor.Type {
	if white(t.DType) > 1 {
		return t
	}
	return asFloats(t)
}
