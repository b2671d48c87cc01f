package schema

import (
	"reflect"

	"github.com/pipe/pipe/schema/internal/tree"
)

// mapForm is a Map.
type mapForm struct{ declaration }

func (f mapForm) member(string) form {
	field, _ := f.typ.Elem().FieldByName("Value")
	return f.formOf(field.Type)
}

func (f mapForm) describe() string { return f.describeWith(f.member("").describe()) }

func (mapForm) describeWith(value string) string { return "a mapping (each value " + value + ")" }

func (mapForm) fits(n *tree.Node) bool { return n.Kind == tree.Map }

func (mapForm) expand(n *tree.Node) *tree.Node { return n }

func (f mapForm) decode(d *decoder, n *tree.Node, into reflect.Value, v *value) error {
	v.form = f
	f.decodePairs(d, n.Pairs, into, v)
	return nil
}

func (f mapForm) decodePairs(d *decoder, pairs []tree.Pair, into reflect.Value, v *value) {
	into.Set(reflect.MakeSlice(f.typ, len(pairs), len(pairs)))
	valueForm := f.member("")
	for i, p := range pairs {
		entry := into.Index(i)
		member := d.decode(valueForm, p.Value, entry.FieldByName("Value"), v.nameOf(p.Key.Text))
		entry.FieldByName("Name").SetString(p.Key.Text)
		entry.FieldByName("Place").Set(reflect.ValueOf(Place{p.Key.Pos, member}))
		v.add(p.Key.Text, member)
	}
}
