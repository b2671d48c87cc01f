package schema

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/pipe/pipe/internal/storage/location"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema/internal/tree"
)

// Position is a location in a spec. Lines and columns count from 1. Both are 0 for a whole file and for an
// override, whose File is the argument, such as "--set a.b=1".
type Position struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`

	width int
	text  string // the whole line
}

// Fault is an error or a warning about a spec.
type Fault struct {
	Position
	Message string `json:"message"`
	// Name is that of a warning, by which a spec can allow it.
	Name string `json:"name,omitempty"`
}

// Error returns "file:line:column: message", without the parts that the fault lacks.
func (f Fault) Error() string {
	if f.File == "" {
		return f.Message
	}
	return fmt.Sprintf("%v: %s", tree.Pos{File: printable(f.File), Line: f.Line, Column: f.Column}, f.Message)
}

// Excerpt returns the fault's line with carets under the faulty text, and no final newline.
// It returns "" if the fault has no line.
func (f Fault) Excerpt() string {
	const context = 100 // characters shown on each side of the spot
	line := []rune(strings.Map(visible, strings.TrimRight(f.text, " ")))
	if len(line) == 0 {
		return ""
	}
	spot := max(0, min(f.Column-1, len(line)))
	start, end := max(0, spot-context), min(len(line), spot+context)
	carets := strings.Repeat("^", max(1, min(f.width, end-spot)))
	number := fmt.Sprintf("%5d", f.Line)
	return fmt.Sprintf("%s | %s\n%*s | %*s%s", number, string(line[start:end]), len(number), "", spot-start, "", carets)
}

// visible replaces a character that a terminal might act on by one that takes a single column.
func visible(r rune) rune {
	switch {
	case r == '\t':
		return ' '
	case !unicode.IsGraphic(r):
		return unicode.ReplacementChar
	}
	return r
}

// printable escapes each character that a terminal might act on.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// Faults collects errors and warnings. The zero value is ready to use. It is not safe for concurrent use.
type Faults struct{ errors, warnings []Fault }

// Errorf adds an error. Control characters in the message are escaped.
func (f *Faults) Errorf(at Place, format string, args ...any) {
	f.errors = append(f.errors, newFault(at, format, args...))
}

// Warnf adds a warning that is named "custom". Control characters in the message are escaped.
func (f *Faults) Warnf(at Place, format string, args ...any) {
	f.NamedWarnf(warning.Custom, at, format, args...)
}

// NamedWarnf is [Faults.Warnf] for a warning that has a name of its own.
func (f *Faults) NamedWarnf(name string, at Place, format string, args ...any) {
	fault := newFault(at, format, args...)
	fault.Name = name
	f.warnings = append(f.warnings, fault)
}

// Errors returns the errors, sorted by position and without repeats.
func (f *Faults) Errors() []Fault { return sorted(f.errors) }

// Warnings returns the warnings, sorted by position and without repeats.
func (f *Faults) Warnings() []Fault { return sorted(f.warnings) }

// report adds the problem of each node that is Invalid.
func (f *Faults) report(nodes ...*tree.Node) {
	for _, n := range nodes {
		if n.Kind == tree.Invalid {
			f.Errorf(Place{pos: n.Pos}, "%s", n.Problem)
		}
	}
}

func newFault(at Place, format string, args ...any) Fault {
	for i, arg := range args {
		if missing, ok := arg.(*fs.PathError); ok && errors.Is(missing, fs.ErrNotExist) {
			args[i] = missing.Path + " does not exist; check the path"
		}
	}
	return Fault{Position: at.Position(), Message: printable(location.Mask(fmt.Sprintf(format, args...)))}
}

func sorted(faults []Fault) []Fault {
	compare := func(a, b Fault) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column, cmp.Compare(a.Message, b.Message))
	}
	faults = slices.SortedFunc(slices.Values(faults), compare)
	return slices.CompactFunc(faults, func(a, b Fault) bool { return compare(a, b) == 0 })
}
