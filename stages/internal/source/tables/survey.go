package tables

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/format/csv"
	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/stages/internal/source"
)

// maxCompared is how many distinct unlisted values of a field are compared with its classes.
const maxCompared = 10_000

// survey is what one pass over all the rows finds out about their missing values.
type survey struct {
	kept     []bool
	leftOut  int
	firstGap error // why the first row was left out
}

// skippingField returns the first field whose `missing: skip` leaves out the row, or nil.
func (s *tableSource) skippingField(row *table.Row) *tableField {
	for _, f := range s.fields {
		if f.skipsMissing && f.hasMissing(row) {
			return f
		}
	}
	return nil
}

// keptRows marks the samples that `missing: skip` does not leave out.
func (s *tableSource) keptRows(ctx context.Context) ([]bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.surveyRows(ctx); err != nil {
		return nil, err
	}
	return s.survey.kept, nil
}

// Warnings tells of the rows that are left out, and of classes that seem to be misspelt.
func (s *tableSource) Warnings(ctx context.Context) (warnings []source.Warning, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.info.Kept != nil || slices.ContainsFunc(s.fields, (*tableField).hidesMisspelling) {
		if err := s.surveyRows(ctx); err != nil {
			return nil, err
		}
	}
	warnings, s.warnings = s.warnings, nil
	return warnings, nil
}

// hidesMisspelling reports whether a misspelt class would pass for a missing value, with no warning so far.
func (f *tableField) hidesMisspelling() bool {
	return f.classes != nil && !f.classes.measured() && !f.classes.warned && (f.fills != nil || f.skipsMissing)
}

// surveyRows does nothing once it has succeeded. The caller holds s.mu.
func (s *tableSource) surveyRows(ctx context.Context) error {
	if s.survey != nil {
		return nil
	}
	var found survey
	unlisted := make([]map[string]int, len(s.fields))
	for i, f := range s.fields {
		if f.hidesMisspelling() {
			unlisted[i] = map[string]int{}
		}
	}
	err := s.eachRow(ctx, func(rec record, row *table.Row) error {
		if found.kept = append(found.kept, true); row == nil {
			return nil
		}
		for i, f := range s.fields {
			if unlisted[i] != nil {
				f.countUnlisted(row, unlisted[i])
			}
		}
		if f := s.skippingField(row); f != nil {
			if found.kept[len(found.kept)-1], found.leftOut = false, found.leftOut+1; found.firstGap == nil {
				column, cell, _ := f.firstMissing(row)
				found.firstGap = s.recordError(rec, f.columnError(column, errors.New(f.describeMissing(cell))))
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if found.leftOut > 0 && found.leftOut == len(found.kept) {
		return fmt.Errorf("every row has a gap, so missing: skip leaves none; the first is %w", found.firstGap)
	}
	if s.survey = &found; found.leftOut > 0 {
		s.warn(warning.SkippedRows, "missing: skip leaves out %d of the %d rows; correct them, or give missing a value to fill them with. The first is %v",
			found.leftOut, len(found.kept), found.firstGap)
	}
	for i, f := range s.fields {
		if message := f.describeMisspelling(s.info.Paths[0], unlisted[i]); message != "" {
			s.warn(warning.ClassSpelling, "%s", message)
		}
	}
	return nil
}

func (s *tableSource) warn(name, format string, args ...any) {
	s.warnings = append(s.warnings, source.Warning{Name: name, Message: fmt.Sprintf(format, args...)})
}

// countUnlisted counts the values of a row that are not among the field's classes.
func (f *tableField) countUnlisted(row *table.Row, counts map[string]int) {
	for _, cells := range f.cells(row) {
		for _, cell := range cells {
			if f.classes.number(cell, row.Decimal).Kind != table.Null {
				continue
			}
			if name := className(cell); len(name) > 0 && (len(counts) < maxCompared || counts[string(name)] > 0) {
				counts[string(name)]++
			}
		}
	}
}

// warnOfEmptyRows tells of the rows of CSV files that are passed over as blank, if `missing` suggests that they are samples.
func (s *tableSource) warnOfEmptyRows() {
	if !slices.ContainsFunc(s.fields, func(f *tableField) bool { return f.fills != nil }) {
		return
	}
	for _, f := range s.files {
		if format, ok := f.format.(*csv.Format); ok {
			if count, line := format.EmptyRows(); count > 0 {
				s.warn(warning.SkippedRows, "%s: rows with no value at all are left out, %d in all, the first at line %d; remove them, or write NA in a cell to keep them", f.path, count, line)
			}
		}
	}
}
