package tables

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/stages/internal/source"
)

// findTrained finds the training set's field with the same name as f, or else with the same columns, among those that suit.
func findTrained(train source.Source, f *tableField, suits func(*tableField) bool) (found *tableField) {
	if table, ok := train.(tabular); ok {
		for _, other := range table.tableFields() {
			if suits(other) && (other.output.Name == f.output.Name || found == nil && slices.Equal(other.columns, f.columns)) {
				found = other
			}
		}
	}
	return found
}

// link decides where the field's measured values come from: its own source, if that is the training set, or else the
// training set's.
func (f *tableField) link(env source.Env) error {
	switch {
	case env.Training:
	case f.globbed:
		f.alignColumns(env)
	default:
		f.compareColumns(env)
	}
	switch {
	case f.decode == asTokens && len(f.columns) > 1:
		return errors.New("tokenizer takes one column; give each column a field of its own")
	case f.decode != asNumbers && len(f.columns) > 1:
		return errDecodeOptions
	case len(f.fills) > 1 && len(f.fills) != len(f.columns):
		return fmt.Errorf("missing lists %d numbers for %d columns; give one, or one for each", len(f.fills), len(f.columns))
	case f.statistic != "":
		return f.linkStatistic(env)
	case f.classes != nil && f.classes.auto:
		return f.linkClasses(env)
	case f.classes != nil && !env.Training:
		f.compareClasses(env)
	}
	return nil
}

// alignColumns puts globbed columns into the order that they have in the training set, which the model has learnt.
func (f *tableField) alignColumns(env source.Env) {
	trained := findTrained(env.Train, f, func(other *tableField) bool { return other.output.Name == f.output.Name })
	if trained == nil {
		return
	}
	ours, theirs := foldedNames(f.columns), foldedNames(trained.columns)
	for _, name := range trained.columns {
		if _, found := ours[foldName(name)]; !found {
			env.Faults.NamedWarnf(warning.ColumnsDiffer, f.place, "field %q has the column %.60q in data.train but not here; list its columns, or correct the file", f.output.Name, name)
			return
		}
	}
	for _, name := range f.columns {
		if _, found := theirs[foldName(name)]; !found {
			env.Faults.NamedWarnf(warning.ColumnsDiffer, f.place, "field %q has the column %.60q here but not in data.train; add it to except", f.output.Name, name)
			return
		}
	}
	if !slices.EqualFunc(f.columns, trained.columns, func(a, b string) bool { return foldName(a) == foldName(b) }) {
		slices.SortStableFunc(f.columns, func(a, b string) int { return theirs[foldName(a)] - theirs[foldName(b)] })
	}
}

// compareColumns warns of a listed column that has another position in the training set. One with another name may
// well be the same column, renamed.
func (f *tableField) compareColumns(env source.Env) {
	trained := findTrained(env.Train, f, func(other *tableField) bool { return other.output.Name == f.output.Name })
	if trained == nil || len(trained.columns) != len(f.columns) {
		return
	}
	theirs := foldedNames(trained.columns)
	for i, name := range f.columns {
		if at, found := theirs[foldName(name)]; found && foldName(name) != foldName(trained.columns[i]) {
			env.Faults.NamedWarnf(warning.ColumnsDiffer, f.place, "%.60q is column %d of field %q here, but column %d in data.train; list them in the same order", name, i+1, f.output.Name, at+1)
			return
		}
	}
}

// foldedNames gives the position of each name, under its folded form.
func foldedNames(names []string) map[string]int {
	positions := make(map[string]int, len(names))
	for i, name := range names {
		positions[foldName(name)] = i
	}
	return positions
}

// compareClasses holds listed classes against those that the training set has yet to measure. Its first rows may already
// show that they will be sorted in another order. If not, Prepare compares the whole lists.
func (f *tableField) compareClasses(env source.Env) {
	trained := findTrained(env.Train, f, func(other *tableField) bool { return other.classes != nil && other.classes.names == nil })
	if trained == nil {
		return
	}
	seen := slices.DeleteFunc(slices.Clone(f.classes.names), func(name string) bool {
		_, found := slices.BinarySearch(trained.classes.probed, name)
		return !found
	})
	sorted := sortClasses(slices.Clone(seen))
	if i := FirstRenumbered(seen, sorted); i >= 0 {
		env.Faults.NamedWarnf(warning.ClassesDiffer, f.place.At("classes"), "field %q lists %.60q before %.60q, but classes: auto sorts them the other way in data.train; write classes: auto here too", f.output.Name, seen[i], sorted[i])
		return
	}
	f.classes.comparedWith = trained.classes
}

// FirstRenumbered gives the first number that stands for different classes in two lists, or -1. It passes over names
// that only one list has, since they may be two spellings of one class.
func FirstRenumbered(a, b []string) int {
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] && (slices.Contains(b, a[i]) || slices.Contains(a, b[i])) {
			return i
		}
	}
	return -1
}

func (f *tableField) linkClasses(env source.Env) error {
	if env.Training {
		return nil
	}
	trained := findTrained(env.Train, f, func(other *tableField) bool { return other.classes != nil })
	if trained == nil {
		return errors.New("classes: auto takes its list from data.train, which has none for this field; list them")
	}
	switch f.classes.trained = trained.classes; {
	case !f.oneHot:
	case trained.classes.names == nil || trained.classes.open:
		return errors.New("one_hot needs the number of classes before the run; set it in data.train too, or list them")
	default:
		f.classes.set(trained.classes.names)
	}
	return nil
}

// linkStatistic asks the field of the training set to measure the statistic, even if it has no use for it itself.
func (f *tableField) linkStatistic(env source.Env) error {
	if f.trained = f; !env.Training {
		f.trained = findTrained(env.Train, f, func(other *tableField) bool {
			return other.classes == nil && other.decode == asNumbers && len(other.columns) == len(f.columns)
		})
	}
	if f.trained == nil {
		return fmt.Errorf("missing: %s is measured on data.train, which has no such field of %d columns; give a number", f.statistic, len(f.columns))
	}
	if f.trained.statistics == nil {
		f.trained.statistics = map[statistic][]float64{}
	}
	if _, asked := f.trained.statistics[f.statistic]; !asked {
		f.trained.statistics[f.statistic] = nil
	}
	return nil
}
