package tables

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/text/unicode/norm"

	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
)

// maxClasses is the most that `classes: auto` collects for a field.
const maxClasses = 1 << 20

// vocabulary maps the values of a column to class numbers.
type vocabulary struct {
	names    []string
	numbers  map[string]int           // by name; nil until the names are known
	byValue  map[numberKey]int        // the classes whose names are numbers
	spelling func() map[string]string // the names, by their folded forms

	// With `classes: auto`, the names are taken from the training set's vocabulary, or else measured on this source.
	auto    bool
	trained *vocabulary
	open    bool     // whether Prepare has yet to measure them
	probed  []string // those of the first rows, until then
	warned  bool     // whether a warning about their spelling has been given

	comparedWith *vocabulary // the training set's, if that is measured and this one is listed
}

func (v *vocabulary) measured() bool { return v.auto && v.trained == nil }

// numberKey is the same for all ways of writing one number.
type numberKey struct {
	whole int64
	other float64
}

// keyOf reports whether a name is a number. One that a float64 would round to a whole number is not.
func keyOf(name []byte, mark table.Mark) (_ numberKey, ok bool) {
	n, ok := table.ParseNumber(name, mark)
	if !ok && mark != table.Comma {
		n, ok = table.ParseNumber(name, table.Comma)
	} else if !ok {
		n, ok = table.ParseNumber(name, table.Point)
	}
	if n.Kind == table.Float && n.Float == math.Trunc(n.Float) {
		return numberKey{whole: int64(n.Float)}, ok && math.Abs(n.Float) < 1<<53
	}
	return numberKey{n.Int, n.Float}, ok
}

func textCell(text string) table.Cell { return table.Cell{Kind: table.Text, Data: []byte(text)} }

// className returns the name of a cell's class. It normalises Unicode, which has two ways to write an accent.
func className(cell table.Cell) []byte {
	if cell.Kind == table.Int || cell.Kind == table.Float {
		if number, _ := cell.Number(0); number.Kind == table.Null { // A cell that holds a number never gives an error.
			return nil
		}
		return []byte(cell.String())
	}
	return norm.NFC.Bytes(bytes.TrimSpace(cell.Data))
}

func (v *vocabulary) set(names []string) {
	v.names, v.numbers, v.byValue = names, make(map[string]int, len(names)), map[numberKey]int{}
	for i, name := range slices.Backward(names) { // Of two names for one number, the first wins.
		name := className(textCell(name))
		v.numbers[string(name)] = i
		if key, ok := keyOf(name, table.Point); ok {
			v.byValue[key] = i
		}
	}
	v.spelling = sync.OnceValue(func() map[string]string {
		folded := make(map[string]string, len(names))
		for _, name := range names {
			folded[foldName(name)] = name
		}
		return folded
	})
}

// number gives the class with the cell's name, or else the one that is the same number, or else Null.
// Until the list is known, every value is class 0.
func (v *vocabulary) number(cell table.Cell, mark table.Mark) table.Cell {
	name := className(cell)
	n, listed := v.numbers[string(name)]
	if !listed && len(name) > 0 && len(v.byValue) > 0 {
		if key, ok := keyOf(name, mark); ok {
			n, listed = v.byValue[key]
		}
	}
	if listed || v.numbers == nil && len(name) > 0 {
		return table.Cell{Kind: table.Int, Int: int64(n)}
	}
	return table.Cell{}
}

func (v *vocabulary) explainUnlisted(name string) string {
	what := fmt.Sprintf("%.60q is not among the classes", name)
	if v.auto {
		what = fmt.Sprintf("%.60q is a class that no training sample has", name)
	}
	if v.spelling != nil {
		if class, found := v.spelling()[foldName(name)]; found {
			what += fmt.Sprintf(" (%s spells it %.60q)", v.origin(), class)
		}
	}
	return what
}

