package objective

import (
	"errors"

	"github.com/pipe/pipe/internal/warning"
)

type accuracy struct{ classOptions }

func (a *accuracy) measure(b *batch) (measured, error) {
	return a.over(b, func(l *classification) (measured, error) { return l.perTarget(l.predicted().Equal(l.class)), nil })
}

type topK struct {
	K int `spec:"k" default:"5" min:"1" doc:"A class that ties with the k-th counts as among them."`
	classOptions
}

func (*topK) Shorthand() string { return "k" }

func (t *topK) measure(b *batch) (measured, error) {
	return t.over(b, func(l *classification) (measured, error) {
		if l.channels() == 1 {
			return measured{}, errors.New("the output has one channel; use accuracy")
		}
		if l.multiLabel {
			return measured{}, errors.New("under binary_cross_entropy a sample may have several classes, so it has no one rank; use recall")
		}
		if t.K >= l.channels() {
			l.batch.faults.NamedWarnf(warning.TopKCoversAll, t.At("k"), "every one of the %d classes is among the top %d, so top_k is always 1; lower k", l.channels(), t.K)
		}
		own := l.logits.Mask(l.oneHot(l.class)).Sum(-1)
		rank := own.Less(l.logits).Sum(-1)
		return l.perTarget(rank.Less(rank.Const(float64(t.K))).Mask(own.NotFinite().SubFrom(1))), nil
	})
}
