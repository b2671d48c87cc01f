package objective

import (
	"errors"
	"slices"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
)

// backgroundOption holds the option of the scores that segmentation uses.
type backgroundOption struct {
	Background bool `spec:"background" default:"true" doc:"Whether class 0 is in the mean over classes. Its pixels count against the other classes either way."`
}

// dice is the soft Dice score. Its sums are in float32 whatever the model's precision.
func (l *classification) dice(background bool, at schema.Place) (node, error) {
	const smooth = 1e-6
	p, t := l.kept(l.probabilities()), l.kept(l.truth)
	scores := p.Mul(t).Sum(1).Times(2).Plus(smooth).Div(p.Square().Add(t.Square()).Sum(1).Plus(smooth))

	var leftOut []int
	if class := l.ignoredClass(l.channels()); class >= 0 {
		leftOut = append(leftOut, class)
	}
	switch {
	case background || slices.Contains(leftOut, 0):
	case l.channels() == 1:
		l.batch.faults.NamedWarnf(warning.NoEffect, at.At("background"), "background has no effect, since an output of one channel scores only the foreground; remove it")
	default:
		leftOut = append(leftOut, 0)
	}
	if len(leftOut) == 0 {
		return scores.Average(), nil
	}
	if len(leftOut) == l.channels() {
		return nil, errors.New("ignore and background leave no class to score; remove one of them")
	}
	for _, class := range leftOut {
		scores = scores.Mul(l.classNumbers().NotEqual(scores.Const(float64(class))))
	}
	return scores.Total().Over(float64(scores.Shape[0] * (l.channels() - len(leftOut)))), nil
}

type dice struct {
	classOptions
	backgroundOption
}

func (d *dice) measure(b *batch) (measured, error) {
	return d.over(b, func(l *classification) (measured, error) {
		score, err := l.dice(d.Background, d.Place)
		return measured{mean: score}, err
	})
}

type diceLoss struct {
	dice
	weightOption
}

func (d *diceLoss) measure(b *batch) (measured, error) {
	score, err := d.dice.measure(b)
	if score.mean != nil {
		score.mean = score.mean.SubFrom(1)
	}
	return score, err
}

type diceCrossEntropy struct {
	entropyOptions
	backgroundOption
}

func (d *diceCrossEntropy) measure(b *batch) (measured, error) {
	return d.over(b, func(l *classification) (entropy measured, err error) {
		if l.channels() == 1 || l.multiLabel {
			entropy, err = d.binary(l)
		} else {
			entropy, err = d.categorical(l, 0)
		}
		if err != nil {
			return measured{}, err
		}
		score, err := l.dice(d.Background, d.Place)
		if err != nil {
			return measured{}, err
		}
		return measured{mean: entropy.mean.Add(score.SubFrom(1))}, nil
	})
}

type hardDice struct {
	perClassOptions
	backgroundOption
}

// measure gives two rows with a column for each class: the sum of the samples' scores, and the samples that hold it.
func (h *hardDice) measure(b *batch) (measured, error) {
	return h.over(b, func(l *classification) (measured, error) {
		predicted, actual := l.predictedAndActual()
		sizes := predicted.Sum(1).Add(actual.Sum(1))
		scores := predicted.Mul(actual).Sum(1).Times(2).Div(sizes.AtLeast(1))
		counts := autodiff.Concat(-1, scores.Sum(0), sizes.AtMost(1).Sum(0))
		classes := l.classes()
		return h.byClass(l, counts, firstClass(h.Background), func(counts []float64, class int) float64 {
			return counts[class] / counts[classes+class]
		}), nil
	})
}

// firstClass is the first of the classes that a score is averaged over.
func firstClass(background bool) int {
	if background {
		return 0
	}
	return 1
}
