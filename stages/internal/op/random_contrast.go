package op

import (
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

type randomContrast struct {
	Lower float64 `spec:"lower,required" min:"0" doc:"The least factor."`
	Upper float64 `spec:"upper,required" min:"0" doc:"The greatest factor."`
	Chance
	Target
}

func (*randomContrast) traits() trait               { return isRandom | takesVolumes }
func (r *randomContrast) newNode(sample.Field) node { return &contrastNode{options: r} }

func (r *randomContrast) output(in sample.Field) (tensor.Type, error) {
	if err := checkOrder(r.Lower, r.Upper); err != nil {
		return tensor.Type{}, err
	}
	return sameSpace(in, colorOutput(in.Type))
}

func (r *randomContrast) outputRange(s site, in sample.Range) sample.Range {
	beyond := max(r.Upper-1, 0) * (in.High - in.Low)
	return in.Between(in.Low-beyond, in.High+beyond).Clamped(sample.Limits(colorOutput(s.step.in.Type).DType))
}

type contrastNode struct {
	affine
	options *randomContrast
	sums    []float64
}

func (c *contrastNode) bind(b binding) error {
	m, err := spaceOf(sample.Field{Type: b.in.materialize().Type, Volume: b.volume})
	if err != nil {
		return err
	}
	c.sums = sample.Zeroed(c.sums, m.channels)
	for y := range m.depth * m.height {
		row := b.in.floats(m.at(y, 0), m.width*m.channels)
		for channel := range c.sums {
			var sum float64
			for i := channel; i < len(row); i += m.channels {
				sum += float64(row[i])
			}
			c.sums[channel] += sum
		}
	}
	factor := uniform(c.options.Lower, c.options.Upper, b.key)
	c.set(m.channels, func(channel int) (float64, float64) {
		return factor, (1 - factor) * c.sums[channel] / float64(m.depth*m.height*m.width)
	})
	return c.affine.bind(b)
}
