// Package schema reads YAML specs strictly into Go structs, and reports every fault with its position. It does the job
// that Hydra and pydantic do together in Python.
//
// It knows no component: the structs and a [Catalog] of registries declare what a spec may hold, and the same
// declarations give defaults, checks, a JSON Schema and reference tables.
//
// [Load] resolves a spec in this order: anchors and merge keys, extends, overrides, $ references, checking.
//
// # Declaring options
//
// An option is an exported field with a spec tag. Other fields are left alone, except that embedded structs are
// flattened in place and an exported or embedded [Place] is filled.
//
//	spec:"size"           the option's name
//	spec:"size,required"  it must be given
//	spec:"fields,bare"    a mapping without this key is short for {fields: that}
//	spec:",inline"        on a struct: its options stand in its place, as an embedded one's do
//	spec:",rest"          on a Map: it takes every key that no other option has
//	default:"[1, 2]"      YAML, decoded like any value
//	doc:"…"               for the JSON Schema and the reference
//	min, max              inclusive bounds; on a list or a Map, of each item
//	above, below          exclusive bounds
//	enum:"a,b"            the allowed strings
//	resume:"free"         it may change when a run is resumed; on a field named _, so may the whole component.
//	                      [Document.Changes] reports the word, and its caller gives it a meaning
//
// An option may be a bool, an integer, a float, a string, a [time.Duration], an [encoding.TextUnmarshaler]
// (which may list its values with a method Choices() []string), a struct, a pointer (nil where absent), a slice,
// an array, a [Union], or one of this package's value types. Any other type is a bug in the declaration, and panics.
//
// A scalar or a list written in place of a struct sets the struct's first option. A method Shorthand() string can
// name another option, or "" for none.
//
// A method Check(*Faults) is called once a struct has decoded without error. A null option is absent, and an absent
// struct still gets its defaults. After an error, a value is left at its default, its Place is Broken, and decoding
// goes on.
package schema
