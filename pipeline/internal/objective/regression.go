package objective

import (
	"math"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/program"
)

// regression holds the options of the losses that are the mean of a function of each error.
type regression struct {
	targetOptions
	weightOption
}

func (r *regression) mean(b *batch, of func(difference node) node) (measured, error) {
	output, target, err := r.pair(b, alike)
	if output == nil {
		return measured{}, err
	}
	return measured{mean: of(output.Sub(target.Reshape(output.Shape...))).Average()}, nil
}

type meanSquaredError struct{ regression }

func (*meanSquaredError) Shorthand() string { return "" }

func (l *meanSquaredError) measure(b *batch) (measured, error) { return l.mean(b, node.Square) }

type meanAbsoluteError struct{ regression }

func (*meanAbsoluteError) Shorthand() string { return "" }

func (l *meanAbsoluteError) measure(b *batch) (measured, error) {
	return l.mean(b, func(d node) node { return d.Apply(program.Abs) })
}

type huber struct {
	Delta float64 `spec:"delta" default:"1" above:"0" doc:"The error at which the loss turns linear."`
	regression
}

func (l *huber) measure(b *batch) (measured, error) {
	return l.mean(b, func(d node) node {
		size := d.Apply(program.Abs)
		return size.Less(d.Const(l.Delta)).Where(d.Square().Times(0.5), size.Plus(-l.Delta/2).Times(l.Delta))
	})
}

type rootMeanSquaredError struct{ targetOptions }

func (*rootMeanSquaredError) Shorthand() string { return "" }

func (m *rootMeanSquaredError) measure(b *batch) (measured, error) {
	output, target, err := m.pair(b, alike)
	if output == nil {
		return measured{}, err
	}
	squares := output.Sub(target.Reshape(output.Shape...)).Square().Total()
	counts := autodiff.Concat(0, squares.Reshape(1), squares.Const(float64(output.Shape.Size())).Reshape(1))
	return measured{counts: counts, finish: func(counts []float64) Values { return Values{Value: math.Sqrt(counts[0] / counts[1])} }}, nil
}

type r2 struct{ targetOptions }

func (*r2) Shorthand() string { return "" }

// measure gives rows with a column for each output: the number of targets, the sum of the squared errors, three terms of
// Σy, and four terms of Σy².
//
// The variance is Σy² less (Σy)²/n, which needs more digits than float32 has when the targets are far from 0. So the
// batch's mean is split into two parts of six bits and a rest. The large terms are then exact, and the host adds them.
func (m *r2) measure(b *batch) (measured, error) {
	output, target, err := m.pair(b, alike)
	if output == nil {
		return measured{}, err
	}
	outputs := ofSample(output.Shape).Last()
	rows := output.Shape.Size() / outputs
	y, n := target.Reshape(rows, outputs), float64(rows)
	mean := y.Mean(0)
	high := leadingBits(mean)
	middle := leadingBits(mean.Sub(high))
	low, centred := mean.Sub(high).Sub(middle), y.Sub(mean)
	drift := centred.Sum(0)
	small := middle.Square().Add(low.Mul(high.Add(middle).Times(2).Add(low))).Times(n).Add(mean.Mul(drift).Times(2))
	counts := autodiff.Concat(0,
		y.Const(n).Broadcast(mean.Shape), output.Reshape(rows, outputs).Sub(y).Square().Sum(0),
		high.Times(n), middle.Times(n), low.Times(n).Add(drift),
		high.Square().Times(n), high.Mul(middle).Times(2*n), small, centred.Square().Sum(0))
	return measured{counts: counts, finish: func(counts []float64) (v Values) {
		for i := range outputs {
			row := func(r int) float64 { return counts[r*outputs+i] }
			sum, squares := row(2)+row(3)+row(4), row(5)+row(6)+row(7)+row(8)
			switch spread := squares - sum*sum/row(0); {
			case spread > 1e-10*squares || math.IsNaN(spread+row(1)):
				v.Value += (1 - row(1)/spread) / float64(outputs)
			case row(1) == 0: // A constant target scores 1 if it is met exactly, and otherwise 0, as in scikit-learn.
				v.Value += 1 / float64(outputs)
			}
		}
		return v
	}}, nil
}

// leadingBits rounds x to six significant bits, by Veltkamp's splitting.
func leadingBits(x node) node {
	scaled := x.Times(1<<18 + 1)
	return scaled.Sub(scaled.Sub(x))
}
