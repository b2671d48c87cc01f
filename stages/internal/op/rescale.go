package op

import (
	"math"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

type rescale struct {
	Scale  float64 `spec:"scale,required" doc:"What each value is multiplied by."`
	Offset float64 `spec:"offset" default:"0" doc:"What is then added."`
	Target
}

func (*rescale) output(in sample.Field) (tensor.Type, error) { return asFloats(in.Type), nil }

func (r *rescale) outputRange(s site, in sample.Range) sample.Range {
	switch out := in.Scaled(r.Scale, r.Offset); {
	case scaledDown(in) && r.Scale > 0 && r.Scale <= 1.0/100:
		return s.warnOfScale(in, "it has been scaled already, and this rescale leaves %v; remove one of the two", out)
	case in.High == math.MaxUint16 && s.unscaledPicture(in) && r.Scale >= 1.0/256 && r.Scale <= 1.0/127:
		return s.warnOfScale(in, "a scale that is meant for 8 bits leaves %v; divide by 65535, or by the brightest value that occurs", out)
	case s.unscaledPicture(in) && r.Scale >= 100:
		return s.warnOfScale(in, "multiplying by %v leaves %v; to divide, write 1/%[1]v", r.Scale, out)
	default:
		return out
	}
}

func (r *rescale) newNode(sample.Field) node {
	a := new(affine)
	a.set(1, r.factors)
	return a
}

func (*rescale) perChannel() bool { return false }

func (r *rescale) factors(int) (scale, offset float64) { return r.Scale, r.Offset }
