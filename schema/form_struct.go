package schema

import (
	"fmt"
	"reflect"

	"github.com/pipe/pipe/schema/internal/tree"
)

// structForm is a struct of options.
type structForm struct {
	declaration
	layout    *layout
	shorthand string // the key that a scalar or a list sets, or ""
}

// newStructForm takes a pointer to a struct rather than its type, since its shorthand may depend on its state.
func newStructForm(catalog Catalog, pointer any) structForm {
	t := reflect.TypeOf(pointer)
	if t == nil || t.Kind() != reflect.Pointer || t.Elem().Kind() != reflect.Struct {
		panic(fmt.Sprintf("schema: options must be a pointer to a struct, not %T", pointer))
	}
	f := structForm{declaration: declaration{catalog: catalog, typ: t.Elem()}, layout: layoutOf(t.Elem())}
	if s, ok := pointer.(interface{ Shorthand() string }); ok {
		f.shorthand = s.Shorthand()
	} else if len(f.layout.options) > 0 {
		f.shorthand = f.layout.options[0].name
	}
	return f
}

func (f structForm) optionForm(o *option) form {
	return declaration{catalog: f.catalog, limits: limits{}.with(o.field.Tag)}.formOf(o.field.Type)
}

func (f structForm) restForm() mapForm { return f.optionForm(f.layout.rest).(mapForm) }

func (f structForm) member(key string) form {
	if o := f.layout.find(key); o != nil {
		return f.optionForm(o)
	}
	if f.layout.rest != nil {
		return f.restForm().member(key)
	}
	return nil
}

func (f structForm) describe() string {
	switch {
	case len(f.layout.options) > 0:
		return fmt.Sprintf("a mapping such as {%s: …}", f.layout.options[0].name)
	case f.layout.rest != nil:
		return "a mapping"
	}
	return "no options"
}

func (f structForm) fits(n *tree.Node) bool { return f.expand(n).Kind == tree.Map }

func (f structForm) expand(n *tree.Node) *tree.Node {
	switch isMap := n.Kind == tree.Map; {
	case n.Kind == tree.Null, isMap && len(n.Pairs) == 0:
		if f.layout.bare != "" { // Name the bare option, so that an option merged in later is not taken for part of its value.
			return tree.Wrap(f.layout.bare, &tree.Node{Pos: n.Pos})
		}
		return tree.NewMap(n.Pos)
	case isMap && f.layout.bare != "" && n.Get(f.layout.bare) == nil:
		return tree.Wrap(f.layout.bare, n)
	case !isMap && f.shorthand != "":
		return tree.Wrap(f.shorthand, n)
	}
	return n
}

func (f structForm) decode(d *decoder, n *tree.Node, into reflect.Value, v *value) error {
	n = f.expand(n)
	f.begin(into, v)
	others, misspelt := f.otherPairs(n), map[string]bool{}
	if f.layout.rest == nil {
		for _, p := range others {
			d.errorf(v, p.Key, "%s", f.unknownKey(v.name, p.Key.Text))
			v.membersUnknown = true
			misspelt[nearest(p.Key.Text, f.layout.names())] = true
		}
	}
	for _, o := range f.layout.options {
		member, given := f.decodeOption(d, &o, n.Get(o.name), into, v)
		if o.required && !given {
			member.broken, member.membersUnknown = true, true
			if !misspelt[o.name] {
				d.faults.Errorf(v.place(), "%s needs %q; give %s", subject(v.name), o.name, f.optionForm(&o).describe())
			}
		}
		v.add(o.name, member)
	}
	if f.layout.rest != nil {
		f.restForm().decodePairs(d, others, into.FieldByIndex(f.layout.rest.field.Index), v)
	}
	d.check(into, v)
	return nil
}

func (f structForm) fillDefaults(d *decoder, into reflect.Value, v *value) {
	f.begin(into, v)
	for _, o := range f.layout.options {
		v.add(o.name, f.fillOption(d, &o, into, v))
	}
}

func (f structForm) begin(into reflect.Value, v *value) {
	v.shape, v.form = tree.Map, f
	f.layout.fillPlaces(into, v)
}

// otherPairs returns the pairs of n that name no option.
func (f structForm) otherPairs(n *tree.Node) []tree.Pair {
	var others []tree.Pair
	for _, p := range n.Pairs {
		if f.layout.find(p.Key.Text) == nil {
			others = append(others, p)
		}
	}
	return others
}

func (f structForm) unknownKey(owner, key string) string {
	hint := Suggest(key, f.layout.names())
	if hint == "" {
		hint = ", which takes no options; remove it"
	}
	return fmt.Sprintf("unknown key %q in %s%s", truncate(key), subject(owner), hint)
}

// decodeOption reads one option, from a node that may be nil, into the struct that into and owner stand for.
func (f structForm) decodeOption(d *decoder, o *option, n *tree.Node, into reflect.Value, owner *value) (v *value, given bool) {
	form := f.optionForm(o)
	if n == nil || d.resolve(form, n).Kind == tree.Null {
		return f.fillOption(d, o, into, owner), false
	}
	v = d.decode(form, n, into.FieldByIndex(o.field.Index), owner.nameOf(o.name))
	if _, filled := form.(defaulted); v.failed && !filled {
		f.fillOption(d, o, into, owner)
	}
	return v, true
}

// fillOption gives an option its default, with the struct's position.
func (f structForm) fillOption(d *decoder, o *option, into reflect.Value, owner *value) *value {
	form, field, name := f.optionForm(o), into.FieldByIndex(o.field.Index), owner.nameOf(o.name)
	defaults := &decoder{catalog: d.catalog, faults: d.faults, inDefault: true}
	if o.defaultValue != nil {
		placed := o.defaultValue.Rewrite(func(leaf *tree.Node) *tree.Node { return leaf.At(owner.pos) })
		return defaults.decode(form, placed.At(owner.pos), field, name)
	}
	v := &value{pos: owner.pos, name: name, broken: owner.membersUnknown, membersUnknown: owner.membersUnknown}
	if form, ok := form.(defaulted); ok {
		form.fillDefaults(defaults, field, v)
	}
	return v
}
