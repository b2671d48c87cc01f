package schema

import (
	"reflect"
	"slices"

	"github.com/pipe/pipe/schema/internal/tree"
)

// Raw is a value whose $ references and checks wait until its owner decodes it.
// It remembers the variables and arguments that were in scope where it was written.
type Raw struct {
	Place
	deferred *deferred
}

// Later is a [Raw] that will be decoded as a T. Declaring that lets merging and overrides expand its shorthands,
// and lets Diff, the JSON Schema and the reference see inside it.
type Later[T any] struct{ Raw }

// deferred is all that is needed to decode a node later.
type deferred struct {
	node    *tree.Node
	name    string
	scope   *scope
	catalog Catalog
	form    form // the form that a Later declares, or nil
}

// IsZero reports whether the value is absent.
func (r Raw) IsZero() bool { return r.deferred == nil }

// Decode reads the value into *into as [Load] would, and may be called any number of times. The args hide
// variables of the same names, and the extra registries add kinds to the catalog. A zero Raw leaves *into alone.
func (r Raw) Decode(into any, args Map[Raw], faults *Faults, extra ...AnyRegistry) {
	if r.IsZero() {
		return
	}
	inner := newScope(r.deferred.scope)
	for _, arg := range args {
		if held := arg.Value.deferred; held != nil {
			inner.bind(arg.Name, held.node, held.scope)
		}
	}
	target := reflect.ValueOf(into).Elem()
	f := slices.Concat(r.deferred.catalog, Catalog(extra)).formOf(target.Type())
	d := decoder{catalog: r.deferred.catalog, scope: inner, faults: faults, anchors: inner.anchors}
	d.decode(f, r.deferred.node, target, r.deferred.name)
}

// Overrides reads the value as a mapping of PATH: VALUE. Relative paths in a VALUE start at its file.
func (r Raw) Overrides(faults *Faults) []Override {
	if r.IsZero() {
		return nil
	}
	n := r.deferred.scope.resolve(r.deferred.node)
	if n.Kind == tree.Scalar || n.Kind == tree.List {
		n = tree.NewInvalid(n.Pos, "%s needs a mapping such as {train.epochs: 2}, not %s", r.deferred.name, describeNode(n))
	}
	faults.report(n)
	var overrides []Override
	for _, p := range n.Pairs {
		if o, err := newOverride(p.Key, p.Value); err != nil {
			faults.Errorf(Place{pos: p.Key.Pos}, "%v", err)
		} else {
			overrides = append(overrides, o)
		}
	}
	return overrides
}

// Text gives the value as it was written, as one line of YAML.
func (r Raw) Text() string {
	if r.IsZero() {
		return ""
	}
	return tree.Line(r.deferred.node.Rewrite(inlineEnvironment))
}

// Override gives the override that sets a path to the value, or removes what is there if the value is absent. The path was
// written at a place.
func (r Raw) Override(path string, at Place) (Override, error) {
	value := &tree.Node{Kind: tree.Null, Pos: at.pos}
	if !r.IsZero() {
		value = r.deferred.node
	}
	return newOverride(tree.NewText(at.pos, path), value)
}

// preview decodes as much as can be decoded without arguments or extra kinds, and keeps the rest as written.
func (h *deferred) preview() *value {
	n := h.scope.anchored(h.node)
	if h.form == nil {
		return verbatim(h.scope.resolveAll(n))
	}
	d := decoder{catalog: h.catalog, scope: h.scope, faults: new(Faults)}
	return d.decode(h.form, n, reflect.New(h.form.goType()).Elem(), h.name)
}

// anyRaw is a pointer to a Raw or to a Later of any type.
type anyRaw interface {
	raw() *Raw
	eventualType() reflect.Type
}

func (r *Raw) raw() *Raw                     { return r }
func (*Raw) eventualType() reflect.Type      { return nil }
func (*Later[T]) eventualType() reflect.Type { return reflect.TypeFor[T]() }

// rawForm is a Raw or a Later.
type rawForm struct {
	declaration
	eventualType reflect.Type
}

// untyped is the form of a value about which nothing is declared.
var untyped = rawForm{declaration: declaration{typ: reflect.TypeFor[Raw]()}}

// eventual returns the form that a Later declares, or nil.
func (f rawForm) eventual() form {
	if f.eventualType == nil {
		return nil
	}
	return f.formOf(f.eventualType)
}

func (f rawForm) describe() string {
	if eventual := f.eventual(); eventual != nil {
		return eventual.describe()
	}
	return "any value"
}

func (rawForm) fits(*tree.Node) bool           { return true }
func (rawForm) expand(n *tree.Node) *tree.Node { return n }
func (rawForm) member(string) form             { return untyped }

func (f rawForm) decode(d *decoder, n *tree.Node, into reflect.Value, v *value) error {
	if !d.countNodes(n, n.Size()) {
		return errReported
	}
	v.copy(n)
	v.deferred = &deferred{node: n, name: v.name, scope: d.scope, catalog: d.catalog, form: f.eventual()}
	f.fillDefaults(d, into, v)
	return nil
}

func (rawForm) fillDefaults(_ *decoder, into reflect.Value, v *value) {
	*into.Addr().Interface().(anyRaw).raw() = Raw{v.place(), v.deferred}
}
