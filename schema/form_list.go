package schema

import (
	"fmt"
	"reflect"
	"strconv"

	"github.com/pipe/pipe/schema/internal/tree"
)

// indexed is a form whose full spelling is a list.
type indexed interface {
	form
	// asList writes out a shorthand. A node that has no full form comes back unchanged.
	asList(n *tree.Node) *tree.Node
	item() form
}

// listForm is a slice, an array or a List.
type listForm struct {
	declaration
	acceptsSingle bool
}

func (f listForm) item() form { return f.formOf(f.typ.Elem()) }

func (f listForm) isArray() bool { return f.typ.Kind() == reflect.Array }

func (f listForm) describe() string { return f.describeWith(f.item().describe()) }

func (f listForm) describeWith(item string) string {
	switch {
	case f.acceptsSingle:
		return item + ", or a list of them"
	case f.isArray():
		return fmt.Sprintf("a list of %d (each %s)", f.typ.Len(), item)
	default:
		return "a list (each " + item + ")"
	}
}

func (f listForm) words() []string {
	if f.acceptsSingle {
		return keywordsOf(f.item())
	}
	return nil
}

func (f listForm) fits(n *tree.Node) bool {
	if n.Kind == tree.List {
		return !f.isArray() || len(n.Items) == f.typ.Len()
	}
	return f.acceptsSingle && f.item().fits(n)
}

func (f listForm) asList(n *tree.Node) *tree.Node {
	if f.acceptsSingle && n.Kind != tree.List {
		return tree.NewList(n.Pos, n)
	}
	return n
}

func (f listForm) decode(d *decoder, n *tree.Node, into reflect.Value, v *value) error {
	item, items := f.item(), f.asList(n).Items
	if !f.isArray() {
		into.Set(reflect.MakeSlice(f.typ, len(items), len(items)))
	}
	if n.Kind != tree.List {
		v.single = true
		d.decodeAs(item, n, into.Index(0), v)
		return nil
	}
	for i, node := range items {
		name := v.nameOf(strconv.Itoa(i))
		if d.resolve(item, node).Kind == tree.Null {
			node = tree.NewInvalid(node.Pos, "%s is empty, and a list cannot hold null; give %s or remove the item", name, item.describe())
		}
		v.addItem(d.decode(item, node, into.Index(i), name))
	}
	return nil
}

type sizeForm struct{ declaration }

func (f sizeForm) item() form { return f.formOf(reflect.TypeFor[int]()) }

func (f sizeForm) describe() string { return f.item().describe() + " or [height, width]" }

func (f sizeForm) fits(n *tree.Node) bool { return len(n.Items) == 2 || f.item().fits(n) }

func (sizeForm) asList(n *tree.Node) *tree.Node {
	if n.Kind == tree.Scalar {
		return tree.NewList(n.Pos, n, n)
	}
	return n
}

func (f sizeForm) decode(d *decoder, n *tree.Node, into reflect.Value, v *value) error {
	v.shape = tree.List
	for i, side := range f.asList(n).Items {
		v.addItem(d.decode(f.item(), side, into.Field(i), v.name))
	}
	if v.broken {
		into.SetZero()
		return errReported
	}
	return nil
}

// anySizeForm is a Size.
type anySizeForm struct{ sizeForm }

func (f anySizeForm) describe() string {
	return f.item().describe() + ", [height, width] or [depth, height, width]"
}

func (f anySizeForm) fits(n *tree.Node) bool { return len(n.Items) == 3 || f.sizeForm.fits(n) }

func (f anySizeForm) decode(d *decoder, n *tree.Node, into reflect.Value, v *value) error {
	v.forEveryAxis = n.Kind != tree.List
	err := listForm{f.declaration, true}.decode(d, n, into, v)
	if v.broken {
		into.SetZero()
		return errReported
	}
	return err
}
