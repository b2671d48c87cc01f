package schema

import (
	"fmt"
	"reflect"

	"github.com/pipe/pipe/internal/storage/location"
	"github.com/pipe/pipe/schema/internal/tree"
)

// Place is where a decoded value was written. Decoding fills one that a struct embeds or has as an exported
// field. The zero Place is valid, and has no position.
type Place struct {
	pos   tree.Pos
	value *value
}

// Position returns the location that a fault at p points to.
func (p Place) Position() Position {
	return Position{File: location.Mask(p.pos.File), Line: p.pos.Line, Column: p.pos.Column, width: p.pos.Width, text: location.Mask(p.pos.Text)}
}

// At returns the place of an option or of a mapping's value. Shorthands count as expanded.
// An option that was not written has p's position.
func (p Place) At(key string) Place {
	if p.value == nil {
		return p
	}
	member := p.value.members[key]
	switch {
	case member == nil:
		return Place{p.pos, &value{broken: p.value.membersUnknown, membersUnknown: p.value.membersUnknown}}
	case !member.written:
		return Place{p.pos, member}
	}
	return member.place()
}

// Item returns the place of a list's item, or p itself if a single value was written in place of the list.
func (p Place) Item(i int) Place {
	if p.value == nil || i < 0 || i >= len(p.value.items) {
		return p
	}
	return p.value.items[i].place()
}

// Has reports whether an option was written.
func (p Place) Has(key string) bool {
	return p.value != nil && p.value.members[key] != nil && p.value.members[key].written
}

// Broken reports whether decoding found an error at or under p. Checks that could only repeat it should be skipped.
func (p Place) Broken() bool { return p.value != nil && p.value.broken }

// Record puts a measured or derived option into the resolved document, in place of any earlier value.
// It changes neither the decoded struct nor what Has reports, and it does not reach into a [Raw].
// It is not safe for concurrent use.
func (p Place) Record(key string, option any) {
	if p.value == nil || p.value.form == nil {
		return
	}
	if size, ok := option.(Size2D); ok {
		option = []int{size.H, size.W}
	}
	n, err := tree.Of(option)
	if err != nil {
		panic(fmt.Sprintf("schema: cannot record %s: %v", key, err))
	}
	// Decode the value, so that it is formatted as it will be when it is read back, and Diff finds no difference.
	recorded := verbatim(n)
	if f := p.value.form.member(key); f != nil {
		d := decoder{faults: new(Faults)}
		recorded = d.decode(f, n, reflect.New(f.goType()).Elem(), key)
	}
	recorded.pos, recorded.written, recorded.recorded = p.At(key).pos, p.Has(key), true
	p.value.put(key, recorded)
}
