package tables

import (
	"bytes"
	"slices"

	"github.com/pipe/pipe/internal/format/table"
)

// splitCells replaces each of the field's cells of text by the items of the list that it holds.
func (f *tableField) splitCells(row *table.Row) error {
	columns := f.cells(row)
	for i, cells := range columns {
		if len(cells) != 1 || cells[0].Kind != table.Text && cells[0].Kind != table.Bytes {
			continue
		}
		list, items := cells[0].Data, cells[:0]
		for item := range table.Items(list, f.split) {
			if len(items) == table.MaxValues {
				return table.ErrLongRecord
			}
			items = append(items, table.Cell{Kind: table.Text, Data: item})
		}
		if len(items) == 1 && f.classes == nil { // A word such as NA stands for the whole list.
			if number, err := items[0].Number(row.Decimal); err == nil && number.Kind == table.Null {
				items[0].Kind = table.Null
			}
		}
		columns[i] = items
	}
	return nil
}

// listSeparator returns the separator with which text is a list of several numbers, or "".
func listSeparator(text []byte) string {
	for _, separator := range []string{" ", ",", ";", "|"} {
		items := slices.Collect(table.Items(text, separator))
		if len(items) > 1 && !slices.ContainsFunc(items, func(item []byte) bool { _, ok := table.ParseNumber(item, table.Point); return !ok }) {
			return separator
		}
	}
	return ""
}

// joinedLists watches for a column whose cells all read as numbers with marks between their thousands, but are more
// likely to be lists: each has the same, large count of groups, and none has a fraction.
type joinedLists struct {
	example   []byte
	separator string
	marks     int
	refuted   bool
}

func (j *joinedLists) observe(cell table.Cell) {
	if j.refuted || cell.Kind == table.Null {
		return
	}
	if j.example == nil {
		// Millions are common with commas, and billions are not.
		for separator, least := range map[string]int{" ": 2, ",": 3} {
			if marks := bytes.Count(cell.Data, []byte(separator)); marks >= least {
				j.example, j.separator, j.marks = bytes.Clone(cell.Data), separator, marks
			}
		}
	}
	j.refuted = j.example == nil || bytes.Count(cell.Data, []byte(j.separator)) != j.marks || len(bytes.Trim(cell.Data, "-0123456789"+j.separator)) > 0
}
