package objective

import (
	"math"

	"github.com/pipe/pipe/internal/autodiff"
)

// perClassOptions holds the options of the metrics that score each class over a whole epoch.
type perClassOptions struct {
	classOptions
	PerClass bool `spec:"per_class" doc:"Whether to report each class's score too, as NAME_CLASS."`
}

// byClass is a mean over the classes from first on. It leaves out those whose score is NaN, because they never occur.
func (o *perClassOptions) byClass(l *classification, counts node, first int, score func(counts []float64, class int) float64) measured {
	classes, perClass := l.classes(), o.PerClass
	m := measured{counts: counts.Reshape(counts.Shape.Size()), ofLabel: l.isLabel(), finish: func(counts []float64) (v Values) {
		var sum, present float64
		for class := range classes {
			value := score(counts, class)
			if class >= first && !math.IsNaN(value) {
				sum, present = sum+value, present+1
			}
			if perClass {
				v.PerClass = append(v.PerClass, value)
			}
		}
		v.Value = sum / max(present, 1)
		return v
	}}
	if perClass {
		m.classes = classes
	}
	return m
}

// predictedAndActual are both [N, P, classes], and 1 where a pixel that counts is predicted to have a class, or has it.
func (l *classification) predictedAndActual() (predicted, actual node) {
	predicted, actual = l.members(l.predicted()), l.members(l.class)
	if class := l.ignoredClass(l.classes()); class >= 0 {
		predicted = predicted.Mul(l.classNumbers().NotEqual(predicted.Const(float64(class))))
	}
	return predicted, actual
}

// fraction scores one class from the number of pixels that are correctly predicted to have it, of all that are predicted
// to have it, and of all that do. One whose denominator is 0 counts as 0.
type fraction func(correct, predicted, actual float64) (numerator, denominator float64)

// confusion is a metric of the epoch's confusion matrix, of which it needs only the diagonal and the two margins.
func (o *perClassOptions) confusion(l *classification, first int, f fraction) measured {
	predicted, actual := l.predictedAndActual()
	counts := autodiff.Concat(-1, predicted.Mul(actual).Sum(0, 1), predicted.Sum(0, 1), actual.Sum(0, 1))
	classes := l.classes()
	return o.byClass(l, counts, first, func(counts []float64, class int) float64 {
		predicted, actual := counts[classes+class], counts[2*classes+class]
		switch numerator, denominator := f(counts[class], predicted, actual); {
		case predicted+actual == 0:
			return math.NaN()
		case denominator == 0:
			return 0
		default:
			return numerator / denominator
		}
	})
}

// positive scores class 1 where that is one of two classes, and otherwise averages the classes.
func (o *perClassOptions) positive(b *batch, f fraction) (measured, error) {
	return o.over(b, func(l *classification) (measured, error) {
		return o.confusion(l, firstClass(l.classes() > 2 || l.multiLabel), f), nil
	})
}

type iou struct {
	perClassOptions
	backgroundOption
}

func (m *iou) measure(b *batch) (measured, error) {
	return m.over(b, func(l *classification) (measured, error) {
		return m.confusion(l, firstClass(m.Background), func(correct, predicted, actual float64) (_, _ float64) {
			return correct, predicted + actual - correct
		}), nil
	})
}

type precision struct{ perClassOptions }

func (m *precision) measure(b *batch) (measured, error) {
	return m.positive(b, func(correct, predicted, _ float64) (_, _ float64) { return correct, predicted })
}

type recall struct{ perClassOptions }

func (m *recall) measure(b *batch) (measured, error) {
	return m.positive(b, func(correct, _, actual float64) (_, _ float64) { return correct, actual })
}

type f1 struct{ perClassOptions }

func (m *f1) measure(b *batch) (measured, error) {
	return m.positive(b, func(correct, predicted, actual float64) (_, _ float64) { return 2 * correct, predicted + actual })
}
