package op

import (
	"math"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

type randomGamma struct {
	Lower float64 `spec:"lower,required" above:"0" doc:"The least exponent. One below 1 brightens."`
	Upper float64 `spec:"upper,required" above:"0" doc:"The greatest exponent. One above 1 darkens."`
	Chance
	Target
}

func (*randomGamma) traits() trait               { return isRandom }
func (r *randomGamma) newNode(sample.Field) node { return &gammaNode{options: r} }

func (r *randomGamma) output(in sample.Field) (tensor.Type, error) {
	return colorOutput(in.Type), checkOrder(r.Lower, r.Upper)
}

func (r *randomGamma) outputRange(s site, in sample.Range) sample.Range {
	dtype := s.step.in.Type.DType
	switch {
	case white(dtype) > 1:
	case unscaled(in):
		return s.warnOfScale(in, "random_gamma, which takes 1 for white in %v, changes their scale; move it after the rescale", dtype)
	case in.Basis == sample.Bounds && in.Magnitude() > 1:
		return sample.Range{} // The values may be far smaller than the bounds, and a power would make those look unscaled.
	}
	out := in
	if out.Basis == sample.Exact {
		out.Basis = sample.Bounds
	}
	for _, gamma := range []float64{r.Lower, r.Upper} {
		out = out.Including(applyGamma(in.Low, gamma, white(dtype)), applyGamma(in.High, gamma, white(dtype)))
	}
	return out
}

// applyGamma gives white·(v/white)^gamma. A negative value, such as noise leaves, keeps its sign rather than become NaN.
func applyGamma(v, gamma, white float64) float64 {
	return math.Copysign(white*math.Exp(gamma*math.Log(math.Abs(v)/white)), v)
}

type gammaNode struct {
	pointwise
	options *randomGamma
	gamma   float64
	table   [256]uint8 // the result for each value of a uint8
	result  floatResult
}

func (g *gammaNode) bind(b binding) error {
	g.gamma, g.result.dtype = uniform(g.options.Lower, g.options.Upper, b.key), b.out.DType
	if b.in.DType == tensor.Uint8 {
		for v := range g.table {
			g.table[v] = uint8(applyGamma(float64(v), g.gamma, math.MaxUint8) + 0.5)
		}
	}
	return g.pointwise.bind(b)
}

func (g *gammaNode) read(dst []byte, from int) []byte {
	if g.in.DType == tensor.Uint8 {
		for i, v := range g.in.read(dst, from) {
			dst[i] = g.table[v]
		}
		return dst
	}
	values, brightest := g.result.floats(dst), white(g.in.DType)
	for i, v := range g.in.floats(from, len(values)) {
		values[i] = float32(applyGamma(float64(v), g.gamma, brightest))
	}
	return g.result.store(dst, values)
}
