package schema

import (
	"slices"
	"strconv"

	"github.com/pipe/pipe/schema/internal/tree"
)

// Change is a place at which two documents differ.
type Change struct {
	// Path is dotted. In a list, a component that only one document has is given by its position there and its kind,
	// such as data.train.stages.3.prefetch.
	Path string
	// Resume holds the resume tags of the option, and of the options and components around it, the outermost first.
	Resume []string
}

// Changes lists the places at which two documents differ, with defaults and recorded values filled in.
// Spelling and the order of keys make no difference.
func (d *Document) Changes(other *Document) []Change { return Change{}.diff(d.root, other.root) }

// Diff returns the paths of the [Document.Changes].
func (d *Document) Diff(other *Document) (paths []string) {
	for _, c := range d.Changes(other) {
		paths = append(paths, c.Path)
	}
	return paths
}

// into gives the place one step further down, which may have a tag.
func (c Change) into(key, tag string) Change {
	if c.Path = joinPath(c.Path, key); tag != "" {
		c.Resume = append(slices.Clip(c.Resume), tag)
	}
	return c
}

// resumeTag gives the tag of one of v's options, or with "" that of v's own struct.
func (v *value) resumeTag(key string) string {
	if f, ok := v.form.(structForm); ok {
		return f.layout.resume[key]
	}
	return ""
}

// diff lists the changes at and under c.
func (c Change) diff(a, b *value) []Change {
	a, b = a.comparable(), b.comparable()
	switch {
	case a.forEveryAxis && b.shape == tree.List:
		return c.diffItems(slices.Repeat([]*value{a}, len(b.items)), b.items)
	case b.forEveryAxis && a.shape == tree.List:
		return c.diffItems(a.items, slices.Repeat([]*value{b}, len(a.items)))
	case a.single && b.shape == tree.List && !b.single:
		return c.diffItems([]*value{a}, b.items)
	case b.single && a.shape == tree.List && !a.single:
		return c.diffItems(a.items, []*value{b})
	case a.kind != b.kind || a.shape != b.shape || a.text != b.text:
		return []Change{c}
	case a.shape == tree.List:
		return c.diffItems(a.items, b.items)
	case a.bareNumber && len(c.diffMembers(a, b)) > 0:
		return []Change{c}
	case a.kind != "":
		c = c.into(a.kind, a.resumeTag(""))
	}
	return c.diffMembers(a, b)
}

// comparable returns v in a form that can be compared: a Raw is decoded, and an absent value becomes an empty one.
func (v *value) comparable() *value {
	if v != nil && v.deferred != nil {
		v = v.deferred.preview()
	}
	if v == nil || v.shape == tree.Null {
		return new(value)
	}
	return v
}

func (c Change) diffMembers(a, b *value) []Change {
	var changes []Change
	for _, key := range a.keys {
		changes = append(changes, c.into(key, a.resumeTag(key)).diff(a.members[key], b.members[key])...)
	}
	for _, key := range b.keys {
		if a.members[key] == nil {
			changes = append(changes, c.into(key, b.resumeTag(key)).diff(nil, b.members[key])...)
		}
	}
	return changes
}

// diffItems pairs components by kind, so that an added one does not make all that follow it differ.
func (c Change) diffItems(a, b []*value) []Change {
	isComponent := func(v *value) bool { return v.kind != "" }
	if len(a) != len(b) && !slices.ContainsFunc(slices.Concat(a, b), isComponent) {
		return []Change{c}
	}
	var changes []Change
	item := func(i int) Change { return c.into(strconv.Itoa(i), "") }
	unpaired := func(items []*value, i int) {
		if v := items[i]; isComponent(v) {
			changes = append(changes, item(i).into(v.kind, v.resumeTag("")))
		} else {
			changes = append(changes, item(i))
		}
	}
	for i, j := 0, 0; i < len(a) || j < len(b); {
		switch {
		case i < len(a) && j < len(b) && a[i].kind == b[j].kind:
			changes = append(changes, item(i).diff(a[i], b[j])...)
			i, j = i+1, j+1
		case j == len(b), i < len(a) && stepsTo(a[i:], b[j].kind) <= stepsTo(b[j:], a[i].kind):
			unpaired(a, i)
			i++
		default:
			unpaired(b, j)
			j++
		}
	}
	return changes
}

// stepsTo counts the items before the first of a kind. If there is none, it returns more than the length of any list.
func stepsTo(items []*value, kind string) int {
	if i := slices.IndexFunc(items, func(v *value) bool { return v.kind == kind }); i >= 0 {
		return i
	}
	return tree.MaxNodes
}
