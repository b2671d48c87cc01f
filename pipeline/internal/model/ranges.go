package model

import (
	"slices"

	"github.com/pipe/pipe/internal/autodiff"
)

// Range says what a field must hold: whole numbers from 0 to Count-1, or else Probabilities.
type Range struct {
	Field         string
	Count         int
	Probabilities *Probabilities
	Ignore        *int   // one more number that may occur
	Reader        string // what needs it so
	Advice        string // how to mend it
}

// Probabilities are numbers from 0 to 1.
type Probabilities struct {
	// Row, if set, is how many of them in a row are one distribution. A sum other than 1 gets a warning.
	Row int
	// OnlyWarn is for a reader that still does what the spec says with other numbers.
	OnlyWarn bool
}

// Limit asks that a node keep to a range, if it is a field: that is checked before a batch is used.
func (n *Net) Limit(value *autodiff.Node, r Range) {
	for name, field := range n.Batch.Fields {
		if r.Field = name; field == value && !slices.ContainsFunc(n.Ranges, r.covers) {
			n.Ranges = append(slices.DeleteFunc(n.Ranges, func(other Range) bool { return other.covers(r) }), r)
		}
	}
}

// covers reports whether r allows every value that another range does, so that checking the other is enough.
func (r Range) covers(other Range) bool {
	if r.Field != other.Field || other.Ignore != nil && (r.Ignore == nil || *r.Ignore != *other.Ignore) {
		return false
	}
	if p, q := r.Probabilities, other.Probabilities; p != nil || q != nil {
		return p != nil && q != nil && (p.Row == 0 || p.Row == q.Row) && (p.OnlyWarn || !q.OnlyWarn)
	}
	return r.Count >= other.Count
}
