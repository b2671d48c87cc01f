package objective

import (
	"fmt"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// The ROC curve is drawn from a histogram of the logits, so that an epoch needs no more memory than a batch. For each sign,
// half of the bins are even in |z|/(1 + |z|) up to innerLogit, and half are even in log |z| from there to outerLogit.
// With mostBins, logits near 0 share a bin if they are within 0.0001 of each other, and large ones within 0.08%.
const (
	innerLogit = 8.0
	outerLogit = 4096.0
	mostBins   = 1 << 15
	leastBins  = 1 << 9
	// mostCounts bounds the bins of all the labels together.
	mostCounts = 1 << 20
	// widestTie is the width of a bin up to which its logits are as good as equal.
	widestTie = 0.02
)

type auc struct{ classOptions }

// measure counts the negatives and the positives in each bin of each label: [labels·bins, 2].
func (a *auc) measure(b *batch) (measured, error) {
	return a.over(b, func(l *classification) (measured, error) {
		z := l.logits
		switch {
		case l.multiLabel || l.channels() == 1:
		case l.channels() == 2:
			z = z.Mul(l.classNumbers().Times(2).Plus(-1)).Sum(-1)
		default:
			return measured{}, fmt.Errorf("the output has %d classes, but a ROC curve needs two; use f1", l.classes())
		}
		labels := z.Shape.Last()
		bins := min(max(mostCounts/labels/4*4, leastBins), mostBins)
		if labels*bins > maxClasses {
			return measured{}, fmt.Errorf("the output has %d labels, over the limit of %d; use f1", labels, maxClasses/leastBins)
		}
		column := slices.Concat(z.Shape, tensor.Shape{1})
		rows := l.class.Reshape(column...).Equal(z.Graph().Iota(2))
		if l.valid != nil {
			rows = rows.Mask(l.valid.Reshape(column...))
		}
		rows = rows.Mask(z.NotNaN().Reshape(column...)) // NaN has no rank.
		counts := rows.Scatter(binOf(z, bins).Add(z.Graph().Iota(labels).Times(float64(bins))), labels*bins)
		return measured{counts: counts, layout: " by bins", finish: func(counts []float64) Values { return meanArea(counts, bins) }}, nil
	})
}

func binOf(z node, bins int) node {
	size, quarter := z.Apply(program.Abs), float64(bins/4)
	inner := size.Div(size.Plus(1)).Times((innerLogit + 1) / innerLogit)
	outer := size.Over(innerLogit).Apply(program.Log).Over(math.Log(outerLogit / innerLogit)).Plus(1)
	steps := size.Less(z.Const(innerLogit)).Where(inner, outer).Times(quarter).AtMost(2*quarter - 1).Apply(program.Floor)
	return z.Less(z.Const(0)).Where(steps.SubFrom(2*quarter-1), steps.Plus(2*quarter))
}

// binWidth is the range of the logits that share a bin.
func binWidth(bin, bins int) float64 {
	edge := func(steps int) float64 {
		place := float64(steps) / float64(bins/4)
		if squashed := place * innerLogit / (innerLogit + 1); place <= 1 {
			return squashed / (1 - squashed)
		}
		return innerLogit * math.Pow(outerLogit/innerLogit, place-1)
	}
	steps := max(bin-bins/2, bins/2-1-bin)
	if steps == bins/2-1 {
		return math.Inf(1)
	}
	return edge(steps+1) - edge(steps)
}

// meanArea averages the labels' areas. It leaves out a label that lacks positives or negatives, and is NaN if all do.
func meanArea(counts []float64, bins int) (mean Values) {
	labels := 0.0
	for histogram := range slices.Chunk(counts, 2*bins) {
		if v := area(histogram); !math.IsNaN(v.Value) {
			mean.Value, mean.Error, labels = mean.Value+v.Value, mean.Error+v.Error, labels+1
		}
	}
	return Values{Value: mean.Value / labels, Error: mean.Error / max(labels, 1)}
}

// area is the chance that a positive scores above a negative, where a shared bin counts as half.
func area(histogram []float64) Values {
	var negatives, positives, wins, unsure float64
	for bin := range len(histogram) / 2 {
		negative, positive := histogram[2*bin], histogram[2*bin+1]
		wins += positive * (negatives + negative/2)
		if ties := positive * negative; ties > 0 && binWidth(bin, len(histogram)/2) > widestTie {
			unsure += ties / 2
		}
		negatives, positives = negatives+negative, positives+positive
	}
	return Values{Value: wins / (negatives * positives), Error: unsure / (negatives * positives)}
}
