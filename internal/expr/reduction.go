package expr

// ReductionFromStart returns the text of a reduction over all axes, or over one that is counted from the start, or ""
// if there is none. Such a reduction means one thing for a sample, and another for a batch.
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
	for _, arg := range n.args {
		if text := arg.reductionFromStart(); text != "" {
			return text
		}
	}
	return ""
}
