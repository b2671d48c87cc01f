package tables

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/schema"
)

// needsHeader reports whether the field's columns can only be listed once the file's are known.
func (f *tableField) needsHeader() bool {
	return f.hasColumnOptions && (len(f.except) > 0 || slices.ContainsFunc(f.columns, table.IsGlob))
}

// expandColumns replaces the field's globs by the names that they match, and drops those in except. With strict, each
// entry of except must match: a mistyped one could leave the target among the inputs. Other datasets than the training
// set may well lack such columns.
func (f *tableField) expandColumns(names []string, strict bool) error {
	header := table.NewHeader(names)
	// match gives names as the file spells them. A name that it does not find is reported when the file is opened.
	match := func(pattern string) (found []string, globbed bool) {
		if index, err := header.Find(pattern); err == nil {
			return []string{header.Name(index)}, false
		}
		if header.Has(pattern) || !table.IsGlob(pattern) {
			return []string{pattern}, false
		}
		return header.Match(pattern), true
	}
	excepted, listed := map[string]bool{}, map[string]bool{}
	for _, pattern := range f.except {
		found, _ := match(pattern)
		if strict && (len(found) == 0 || !header.Has(found[0])) {
			return fmt.Errorf("except has %q, but there is no such column%s", pattern, schema.Suggest(pattern, names))
		}
		for _, name := range found {
			excepted[name] = true
		}
	}
	var columns []string
	for _, pattern := range f.columns {
		found, globbed := match(pattern)
		if len(found) == 0 {
			return fmt.Errorf("no column matches %q%s", pattern, schema.Suggest(pattern, names))
		}
		f.globbed, f.vector = f.globbed || globbed, f.vector || globbed
		for _, name := range found {
			if !excepted[name] && (!globbed || !listed[name]) {
				columns, listed[name] = append(columns, name), true
			}
		}
	}
	if f.columns = columns; len(columns) == 0 {
		return errors.New("except leaves no column")
	}
	return nil
}
