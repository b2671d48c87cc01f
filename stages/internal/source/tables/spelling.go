package tables

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/pipe/pipe/internal/format/table"
)

// foldName removes from a name what people vary without meaning to: case, Unicode form, spaces, underscores, invisible
// characters, a final dot, and the ".0" that a whole number gains in a column with gaps.
func foldName(name string) string {
	name = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(norm.NFKC.String(name)), ".0"), ".")
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.In(r, unicode.Cc, unicode.Cf) || r == '_' {
			return -1
		}
		return r
	}, name)
}

// describeTwins warns of two classes that differ only in spelling. It returns "" if there are none.
func (f *tableField) describeTwins(sorted []string) string {
	seen := make(map[string]string, len(sorted))
	for _, name := range sorted {
		key := foldName(name)
		if twin, ok := seen[key]; ok {
			f.classes.warned = true
			return fmt.Sprintf("%.60q and %.60q will be two classes of field %q; if they are one, correct the file", twin, name, f.output.Name)
		}
		seen[key] = name
	}
	return ""
}

// known lists the classes as far as they are known: before the run, those of the training set's first rows.
func (v *vocabulary) known() []string {
	switch {
	case v.names != nil:
		return v.names
	case v.trained != nil:
		return v.trained.known()
	}
	return v.probed
}

// origin says where the list of classes comes from.
func (v *vocabulary) origin() string {
	if v.auto {
		return "data.train"
	}
	return "classes"
}

// describeMisspelling warns of the first of the counted values that is not a class, but differs from one only in
// spelling. It returns "" if there is none.
func (f *tableField) describeMisspelling(file string, counts map[string]int) string {
	if len(counts) == 0 {
		return ""
	}
	var known vocabulary
	known.set(f.classes.known())
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if class, found := known.spelling()[foldName(name)]; found && known.number(textCell(name), table.Point).Kind == table.Null {
			f.classes.warned = true
			return fmt.Sprintf("%s has %.60q where %s has %.60q, so field %q takes it for a missing value; spell them alike",
				file, name, f.classes.origin(), class, f.output.Name)
		}
	}
	return ""
}
