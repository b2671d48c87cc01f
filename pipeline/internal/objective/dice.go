package objective

// dice is the soft Dice score. Its sums are in float32 whatever the model's precision.
func (l *classification) dice() node {
	const smooth = 1e-6
	p, t := l.kept(l.probabilities()), l.kept(l.truth)
	scores := p.Mul(t).Sum(1).Times(2).Plus(smooth).Div(p.Square().Add(t.Square()).Sum(1).Plus(smooth))
	if kept := l.keptClasses(l.channels()); kept != nil {
		return scores.Mul(kept).Total().Over(float64(scores.Shape[0] * (l.channels() - 1)))
	}
	return scores.Average()
}

type dice struct{ classOptions }

func (d *dice) measure(b *batch) (node, error) {
	return d.over(b, func(l *classification) (node, error) { return l.dice(), nil })
}

type diceLoss struct {
	classOptions
	weightOption
}

func (d *diceLoss) measure(b *batch) (node, error) {
	return d.over(b, func(l *classification) (node, error) { return l.dice().SubFrom(1), nil })
}

type diceCrossEntropy struct{ entropyOptions }

func (d *diceCrossEntropy) measure(b *batch) (node, error) {
	return d.over(b, func(l *classification) (entropy node, err error) {
		if l.channels() == 1 {
			entropy, err = d.binary(l)
		} else {
			entropy, err = d.categorical(l, 0)
		}
		if err != nil {
			return nil, err
		}
		return entropy.Add(l.dice().SubFrom(1)), nil
	})
}
