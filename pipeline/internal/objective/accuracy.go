package objective

import (
	"errors"

	"github.com/pipe/pipe/internal/warning"
)

type accuracy struct{ classOptions }

func (a *accuracy) measure(b *batch) (node, error) {
	return a.over(b, func(l *classification) (node, error) { return l.perPixel(l.predicted().Equal(l.class)), nil })
}

type topK struct {
	K int `spec:"k" default:"5" min:"1" doc:"A class that ties with the k-th counts as among them."`
	classOptions
}

func (*topK) Shorthand() string { return "k" }

func (t *topK) measure(b *batch) (node, error) {
	return t.over(b, func(l *classification) (node, error) {
		if l.channels() == 1 {
			return nil, errors.New("the output has one channel; use accuracy")
		}
		if t.K >= l.channels() {
			l.batch.faults.NamedWarnf(warning.TopKCoversAll, t.At("k"), "every one of the %d classes is among the top %d, so top_k is always 1; lower k", l.channels(), t.K)
		}
		own := l.logits.Mask(l.oneHot(l.class)).Sum(-1)
		rank := own.Less(l.logits).Sum(-1)
		return l.perPixel(rank.Less(rank.Const(float64(t.K))).Mask(own.NotFinite().SubFrom(1))), nil
	})
}
