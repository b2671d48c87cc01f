package schema

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/pipe/pipe/schema/internal/tree"
)

// errReported stands for an error that has already been added to the faults.
var errReported = errors.New("reported already")

// decoder reads nodes into Go values, replacing $ references as it meets them.
type decoder struct {
	catalog Catalog // stored in each Raw, which is decoded later
	scope   *scope
	faults  *Faults
	anchors anchors // nil unless a Raw is being decoded

	visited   int  // the nodes so far, which tree.MaxNodes limits
	inDefault bool // the nodes come from a tag, not from the user
}

// decode reads n into a Go value of form f. Messages call it by the given name.
func (d *decoder) decode(f form, n *tree.Node, into reflect.Value, name string) *value {
	n = d.resolve(f, n)
	v := &value{pos: n.Pos, name: name, written: !d.inDefault}
	d.decodeAs(f, n, into, v)
	return v
}

// resolve replaces the references in a scalar, unless f leaves that for later.
func (d *decoder) resolve(f form, n *tree.Node) *tree.Node {
	if _, deferred := withoutPointers(f).(rawForm); deferred {
		return n
	}
	return d.scope.resolve(n)
}

// decodeAs reads a resolved node into v, and reports its errors.
func (d *decoder) decodeAs(f form, n *tree.Node, into reflect.Value, v *value) {
	err := d.try(f, n, into, v)
	if err == nil {
		if _, isPath := withoutPointers(f).(pathForm); isPath && d.anchors != nil {
			d.anchors.note(n, v.text)
		}
		return
	}
	if !errors.Is(err, errReported) {
		d.errorf(v, n, "%s %v", subject(v.name), err)
	}
	v.broken, v.membersUnknown, v.failed = true, true, true
	if f, ok := f.(defaulted); ok {
		f.fillDefaults(d, into, v)
	}
	// Diff must still see what was written, since a block's argument is an error outside its block.
	v.form, v.items, v.keys, v.members = nil, nil, nil, nil
	if d.countNodes(n, n.Size()) {
		if resolved := d.scope.resolveAll(n); d.countNodes(n, resolved.Size()) {
			v.copy(resolved)
		}
	}
}

func (d *decoder) try(f form, n *tree.Node, into reflect.Value, v *value) error {
	switch {
	case !d.countNodes(n, n.Weight()):
		return errReported
	case n.Kind == tree.Invalid:
		d.faults.report(n)
		return errReported
	case !f.fits(n):
		return mismatch(f, n)
	}
	v.shape = n.Kind
	return f.decode(d, n, into, v)
}

// check runs a struct's own checks, unless they could only repeat an error.
func (d *decoder) check(options reflect.Value, v *value) {
	if checker, ok := reflect.TypeAssert[interface{ Check(*Faults) }](options.Addr()); ok && !v.broken {
		before := len(d.faults.errors)
		checker.Check(d.faults)
		v.broken = len(d.faults.errors) > before
	}
}

// countNodes adds to the number of nodes visited, and reports whether that is still within the limit.
// Without a limit, variables that use one another could multiply the nodes without end.
func (d *decoder) countNodes(n *tree.Node, nodes int) bool {
	if d.visited <= tree.MaxNodes {
		if d.visited += nodes; d.visited > tree.MaxNodes {
			d.faults.Errorf(Place{pos: n.Pos}, tree.TooLarge)
		}
	}
	return d.visited <= tree.MaxNodes
}

// errorf reports an error at a node that is part of v.
func (d *decoder) errorf(v *value, at *tree.Node, format string, args ...any) {
	v.broken = true
	message := fmt.Sprintf(format, args...)
	if at.Via != "" {
		message += " (" + at.Via + ")"
	}
	d.faults.Errorf(Place{pos: at.Pos}, "%s", message)
}

func subject(name string) string { return cmp.Or(name, "the spec") }

func mismatch(f form, n *tree.Node) error {
	hint := spacingHint(n)
	if near := nearest(n.Text, keywordsOf(f)); near != "" {
		hint = Suggest(near, []string{near})
	}
	return fmt.Errorf("needs %s, not %s%s", f.describe(), describeNode(n), hint)
}

// keywordsOf returns the fixed words that f takes.
func keywordsOf(f form) []string {
	if f, ok := withoutPointers(f).(interface{ words() []string }); ok {
		return f.words()
	}
	return nil
}

var colonWithoutSpace = regexp.MustCompile(`^[a-z_][a-z_0-9]+:[^\s/\\]`)

// spacingHint ends a message about a scalar, such as size:64, that was meant to be a mapping.
func spacingHint(n *tree.Node) string {
	if n.Quoted || !colonWithoutSpace.MatchString(n.Text) {
		return ""
	}
	return fmt.Sprintf("; a colon needs a space after it: %q", strings.Replace(truncate(n.Text), ":", ": ", 1))
}

// describeNode names a node in a message.
func describeNode(n *tree.Node) string {
	switch {
	case n.Kind == tree.Null:
		return "an empty value"
	case n.Kind == tree.List:
		return fmt.Sprintf("a list of %d", len(n.Items))
	case n.Kind == tree.Map:
		return "a mapping"
	case parseNumber(n.Text) != nil:
		return truncate(n.Text)
	}
	return fmt.Sprintf("%q", truncate(n.Text))
}

func truncate(text string) string {
	const longest = 80
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest], "") + "…"
}
