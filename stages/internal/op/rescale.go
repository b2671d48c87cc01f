package op

import (
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

type rescale struct {
	Scale  float64 `spec:"scale,required" doc:"What each value is multiplied by."`
	Offset float64 `spec:"offset" default:"0" doc:"What is then added."`
	Target
}

func (*rescale) output(in sample.Field) (tensor.Type, error) { return asFloats(in.Type), nil }

func (r *rescale) newNode(sample.Field) node {
	a := new(affine)
	a.set(1, r.factors)
	return a
}

func (*rescale) perChannel() bool { return false }

func (r *rescale) factors(int) (scale, offset float64) { return r.Scale, r.Offset }
