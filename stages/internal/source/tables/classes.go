package tables

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/source"
)

// maxClasses is the most that `classes: auto` collects for a field.
const maxClasses = 1 << 20

// vocabulary maps the values of a column to class numbers.
type vocabulary struct {
	names   []string
	numbers map[string]int // nil until they are known

	// With `classes: auto`, the names are either measured on this source or taken from the training set's vocabulary.
	measured bool
	trained  *vocabulary
}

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
	v.names, v.numbers = names, make(map[string]int, len(names))
	for i, name := range names {
		v.numbers[string(className(table.Cell{Kind: table.Text, Data: []byte(name)}))] = i
	}
}

// number gives Null for a value that is not listed. Until the list is known, every value is class 0.
func (v *vocabulary) number(cell table.Cell) table.Cell {
	name := className(cell)
	if n, listed := v.numbers[string(name)]; listed || v.numbers == nil && len(name) > 0 {
		return table.Cell{Kind: table.Int, Int: int64(n)}
	}
	return table.Cell{}
}

func (v *vocabulary) explainUnlisted(name string) string {
	if v.measured || v.trained != nil {
		return fmt.Sprintf("%.60q is a class that no training sample has", name)
	}
	return fmt.Sprintf("%.60q is not among the classes", name)
}

// trainedClasses finds the vocabulary of the training set's field with the same name, or else with the same columns.
func trainedClasses(train source.Source, f *tableField) *vocabulary {
	source, ok := train.(tabular)
	if !ok {
		return nil
	}
	var found *vocabulary
	for _, other := range source.tableFields() {
		if other.classes != nil && (other.output.Name == f.output.Name || found == nil && slices.Equal(other.columns, f.columns)) {
			found = other.classes
		}
	}
	return found
}

func (s *tableSource) tableFields() []*tableField { return s.fields }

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
		s.info.Measured = append(s.info.Measured, f.classes.names)
		s.info.Measurements = append(s.info.Measurements, schema.Measured{Owner: f.place, Key: "classes", Value: f.classes.names})
	}
	s.nameLabels()
	return nil
}

func (s *tableSource) measureClasses(ctx context.Context, training func(context.Context) ([]bool, error)) error {
	fields := slices.DeleteFunc(slices.Clone(s.fields), func(f *tableField) bool { return f.classes == nil || !f.classes.measured })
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
	err := s.eachRow(ctx, func(index int, row *table.Row) error {
		if row == nil || marks != nil && (index >= len(marks) || !marks[index]) {
			return nil
		}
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

// findNearDuplicates finds two names that differ only in case, in Unicode form or by a final dot.
func findNearDuplicates(names map[string]bool) (a, b string, found bool) {
	seen := make(map[string]string, len(names))
	for _, name := range slices.Sorted(maps.Keys(names)) {
		key := strings.TrimSuffix(strings.ToLower(norm.NFKC.String(name)), ".")
		if twin, ok := seen[key]; ok {
			return twin, name, true
		}
		seen[key] = name
	}
	return "", "", false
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
