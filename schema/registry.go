package schema

import (
	"reflect"
	"slices"
)

// Kind declares one kind of component. T is an interface, and New returns a pointer to a fresh options struct.
type Kind[T any] struct {
	Name, Doc string
	New       func() T
}

// Registry lists the kinds that a [Component] of T may be.
type Registry[T any] struct {
	Noun  string // for messages, such as "layer"
	Kinds []Kind[T]
	// Scalar, if set, names the kind that a bare number stands for. That kind is not offered by name.
	Scalar string
}

// AnyRegistry is a [Registry] of any type.
type AnyRegistry interface {
	// addTo adds the registry's kinds to r if they are of its type.
	addTo(r *registry)
	// nounOf gives the registry's noun if it has a kind of this name, or else "".
	nounOf(name string) string
}

// Catalog holds the registries of a spec. Those of the same type are joined, and a later kind hides an earlier one of
// its name. So a new built-in kind never breaks a spec or a program that has its own of that name.
type Catalog []AnyRegistry

// Component is a value written as `kind` or `kind: {options}`. Its Place is that of the kind's name, and At
// finds its options. Value is nil where the component is absent or its kind is unknown.
type Component[T any] struct {
	Place
	Kind  string
	Value T
}

// anyComponent is a pointer to a Component of any type.
type anyComponent interface {
	valueType() reflect.Type
	set(at Place, kind string, options any)
}

func (*Component[T]) valueType() reflect.Type { return reflect.TypeFor[T]() }

func (c *Component[T]) set(at Place, kind string, options any) {
	c.Place, c.Kind = at, kind
	c.Value, _ = options.(T) // nil options leave it nil
}

// registry is every kind that a catalog has for one type.
type registry struct {
	valueType reflect.Type
	noun      string
	named     []kind
	scalar    *kind
}

type kind struct {
	name, doc string
	create    func() any
}

func (r Registry[T]) nounOf(name string) string {
	if name != r.Scalar && slices.ContainsFunc(r.Kinds, func(k Kind[T]) bool { return k.Name == name }) {
		return r.Noun
	}
	return ""
}

func (r Registry[T]) addTo(all *registry) {
	if all.valueType != reflect.TypeFor[T]() {
		return
	}
	if all.noun == "" {
		all.noun = r.Noun
	}
	for _, k := range r.Kinds {
		untyped := kind{k.Name, k.Doc, func() any { return k.New() }}
		if k.Name == r.Scalar {
			all.scalar = &untyped
		} else {
			hidden := func(earlier kind) bool { return earlier.name == k.Name }
			all.named = append(slices.DeleteFunc(all.named, hidden), untyped)
		}
	}
}

func (c Catalog) registry(valueType reflect.Type) *registry {
	all := &registry{valueType: valueType}
	for _, r := range c {
		r.addTo(all)
	}
	if all.noun == "" {
		all.noun = "component"
	}
	return all
}

func (r *registry) find(name string) *kind {
	for i := range r.named {
		if r.named[i].name == name {
			return &r.named[i]
		}
	}
	return nil
}

func (r *registry) names() []string {
	names := make([]string, len(r.named))
	for i, k := range r.named {
		names[i] = k.name
	}
	return names
}
