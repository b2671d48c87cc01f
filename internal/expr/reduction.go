package expr

// ReductionFromStart returns the text of a reduction over all axes, or of a reduction or an index whose axis is counted
// from the start, or "" if there is none. Each means one thing for a sample, and another for a batch.
func (e *Expr) ReductionFromStart() string { return e.root.reductionFromStart() }

func (n *node) reductionFromStart() string {
	if n.call != nil && n.call.axes {
		fromEnd := len(n.args) > 1
		for _, axis := range n.args[1:] {
			fromEnd = fromEnd && (axis.call == prefixes["-"] || axis.value < 0)
		}
		if !fromEnd {
			return n.text
		}
	}
	if n.call != nil && n.call.indices != nil && n.call.indices[0].kind != ellipsis {
		return n.text
	}
	for _, arg := range n.args {
		if text := arg.reductionFromStart(); text != "" {
			return text
		}
	}
	return ""
}
