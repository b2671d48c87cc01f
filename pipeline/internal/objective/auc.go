package objective

import (
	"fmt"

	"github.com/pipe/pipe/internal/program"
)

// aucBins is the length of the histogram from which the curve is drawn. Logits near 0 share a bin if they are within
// 2/aucBins of each other, and those near ±10 within 0.015.
const aucBins = 1 << 14

type auc struct{ classOptions }

// measure counts the pixels of each class in each bin: [aucBins, 2].
func (a *auc) measure(b *batch) (node, error) {
	return a.over(b, func(l *classification) (node, error) {
		if l.classes() != 2 {
			return nil, fmt.Errorf("the output has %d classes, but a ROC curve needs two; use f1", l.classes())
		}
		z := l.logits
		if l.channels() == 2 {
			z = z.Mul(l.batch.constants("difference", []float32{-1, 1})).Sum(-1)
		}
		squashed := z.Div(z.Apply(program.Abs).Plus(1))
		bins := squashed.Plus(1).Times(aucBins / 2).AtMost(aucBins - 1)
		return l.kept(l.oneHot(l.class)).Scatter(bins.Reshape(z.Shape[:2]...), aucBins), nil
	})
}

// finish gives the chance that a pixel of class 1 scores above one of class 0, where a shared bin counts as half.
// It is NaN if a class is absent.
func (*auc) finish(counts []float64) float64 {
	var negatives, positives, wins float64
	for bin := range aucBins {
		negative, positive := counts[2*bin], counts[2*bin+1]
		wins += positive * (negatives + negative/2)
		negatives, positives = negatives+negative, positives+positive
	}
	return wins / (negatives * positives)
}