// openClasses marks the lists that Prepare is to measure. Those of one_hot fields decide a shape, which has to be known
// before the samples are split, so they are collected at once, from all rows.
func (s *tableSource) openClasses(ctx context.Context) error {
	var oneHot []*tableField
	for _, f := range s.fields {
		if f.classes != nil && f.classes.measured() {
			if f.classes.open = !f.oneHot; f.oneHot {
				oneHot = append(oneHot, f)
			}
		}
	}
	if len(oneHot) == 0 {
		return nil
	}
	return s.collectClasses(ctx, oneHot, nil)
}

// resolveClasses gives every `classes: auto` its list, and adds that to the source's Measured values.
func (s *tableSource) resolveClasses(ctx context.Context, training func(context.Context) ([]bool, error)) error {
	if err := s.measureClasses(ctx, training); err != nil {
		return err
	}
	for _, f := range s.fields {
		if f.classes == nil {
			continue
		}
		if f.classes.trained != nil {
			f.classes.set(f.classes.trained.names)
		}
		if theirs := f.classes.comparedWith; theirs != nil {
			if i := FirstRenumbered(f.classes.names, theirs.names); i >= 0 {
				s.warn(warning.ClassesDiffer, "%s: class %d of field %q is %.60q, but %.60q in data.train; list the same classes in both, or write classes: auto in both",
					s.info.Paths[0], i, f.output.Name, f.classes.names[i], theirs.names[i])
			}
		}
		if f.classes.measured() && !f.classes.warned {
			if message := f.describeTwins(f.classes.names); message != "" {
				s.warn(warning.SimilarClasses, "%s: %s", s.info.Paths[0], message)
			}
		}
		s.info.Measured = append(s.info.Measured, f.classes.names)
		s.info.Measurements = append(s.info.Measurements, schema.Measured{Owner: f.place, Key: "classes", Value: f.classes.names})
	}
	s.nameLabels()
	return nil
}

func (s *tableSource) measureClasses(ctx context.Context, training func(context.Context) ([]bool, error)) error {
	fields := slices.DeleteFunc(slices.Clone(s.fields), func(f *tableField) bool { return f.classes == nil || !f.classes.open })
	if len(fields) == 0 {
		return nil
	}
	// A stratified split needs the labels before it can say which rows are for training. So the classes are collected
	// twice: first from all rows, and then from the training rows alone.
	if err := s.collectClasses(ctx, fields, nil); err != nil || training == nil {
		return err
	}
	marks, err := training(ctx)
	if err != nil {
		return err
	}
	// The field that groups the samples keeps the classes of all rows, since each held-out group is a class of its own.
	return s.collectClasses(ctx, slices.DeleteFunc(fields, func(f *tableField) bool { return f.output.Name == s.group }), marks)
}

// collectClasses lists the values in the marked rows, or in all.
func (s *tableSource) collectClasses(ctx context.Context, fields []*tableField, marks []bool) error {
	found := make([]map[string]bool, len(fields))
	for i := range found {
		found[i] = map[string]bool{}
	}
	err := s.eachMarkedRow(ctx, marks, func(row *table.Row) error {
		for i, f := range fields {
			if addClasses(found[i], f.cells(row)); len(found[i]) > maxClasses {
				return fmt.Errorf("%s: field %q is over the limit of %d classes", s.info.Paths[0], f.output.Name, maxClasses)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i, f := range fields {
		if len(found[i]) == 0 {
			return fmt.Errorf("%s: field %q is empty in every training sample, so it has no classes", s.info.Paths[0], f.output.Name)
		}
		f.classes.set(sortClasses(slices.Collect(maps.Keys(found[i]))))
	}
	return nil
}

func addClasses(found map[string]bool, columns [][]table.Cell) {
	for _, cells := range columns {
		for _, cell := range cells {
			if name := className(cell); len(name) > 0 && !found[string(name)] {
				found[string(name)] = true
			}
		}
	}
}

// sortClasses sorts by value if all are numbers, and else as text.
func sortClasses(names []string) []string {
	slices.Sort(names)
	values := make(map[string]float64, len(names))
	for _, name := range names {
		value, err := strconv.ParseFloat(name, 64)
		if err != nil {
			return names
		}
		values[name] = value
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(values[a], values[b]) })
	return names
}
