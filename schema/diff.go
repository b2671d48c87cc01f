package schema

import (
	"slices"
	"strconv"

	"github.com/pipe/pipe/schema/internal/tree"
)

// Diff returns the dotted paths at which two documents differ, with defaults and recorded values filled in.
// Spelling and the order of keys make no difference. In a list, a component that only one document has is given
// by its position there and its kind, such as data.train.stages.3.prefetch.
func (d *Document) Diff(other *Document) []string { return diff("", d.root, other.root) }

func diff(path string, a, b *value) []string {
	a, b = a.comparable(), b.comparable()
	switch {
	case a.single && b.shape == tree.List && !b.single:
		return diffItems(path, []*value{a}, b.items)
	case b.single && a.shape == tree.List && !a.single:
		return diffItems(path, a.items, []*value{b})
	case a.kind != b.kind || a.shape != b.shape || a.text != b.text:
		return []string{path}
	case a.shape == tree.List:
		return diffItems(path, a.items, b.items)
	case a.bareNumber && len(diffMembers(path, a, b)) > 0:
		return []string{path}
	case a.kind != "":
		path = joinPath(path, a.kind)
	}
	return diffMembers(path, a, b)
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

func diffMembers(path string, a, b *value) []string {
	var paths []string
	for _, key := range a.keys {
		paths = append(paths, diff(joinPath(path, key), a.members[key], b.members[key])...)
	}
	for _, key := range b.keys {
		if a.members[key] == nil {
			paths = append(paths, diff(joinPath(path, key), nil, b.members[key])...)
		}
	}
	return paths
}

// diffItems pairs components by kind, so that an added one does not make all that follow it differ.
func diffItems(path string, a, b []*value) []string {
	isComponent := func(v *value) bool { return v.kind != "" }
	if len(a) != len(b) && !slices.ContainsFunc(slices.Concat(a, b), isComponent) {
		return []string{path}
	}
	var paths []string
	itemPath := func(i int) string { return joinPath(path, strconv.Itoa(i)) }
	unpaired := func(items []*value, i int) {
		if isComponent(items[i]) {
			paths = append(paths, joinPath(itemPath(i), items[i].kind))
		} else {
			paths = append(paths, itemPath(i))
		}
	}
	for i, j := 0, 0; i < len(a) || j < len(b); {
		switch {
		case i < len(a) && j < len(b) && a[i].kind == b[j].kind:
			paths = append(paths, diff(itemPath(i), a[i], b[j])...)
			i, j = i+1, j+1
		case j == len(b), i < len(a) && stepsTo(a[i:], b[j].kind) <= stepsTo(b[j:], a[i].kind):
			unpaired(a, i)
			i++
		default:
			unpaired(b, j)
			j++
		}
	}
	return paths
}

// stepsTo counts the items before the first of a kind. If there is none, it returns more than the length of any list.
func stepsTo(items []*value, kind string) int {
	if i := slices.IndexFunc(items, func(v *value) bool { return v.kind == kind }); i >= 0 {
		return i
	}
	return tree.MaxNodes
}
