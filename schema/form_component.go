package schema

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pipe/pipe/schema/internal/tree"
)

// componentForm is a Component. Its full form is {kind: options}.
type componentForm struct {
	declaration
	registry *registry
}

func (f componentForm) describe() string {
	what := "a " + f.registry.noun
	if strings.ContainsAny(f.registry.noun[:1], "aeiou") {
		what = "an " + f.registry.noun
	}
	if f.registry.scalar != nil {
		return f.numberForm().describe() + " or " + what
	}
	return what
}

// numberForm is the form of the option that a bare number sets.
func (f componentForm) numberForm() form {
	options := f.optionsForm(f.registry.scalar)
	return options.member(options.shorthand)
}

func (f componentForm) optionsForm(k *kind) structForm { return newStructForm(f.catalog, k.create()) }

func (f componentForm) isNumber(n *tree.Node) bool {
	return f.registry.scalar != nil && n.Kind == tree.Scalar && parseNumber(n.Text) != nil
}

func (componentForm) fits(n *tree.Node) bool { return n.Kind == tree.Scalar || len(n.Pairs) > 0 }

func (f componentForm) expand(n *tree.Node) *tree.Node {
	if n.Kind != tree.Scalar || f.isNumber(n) {
		return n
	}
	return tree.NewMap(n.Pos, tree.Pair{Key: n, Value: tree.NewMap(n.Pos)})
}

// member takes any name, since a kind may be defined later in the spec.
func (f componentForm) member(name string) form {
	if k := f.registry.find(name); k != nil {
		return f.optionsForm(k)
	}
	return untyped
}

func (f componentForm) decode(d *decoder, n *tree.Node, into reflect.Value, v *value) error {
	k, options := f.registry.scalar, n
	if v.bareNumber = f.isNumber(n); !v.bareNumber {
		pairs := f.expand(n).Pairs
		if len(pairs) > 1 {
			d.errorf(v, pairs[1].Key, "%s", f.explainSeveralKeys(pairs))
			return errReported
		}
		name := pairs[0].Key
		v.pos = name.Pos
		if k = f.registry.find(name.Text); k == nil {
			d.errorf(v, name, "%s", f.unknownKind(name))
			return errReported
		}
		v.name, options = k.name, d.scope.resolve(pairs[0].Value)
	}
	v.kind = k.name
	target := k.create()
	d.decodeAs(newStructForm(f.catalog, target), options, reflect.ValueOf(target).Elem(), v)
	into.Addr().Interface().(anyComponent).set(v.place(), k.name, target)
	return nil
}

func (componentForm) fillDefaults(_ *decoder, into reflect.Value, v *value) {
	into.Addr().Interface().(anyComponent).set(v.place(), "", nil)
}

func (f componentForm) unknownKind(name *tree.Node) string {
	hint := spacingHint(name)
	if hint == "" {
		hint = Suggest(name.Text, f.registry.names())
	}
	for _, other := range f.catalog {
		if noun := other.nounOf(name.Text); noun != "" && nearest(name.Text, f.registry.names()) == "" {
			hint = fmt.Sprintf(", which is a kind of %s%s", noun, hint)
			break
		}
	}
	if f.registry.scalar != nil && nearest(name.Text, f.registry.names()) == "" {
		hint += ", or a number"
	}
	return fmt.Sprintf("unknown %s %q%s", f.registry.noun, truncate(name.Text), hint)
}

// explainSeveralKeys explains a mapping of several keys where one kind should be.
func (f componentForm) explainSeveralKeys(pairs []tree.Pair) string {
	first, second := truncate(pairs[0].Key.Text), truncate(pairs[1].Key.Text)
	switch isKind := func(name string) bool { return slices.Contains(f.registry.names(), name) }; {
	case isKind(first) && isKind(second):
		return fmt.Sprintf(`%q and %q share one %s; keep one, or in a list start each with "- "`, first, second, f.registry.noun)
	case isKind(first):
		return fmt.Sprintf("%q is beside %s, not inside it; indent it further, or write %s: {%s: …}", second, first, first, second)
	}
	return fmt.Sprintf("one %s is one key, its kind, with the options inside; write kind: {options}%s", f.registry.noun, Suggest(first, f.registry.names()))
}
