package schema

import "slices"

// List is written as a list or as one value alone. A plain slice needs a list.
type List[T any] []T

func (List[T]) acceptsSingle() {}

// Entry is a key and its value. Its Place is that of the key; At and Item go into the value.
type Entry[T any] struct {
	Place
	Name  string
	Value T
}

// Map is a mapping with free keys, in the order written.
type Map[T any] []Entry[T]

func (Map[T]) hasFreeKeys() {}

// Get returns the value of a key, and whether it is there.
func (m Map[T]) Get(name string) (T, bool) {
	for _, entry := range m {
		if entry.Name == name {
			return entry.Value, true
		}
	}
	var zero T
	return zero, false
}

// Names returns the keys in order.
func (m Map[T]) Names() []string {
	names := make([]string, len(m))
	for i, entry := range m {
		names[i] = entry.Name
	}
	return names
}

// Size2D is written as [height, width] or as one number for both. Bounds apply to each.
type Size2D struct{ H, W int }

// Size is written as [height, width], as [depth, height, width], or as one number for every axis. It holds the numbers
// that were written. Bounds apply to each.
type Size []int

// Along gives a length for each of so many axes, or nil if the size was written for another number of them.
func (s Size) Along(axes int) []int {
	switch len(s) {
	case axes:
		return s
	case 1:
		return slices.Repeat(s, axes)
	}
	return nil
}

// Auto is a count, or 0 for `auto`. Bounds apply to the count.
type Auto int

// Path is an absolute path. A relative one is resolved against the folder of the file in which its first character
// was written, or against the working directory if it comes from an argument.
// A final slash and a #key are kept. It may also be a URL that starts with s3://, https://, http:// or hf://, in which any
// password or signed query is replaced by a marker that only pipe's own sources can resolve.
type Path string

// Union is a type that may be written in several forms.
type Union interface {
	// Forms returns pointers to the value's own fields. The value is decoded into the first whose type fits it.
	// Bounds and enum tags on such a field apply to it alone.
	Forms() []any
}
