package schema

import (
	"encoding"
	"reflect"
	"slices"
	"strings"

	"github.com/pipe/pipe/schema/internal/tree"
)

// unionForm is a Union.
type unionForm struct{ declaration }

// alternatives returns the forms, in the order of Forms.
func (f unionForm) alternatives() []form {
	sample := reflect.New(f.typ)
	var forms []form
	for _, pointer := range sample.Interface().(Union).Forms() {
		target, d := reflect.ValueOf(pointer), f.declaration
		d.limits = d.limits.with(tagOf(sample.Elem(), target))
		forms = append(forms, d.formOf(target.Type().Elem()))
	}
	return forms
}

// tagOf returns the tag of the field of owner that pointer points to.
func tagOf(owner, pointer reflect.Value) reflect.StructTag {
	if owner.Kind() == reflect.Struct {
		for field, v := range owner.Fields() {
			if v.Addr().Type() == pointer.Type() && v.Addr().Pointer() == pointer.Pointer() {
				return field.Tag
			}
		}
	}
	return ""
}

// choose returns the first alternative that takes n, and its index; or nil.
func (f unionForm) choose(n *tree.Node) (form, int) {
	forms := f.alternatives()
	if i := slices.IndexFunc(forms, func(alternative form) bool { return accepts(alternative, n) }); i >= 0 {
		return forms[i], i
	}
	return nil, -1
}

// accepts is a stricter fits. A struct or a text fits nearly any node, and would otherwise hide the alternatives after it.
func accepts(f form, n *tree.Node) bool {
	switch f := withoutPointers(f).(type) {
	case structForm:
		return n.Kind == tree.Map || f.shorthand != "" && accepts(f.member(f.shorthand), n)
	case textForm:
		parser, ok := reflect.TypeAssert[encoding.TextUnmarshaler](reflect.New(f.typ))
		return f.fits(n) && (!ok || parser.UnmarshalText([]byte(n.Text)) == nil)
	}
	return f.fits(n)
}

func (f unionForm) describe() string { return f.describeWith(form.describe) }

func (f unionForm) describeWith(describe func(form) string) string {
	var forms []string
	for _, alternative := range f.alternatives() {
		forms = append(forms, describe(alternative))
	}
	return strings.Join(forms, ", or ")
}

func (f unionForm) words() []string {
	var words []string
	for _, alternative := range f.alternatives() {
		words = append(words, keywordsOf(alternative)...)
	}
	return words
}

func (f unionForm) fits(n *tree.Node) bool {
	chosen, _ := f.choose(n)
	return chosen != nil
}

func (f unionForm) decode(d *decoder, n *tree.Node, into reflect.Value, v *value) error {
	chosen, i := f.choose(n)
	target := reflect.ValueOf(into.Addr().Interface().(Union).Forms()[i]).Elem()
	err := chosen.decode(d, n, target, v)
	if f.typ.Kind() == reflect.Struct {
		layoutOf(f.typ).fillPlaces(into, v)
	}
	return err
}
