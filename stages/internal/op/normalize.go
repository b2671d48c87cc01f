package op

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

type normalize struct {
	Mean schema.List[float64] `spec:"mean" resume:"measured" doc:"One number, or one for each channel or column (the last axis). The default is measured on the training samples."`
	Std  schema.List[float64] `spec:"std" resume:"measured" above:"0" doc:"The standard deviation, in the same way."`
	Target

	measured *Moments // set on the copy that a dataset uses
}

func (n *normalize) prepare(s site) bool {
	if len(n.Mean) > 0 && len(n.Std) > 0 {
		return true
	}
	if len(n.Field) > 1 {
		s.compiler.Faults.Errorf(s.op.At("field"), "normalize measures one field at a time; write one for each, or give mean and std")
		return false
	}
	own := *n
	own.measured = newMoments(s, n)
	s.step.op, s.compiler.Moments = &own, append(s.compiler.Moments, own.measured)
	return true
}

func (n *normalize) output(in sample.Field) (tensor.Type, error) {
	last := in.Type.Shape.Last()
	for _, given := range [][]float64{n.Mean, n.Std} {
		if len(given) > 1 && last != tensor.Unknown && len(given) != last {
			return tensor.Type{}, fmt.Errorf("has %d numbers for the last axis of %v; give 1 or %d", len(given), in.Type.Shape, last)
		}
	}
	if len(n.Mean) > 1 && len(n.Std) > 1 && len(n.Mean) != len(n.Std) {
		return tensor.Type{}, errors.New("needs as many numbers in mean as in std")
	}
	return asFloats(in.Type), nil
}

func (n *normalize) outputRange(s site, in sample.Range) sample.Range {
	given := slices.Concat(n.Mean, n.Std)
	switch {
	case len(given) == 0:
	case s.unscaledPicture(in) && slices.Max(given) <= 1 && slices.ContainsFunc(given, isFraction):
		return s.warnOfScale(in, "normalize's mean and std, which are meant for values up to 1, do not suit it; put rescale: 1/%.5g before it", in.High)
	case scaledDown(in) && slices.Max(given) >= 25:
		return s.warnOfScale(in, "normalize's mean and std, which are meant for values up to 255, do not suit it; remove the scaling before it")
	}
	switch {
	case len(given) == 0:
		return standardRange
	case n.measured != nil:
		return sample.Range{}
	}
	out := in.Scaled(n.factors(0))
	for channel := range max(len(n.Mean), len(n.Std)) {
		r := in.Scaled(n.factors(channel))
		out = out.Including(r.Low, r.High)
	}
	return out
}

func (n *normalize) newNode(sample.Field) node {
	mean, std := n.moments()
	a := new(affine)
	a.set(max(len(mean), len(std)), n.factors)
	return a
}

func (n *normalize) moments() (mean, std []float64) {
	if n.measured != nil {
		return n.measured.mean, n.measured.std
	}
	return n.Mean, n.Std
}

func (n *normalize) perChannel() bool { return len(n.Mean) != 1 || len(n.Std) != 1 }

func (n *normalize) factors(channel int) (scale, offset float64) {
	mean, std := n.moments()
	m, s := mean[channel%len(mean)], std[channel%len(std)]
	return 1 / s, -m / s
}
