package objective

import "github.com/pipe/pipe/internal/autodiff"

// counting is a metric of the epoch's confusion matrix. It needs only the diagonal and the two margins.
type counting struct{ classifying }

// measure gives three counts for each class: the pixels that are rightly given it, all that are given it, and all
// that have it.
func (c *counting) measure(b *batch) (node, error) {
	return c.over(b, func(l *labelled) (node, error) {
		given, actual := l.kept(l.oneHot(l.predicted())), l.kept(l.oneHot(l.class))
		if kept := l.keptClasses(l.classes()); kept != nil {
			given = given.Mul(kept)
		}
		return autodiff.Concat(-1, given.Mul(actual).Sum(0, 1), given.Sum(0, 1), actual.Sum(0, 1)).Reshape(3 * l.classes()), nil
	})
}

// score judges one class by its counts, as a fraction. One with nothing below the line is 0.
type score func(right, given, actual float64) (above, below float64)

// meanOver averages a score over the classes from first on that are in the target or the prediction.
func (s score) meanOver(counts []float64, first int) float64 {
	classes := len(counts) / 3
	var sum, present float64
	for class := first; class < classes; class++ {
		right, given, actual := counts[class], counts[classes+class], counts[2*classes+class]
		if above, below := s(right, given, actual); below > 0 {
			sum += above / below
		}
		if given+actual > 0 {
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

type iou struct{ counting }

func (*iou) finish(counts []float64) float64 {
	return score(func(right, given, actual float64) (_, _ float64) { return right, given + actual - right }).meanOver(counts, 0)
}

type precision struct{ counting }

func (*precision) finish(counts []float64) float64 {
	return score(func(right, given, _ float64) (_, _ float64) { return right, given }).positive(counts)
}

type recall struct{ counting }

func (*recall) finish(counts []float64) float64 {
	return score(func(right, _, actual float64) (_, _ float64) { return right, actual }).positive(counts)
}

type f1 struct{ counting }

func (*f1) finish(counts []float64) float64 {
	return score(func(right, given, actual float64) (_, _ float64) { return 2 * right, given + actual }).positive(counts)
}
