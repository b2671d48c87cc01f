package schema

import (
	"encoding"
	"fmt"
	"reflect"
	"time"

	"github.com/pipe/pipe/schema/internal/tree"
)

// A form is how values of one Go type are written in YAML. There is one implementation for each family of types.
type form interface {
	goType() reflect.Type
	// describe completes the sentence "x needs …".
	describe() string
	// fits reports whether n has the right shape. It may still be wrong in detail.
	fits(n *tree.Node) bool
	// decode reads a node that fits into the Go value and into v. An error means that no value could be decoded.
	decode(d *decoder, n *tree.Node, into reflect.Value, v *value) error
}

// keyed is a form whose full spelling is a mapping.
type keyed interface {
	form
	// expand writes out a shorthand. A node that has no full form comes back unchanged.
	expand(n *tree.Node) *tree.Node
	// member returns the form of a key's value, or nil if there can be no such key.
	member(key string) form
}

// defaulted is a form whose values have something to fill in even when they are absent or wrong.
type defaulted interface {
	fillDefaults(d *decoder, into reflect.Value, v *value)
}

// declaration is the base of every form: a Go type, the limits from its tags, and the catalog of components.
type declaration struct {
	catalog Catalog
	typ     reflect.Type
	limits  limits
}

func (d declaration) goType() reflect.Type { return d.typ }

// formOf returns the form of a type that has no limits from tags.
func (c Catalog) formOf(t reflect.Type) form { return declaration{catalog: c}.formOf(t) }

// formOf returns the form of a part of d, to which d's limits apply.
func (d declaration) formOf(t reflect.Type) form {
	d.typ = t
	switch sample := reflect.New(t).Interface().(type) {
	case anyRaw:
		return rawForm{d, sample.eventualType()}
	case anyComponent:
		return componentForm{d, d.catalog.registry(sample.valueType())}
	case Union:
		return unionForm{d}
	case interface{ acceptsSingle() }:
		return listForm{declaration: d, acceptsSingle: true}
	case interface{ hasFreeKeys() }:
		return mapForm{d}
	case *Size2D:
		return sizeForm{d}
	case *Size:
		return anySizeForm{sizeForm{d}}
	case *Path:
		return pathForm{d}
	case *Auto:
		return numberForm{d, counts}
	case *Bytes:
		return numberForm{d, amounts}
	case *time.Duration:
		return numberForm{d, durations}
	case encoding.TextUnmarshaler:
		return newTextForm(d)
	}
	return d.formOfKind()
}

func (d declaration) formOfKind() form {
	switch zero := reflect.Zero(d.typ); {
	case zero.CanInt(), zero.CanUint():
		return numberForm{d, integers}
	case zero.CanFloat():
		return numberForm{d, reals}
	}
	switch d.typ.Kind() {
	case reflect.Bool:
		return boolForm{d}
	case reflect.String:
		return newTextForm(d)
	case reflect.Pointer:
		return pointerForm{d.formOf(d.typ.Elem())}
	case reflect.Slice, reflect.Array:
		return listForm{declaration: d}
	case reflect.Struct:
		return newStructForm(d.catalog, reflect.New(d.typ).Interface())
	}
	panic(fmt.Sprintf("schema: an option cannot be a %v", d.typ))
}

// pointerForm is an optional value: nil where it is absent or wrong.
type pointerForm struct{ form }

func (f pointerForm) goType() reflect.Type { return reflect.PointerTo(f.form.goType()) }

func (f pointerForm) decode(d *decoder, n *tree.Node, into reflect.Value, v *value) error {
	target := reflect.New(f.form.goType())
	if err := f.form.decode(d, n, target.Elem(), v); err != nil {
		return err
	}
	into.Set(target)
	return nil
}

// withoutPointers returns f without its pointers.
func withoutPointers(f form) form {
	if pointer, ok := f.(pointerForm); ok {
		return withoutPointers(pointer.form)
	}
	return f
}
