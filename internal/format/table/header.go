package table

import (
	"fmt"
	"path"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// NoColumnError is the error of a name that a file lacks.
type NoColumnError struct {
	Noun  string // what the format calls a column
	Name  string
	Names []string // the names that the file has
	// Advice, if there is any, names another likely cause and its fix.
	Advice string
}

func (e *NoColumnError) Error() string { return fmt.Sprintf("there is no %s %q", e.Noun, e.Name) }

// Header finds columns by name.
type Header struct {
	names   []string
	indices map[string][]int // by folded name
}

// NewHeader indexes the names of a table's columns.
func NewHeader(names []string) Header {
	h := Header{names: names, indices: make(map[string][]int, len(names))}
	for i, name := range names {
		key := fold(name)
		h.indices[key] = append(h.indices[key], i)
	}
	return h
}

// Has reports whether any column matches name.
func (h Header) Has(name string) bool { return len(h.indices[fold(name)]) > 0 }

// Find returns the index of the column with that name, or else of the one that differs only in case and in
// the spaces, underscores and hyphens between its words.
func (h Header) Find(name string) (int, error) {
	near := h.indices[fold(name)]
	var exact []int
	for _, i := range near {
		if h.names[i] == name {
			exact = append(exact, i)
		}
	}
	switch {
	case len(exact) == 1:
		return exact[0], nil
	case len(near) == 1:
		return near[0], nil
	case len(near) == 0:
		return 0, &NoColumnError{Noun: "column", Name: name, Names: h.names}
	}
	return 0, fmt.Errorf("%q could be column %d (%q) or column %d (%q); rename one of them",
		name, near[0]+1, h.names[near[0]], near[1]+1, h.names[near[1]])
}

// IsGlob reports whether a column's name has a wildcard.
func IsGlob(name string) bool { return strings.ContainsAny(name, "*?[") }

// Match lists the names that a glob matches, in the file's order. If there are none, it ignores case, and then the
// differences that Find does. A column without a name matches nothing.
func (h Header) Match(glob string) (names []string) {
	for _, spell := range []func(string) string{asWritten, strings.ToLower, fold} {
		pattern := hideSlashes(spell(glob))
		for _, name := range h.names {
			if matched, _ := path.Match(pattern, hideSlashes(spell(name))); matched && name != "" { // A malformed glob matches nothing.
				names = append(names, name)
			}
		}
		if names != nil {
			break
		}
	}
	return names
}

func asWritten(name string) string { return name }

// hideSlashes lets a wildcard match the slash in a name such as km/h.
func hideSlashes(name string) string { return strings.ReplaceAll(name, "/", "\x00") }

// Name returns the name of a column as the file spells it.
func (h Header) Name(index int) string { return h.names[index] }

func fold(name string) string {
	name = strings.ToLower(norm.NFKC.String(name))
	return strings.Join(strings.FieldsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || r == '_' || r == '-' }), " ")
}
