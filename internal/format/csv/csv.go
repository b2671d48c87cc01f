// Package csv reads CSV files as spreadsheets and people save them. It detects the separator, the header row, the
// encoding and the decimal mark.
//
// It does its own splitting because encoding/csv accepts neither CR as a line ending nor spaces around a quoted cell,
// and does not limit the size of a row.
package csv

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/pipe/pipe/internal/format/table"
)

// maxBlankRows limits consecutive blank rows. It is twice what a spreadsheet can hold.
const maxBlankRows = 1 << 21

// Column is a column that is to be read.
type Column struct {
	Name    string
	Numeric bool // whether its cells are used to detect the file's decimal mark
}

// Format is the table.Format of one file. Its first complete Split detects the decimal mark and any row of totals,
// so no other call may overlap that one.
type Format struct {
	separator separator
	body      table.Span // where the row after the header starts
	wanted    []Column
	indices   []int // the position of each wanted column in a row
	minCells  int   // the number of cells that a row must have
	maxCells  int   // the number of cells that a row may fill

	inspected bool
	decimal   table.Mark
	totals    []byte // the last row, if it sums up the others
}

// Split skips blank rows. A Span's Number is its line.
func (f *Format) Split(text io.Reader) iter.Seq2[table.Span, error] {
	return func(yield func(table.Span, error) bool) {
		if _, err := io.CopyN(io.Discard, text, f.body.Start); err != nil {
			yield(table.Span{}, err)
			return
		}
		l, inspector := newRowScanner(text, f.separator), fileInspector{format: f}
		l.next = f.body
		for blanks := 0; l.scan(); {
			if !f.blank(l.cells) {
				blanks = 0
				if inspector.inspect(l); !yield(l.span, nil) {
					return
				}
			} else if blanks++; blanks > maxBlankRows {
				yield(l.span, fmt.Errorf("line %d: the blank rows up to here are over the limit of %d", l.span.Number, maxBlankRows))
				return
			}
		}
		err := l.err()
		if err == nil {
			err = inspector.finish()
		}
		if err != nil {
			yield(table.Span{}, err)
		}
	}
}

// blank reports whether a row is to be skipped. In a file of one column, "" is how an empty cell is written.
func (f *Format) blank(cells [][]byte) bool {
	return filled(cells) == 0 && (f.separator != singleColumn || !slices.Contains(cells[0], '"'))
}

func (f *Format) Parse(record []byte, row *table.Row) error {
	cells, _ := f.separator.cells(row.Scratch[:0], record)
	row.Scratch, row.Decimal = cells, f.decimal
	if err := f.check(record, cells); err != nil {
		return err
	}
	row.Reset(len(f.indices))
	for i, index := range f.indices {
		cell := table.Cell{Kind: table.Text}
		if cell.Data, _ = unquote(cells[index]); len(cell.Data) == 0 { // check has already reported bad quotes.
			cell.Kind = table.Null
		}
		row.Add(i, cell)
	}
	return nil
}

// check looks at the whole row: a fault in a column that is not wanted can shift the others, or swallow later rows.
func (f *Format) check(record []byte, cells [][]byte) error {
	if slices.Contains(record, '"') {
		for _, cell := range cells {
			if _, err := unquote(cell); err != nil {
				return err
			}
		}
	}
	switch {
	case len(cells) < f.minCells:
		return fmt.Errorf("the row ends after %d of the header's %d cells", len(cells), f.minCells)
	case len(cells) > f.maxCells && filled(cells) > f.maxCells:
		return fmt.Errorf("the row has %d cells but the header has %d; put quotes round a cell that holds %q", len(cells), f.maxCells, f.separator)
	case f.totals != nil && bytes.Equal(record, f.totals):
		return errTotals
	}
	return nil
}
