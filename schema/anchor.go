package schema

import (
	"cmp"
	"path/filepath"

	"github.com/pipe/pipe/schema/internal/tree"
)

// anchors holds the folder that a relative path starts from, for each scalar of a [Raw] that has been decoded as one.
// A Raw is written out undecoded, into a file in another folder, and there its paths must mean the same.
type anchors map[*tree.Node]string

// note takes a scalar, with its references replaced, that has been decoded as a path. A scalar in a block may start from
// several folders, and then has none.
func (a anchors) note(n *tree.Node, path string) {
	written, dir := cmp.Or(n.Written, n), n.Dir
	if earlier, seen := a[written]; seen && earlier != dir || filepath.IsAbs(n.Text) || !filepath.IsAbs(path) {
		dir = ""
	}
	a[written] = dir
}

// anchored puts the folder before each of the relative paths in n.
func (s *scope) anchored(n *tree.Node) *tree.Node {
	if s == nil {
		return n
	}
	return n.Rewrite(func(leaf *tree.Node) *tree.Node {
		dir := s.anchors[cmp.Or(leaf.Written, leaf)]
		if dir == "" {
			return leaf
		}
		absolute := *leaf
		if !leaf.Literal {
			if dir = escape(dir); wholeReference.MatchString(leaf.Text) {
				absolute.Text = "${" + leaf.Text[1:] + "}"
			}
		}
		absolute.Text = dir + string(filepath.Separator) + absolute.Text
		return &absolute
	})
}
