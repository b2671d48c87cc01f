package objective

import "github.com/pipe/pipe/internal/autodiff"

// confusionMetric is a metric of the epoch's confusion matrix. It needs only the diagonal and the two margins.
type confusionMetric struct{ classOptions }

// measure gives three counts for each class: the pixels that are correctly predicted to have it, all that are
// predicted to have it, and all that do.
func (c *confusionMetric) measure(b *batch) (node, error) {
	return c.over(b, func(l *classification) (node, error) {
		predicted, actual := l.kept(l.oneHot(l.predicted())), l.kept(l.oneHot(l.class))
		if kept := l.keptClasses(l.classes()); kept != nil {
			predicted = predicted.Mul(kept)
		}
		return autodiff.Concat(-1, predicted.Mul(actual).Sum(0, 1), predicted.Sum(0, 1), actual.Sum(0, 1)).Reshape(3 * l.classes()), nil
	})
}

// score judges one class by its counts, as a fraction. One whose denominator is 0 counts as 0.
type score func(correct, predicted, actual float64) (numerator, denominator float64)

// meanOver averages a score over the classes from first on that are in the target or the prediction.
func (s score) meanOver(counts []float64, first int) float64 {
	classes := len(counts) / 3
	var sum, present float64
	for class := first; class < classes; class++ {
		correct, predicted, actual := counts[class], counts[classes+class], counts[2*classes+class]
		if numerator, denominator := s(correct, predicted, actual); denominator > 0 {
			sum += numerator / denominator
		}
		if predicted+actual > 0 {
			present++
		}
	}
	return sum / max(present, 1)
}

// positive is the score of class 1 of two, or else the mean.
func (s score) positive(counts []float64) float64 {
	if len(counts) == 3*2 {
		return s.meanOver(counts, 1)
	}
	return s.meanOver(counts, 0)
}

type iou struct{ confusionMetric }

func (*iou) finish(counts []float64) float64 {
	return score(func(correct, predicted, actual float64) (_, _ float64) { return correct, predicted + actual - correct }).meanOver(counts, 0)
}

type precision struct{ confusionMetric }

func (*precision) finish(counts []float64) float64 {
	return score(func(correct, predicted, _ float64) (_, _ float64) { return correct, predicted }).positive(counts)
}

type recall struct{ confusionMetric }

func (*recall) finish(counts []float64) float64 {
	return score(func(correct, _, actual float64) (_, _ float64) { return correct, actual }).positive(counts)
}

type f1 struct{ confusionMetric }

func (*f1) finish(counts []float64) float64 {
	return score(func(correct, predicted, actual float64) (_, _ float64) { return 2 * correct, predicted + actual }).positive(counts)
}
