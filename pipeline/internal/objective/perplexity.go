package objective

import (
	"math"

	"github.com/pipe/pipe/internal/autodiff"
)

// perplexity is e to the power of a whole epoch's mean cross-entropy.
type perplexity struct{ classOptions }

func (p *perplexity) measure(b *batch) (measured, error) {
	return p.over(b, func(l *classification) (measured, error) {
		if l.channels() == 1 {
			return measured{}, errOneChannel
		}
		entropy, err := new(entropyOptions).categorical(l, 0)
		if err != nil {
			return measured{}, err
		}
		targets := l.logits.Const(float64(l.logits.Shape.Size() / l.channels()))
		if entropy.counted != nil {
			targets = entropy.counted.number
		}
		counts := autodiff.Concat(0, entropy.mean.Mul(targets).Reshape(1), targets.Reshape(1))
		return measured{counts: counts, finish: func(counts []float64) Values {
			return Values{Value: math.Exp(counts[0] / max(counts[1], 1))}
		}}, nil
	})
}
