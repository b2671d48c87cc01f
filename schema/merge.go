package schema

import (
	"slices"

	"github.com/pipe/pipe/schema/internal/tree"
)

// merger merges one tree into another, guided by the declared forms.
type merger struct {
	vars   *scope // already resolved, so that merging can see the shape of a $name
	faults *Faults
}

// merge returns the result of merging over into base, which may be nil.
func (m merger) merge(f form, base, over *tree.Node) *tree.Node {
	if base.IsAbsent() || over.Kind == tree.Null || over.Kind == tree.Invalid {
		return over
	}
	k, ok := concreteForm(f, m.peek(over)).(keyed)
	if !ok || !accepts(k, m.peek(base)) && isUnion(f) {
		return over
	}
	below, above := m.expand(k, base), m.expand(k, over)
	if below.Kind != tree.Map || above.Kind != tree.Map {
		return over
	}
	if _, ok := k.(componentForm); ok {
		return m.mergeComponent(k, below, above)
	}
	return m.mergePairs(k, below, above)
}

func (m merger) mergePairs(f keyed, base, over *tree.Node) *tree.Node {
	pairs := slices.Clone(base.Pairs)
	index := make(map[string]int, len(pairs))
	for i, p := range pairs {
		index[p.Key.Text] = i
	}
	_, freeKeys := f.(mapForm)
	for _, p := range over.Pairs {
		member := f.member(p.Key.Text)
		switch i, present := index[p.Key.Text]; {
		case !present && freeKeys && p.Value.Kind == tree.Null:
		case !present: // Even a null is kept, since its key may be misspelt or may be the path of an override.
			pairs = append(pairs, p)
		case p.Value.Kind == tree.Null:
			pairs[i].Value = nil
		case member == nil:
			pairs[i] = p
		default:
			pairs[i].Value = m.merge(member, pairs[i].Value, p.Value)
		}
	}
	return tree.NewMap(base.Pos, slices.DeleteFunc(pairs, func(p tree.Pair) bool { return p.Value == nil })...)
}

func (m merger) mergeComponent(f keyed, base, over *tree.Node) *tree.Node {
	if len(base.Pairs) != 1 {
		return over
	}
	old := base.Pairs[0]
	switch options := over.Get(old.Key.Text); {
	case options == nil:
		return over
	case len(over.Pairs) == 1:
		return base.With(old.Key, m.merge(f.member(old.Key.Text), old.Value, options))
	case options.Kind == tree.Null: // as in {adam: null, sgd: {}}
		return over.With(old.Key, nil)
	}
	return over
}

// peek returns what a reference stands for, or n itself if that is not known yet.
func (m merger) peek(n *tree.Node) *tree.Node {
	if resolved := m.vars.resolve(n); resolved.Kind != tree.Invalid {
		return resolved
	}
	return n
}

// expand returns the full form of n. If a shorthand only wraps a reference, the reference stays unresolved,
// because a block's argument may later hide the variable.
func (m merger) expand(f keyed, n *tree.Node) *tree.Node {
	peeked := m.peek(n)
	if _, ok := f.(structForm); ok && (peeked.Kind == tree.Scalar || peeked.Kind == tree.List) {
		return f.expand(n)
	}
	return f.expand(peeked)
}

// concreteForm returns the form that f takes when it is written as n.
func concreteForm(f form, n *tree.Node) form {
	switch f := withoutPointers(f).(type) {
	case rawForm:
		if eventual := f.eventual(); eventual != nil {
			return concreteForm(eventual, n)
		}
	case unionForm:
		if chosen, _ := f.choose(n); chosen != nil {
			return concreteForm(chosen, n)
		}
	case listForm:
		if f.acceptsSingle && n.Kind != tree.List {
			return concreteForm(f.item(), n)
		}
	}
	return withoutPointers(f)
}

func isUnion(f form) bool {
	_, ok := withoutPointers(f).(unionForm)
	return ok
}
