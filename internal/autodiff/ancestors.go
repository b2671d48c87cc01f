package autodiff

import "slices"

// Ancestors gives some nodes, and all that they are computed from. It passes over nil.
func Ancestors(nodes ...*Node) map[*Node]bool {
	found := map[*Node]bool{}
	for left := slices.Clone(nodes); len(left) > 0; {
		n := left[len(left)-1]
		if left = left[:len(left)-1]; n != nil && !found[n] {
			found[n], left = true, append(left, n.args...)
		}
	}
	return found
}
