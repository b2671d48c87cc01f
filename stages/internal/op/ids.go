package op

import "slices"

// KeepsIDs reports whether a field's numbers still stand for what they did: at most, it has been cast, cut or padded.
func (c Chain) KeepsIDs(field int) bool {
	return !slices.ContainsFunc(c.steps, func(s step) bool {
		switch s.op.(type) {
		case *cast, *slice, *pad:
			return s.field == field && s.source != field
		}
		return s.field == field && s.op.traits()&keepsBytes == 0
	})
}
