package schema

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pipe/pipe/internal/storage/location"
	"github.com/pipe/pipe/schema/internal/tree"
)

// Document is a resolved spec.
type Document struct {
	root *value
	vars *scope
}

// Root returns the place of the whole spec.
func (d *Document) Root() Place { return d.root.place() }

// YAML returns a self-contained spec that loads to the same values. It holds what was written or recorded, with
// shorthands expanded, references replaced and paths made absolute.
// A [Raw] is kept as it was written, along with the variables that it mentions. Only the relative paths that decoding it
// has met are made absolute.
func (d *Document) YAML() []byte {
	w := writer{needed: map[string]bool{}}
	root := w.node(d.root)

	var vars []tree.Pair
	for _, name := range slices.Sorted(maps.Keys(w.needed)) {
		if d.vars.owner(name) != nil {
			vars = append(vars, pair(name, d.vars.anchored(d.vars.lookup(name, tree.Pos{})).Rewrite(inlineEnvironment)))
		}
	}
	if len(vars) > 0 {
		root = root.With(tree.NewText(tree.Pos{}, varsKey), tree.NewMap(tree.Pos{}, vars...))
	}
	return tree.Format(root)
}

// Measured is a value that was found for an option which the spec leaves open, such as a mean.
type Measured struct {
	Owner Place // of the struct that has the option
	Key   string
	Value any
}

// With returns a copy of d in which each value has been recorded, as [Place.Record] describes. d stays as it is.
func (d *Document) With(values ...Measured) *Document {
	copies := map[*value]*value{}
	root := d.root.clone(copies)
	for _, m := range values {
		Place{m.Owner.pos, copies[m.Owner.value]}.Record(m.Key, m.Value)
	}
	return &Document{root: root, vars: d.vars}
}

// clone copies v and all that it holds, and notes each copy under its original.
func (v *value) clone(copies map[*value]*value) *value {
	c := *v
	c.items, c.keys, c.members = slices.Clone(v.items), slices.Clone(v.keys), maps.Clone(v.members)
	for i, item := range v.items {
		c.items[i] = item.clone(copies)
	}
	for key, member := range v.members {
		c.members[key] = member.clone(copies)
	}
	copies[v] = &c
	return &c
}

// Value returns what [Document.YAML] writes at p, as maps, slices, strings, numbers and bools. It is nil if that is nothing.
func (p Place) Value() any {
	if p.value == nil || !p.value.isGiven() {
		return nil
	}
	return tree.Plain(writer{needed: map[string]bool{}}.node(p.value))
}

// Text gives the value at a path of [Document.Changes] as one line of YAML, even if it is a default. It is "" if there is none.
func (d *Document) Text(path string) string {
	v := d.root
	inside := false // whether the path has named v's kind
	for key := range strings.SplitSeq(path, ".") {
		index, err := strconv.Atoi(key)
		switch v = v.comparable(); {
		case v.kind != "" && !inside && key == v.kind:
			inside = true
		case v.kind != "" && !inside:
			return ""
		case err == nil && index >= 0 && index < len(v.items):
			v, inside = v.items[index], false
		case err == nil && (v.forEveryAxis || v.single && index == 0):
		default:
			v, inside = v.members[key], false
		}
	}
	w := writer{needed: map[string]bool{}}
	switch v = v.comparable(); {
	case v.shape == tree.Null:
		return ""
	case inside:
		return tree.Line(w.content(v))
	}
	return tree.Line(w.node(v))
}

// writer turns values back into nodes.
type writer struct {
	needed map[string]bool // the variables that Raws mention
}

func (w writer) node(v *value) *tree.Node {
	switch {
	case v.deferred != nil:
		mentions(v.deferred.node, w.needed)
		return v.deferred.scope.anchored(v.deferred.node).Rewrite(inlineEnvironment)
	case v.kind == "":
		return w.content(v)
	}
	switch options := w.content(v); {
	case options.Kind == tree.Map && len(options.Pairs) == 0:
		return tree.NewText(v.pos, escape(v.kind))
	case v.bareNumber && len(options.Pairs) == 1:
		return options.Pairs[0].Value
	default:
		return tree.Wrap(v.kind, options)
	}
}

// content is node without a component's kind.
func (w writer) content(v *value) *tree.Node {
	switch v.shape {
	case tree.List:
		items := make([]*tree.Node, len(v.items))
		for i, item := range v.items {
			items[i] = w.node(item)
		}
		return tree.NewList(v.pos, items...)
	case tree.Map:
		var pairs []tree.Pair
		for _, key := range v.keys {
			if member := v.members[key]; member.isGiven() {
				pairs = append(pairs, pair(key, w.node(member)))
			}
		}
		return tree.NewMap(v.pos, pairs...)
	}
	return &tree.Node{Kind: v.shape, Text: escape(v.text), Quoted: v.quoted}
}

// isGiven reports whether v holds anything but defaults.
func (v *value) isGiven() bool {
	return v.written || v.recorded || slices.ContainsFunc(v.keys, func(key string) bool { return v.members[key].isGiven() })
}

func pair(key string, n *tree.Node) tree.Pair {
	return tree.Pair{Key: tree.NewText(n.Pos, key), Value: n}
}

// inlineEnvironment rewrites a leaf so that it means the same when it is read again in another environment, except that
// a URL loses its secrets.
func inlineEnvironment(leaf *tree.Node) *tree.Node {
	frozen := *leaf
	if leaf.Literal {
		frozen.Text = escape(location.Conceal(leaf.Text))
		return &frozen
	}
	frozen.Text = reference.ReplaceAllStringFunc(leaf.Text, func(match string) string {
		if name, ok := strings.CutPrefix(match, "${env:"); ok {
			if text, set := os.LookupEnv(strings.TrimSuffix(name, "}")); set {
				return escape(text)
			}
		}
		return match
	})
	frozen.Text = location.Conceal(frozen.Text)
	return &frozen
}
