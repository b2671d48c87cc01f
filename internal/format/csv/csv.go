// Package csv reads tables of text as spreadsheets and people save them.
//
// It does its own splitting because encoding/csv takes neither CR as a line's end nor spaces round a quoted cell,
// and puts no bound on a row.
package csv

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/pipe/pipe/internal/format/table"
)

// maxBlankRows in a row is twice what a spreadsheet can hold.
const maxBlankRows = 1 << 21

// Column is one that is wanted.
type Column struct {
	Name    string
	Numeric bool // its cells tell the file's decimal mark
}

// Format is the table.Format of one file. It learns from its first whole Split, which no other call may overlap.
type Format struct {
	separator separator
	body      table.Span // where the row after the header starts
	wanted    []Column
	places    []int // of the wanted columns
	named     int   // cells that a row must have
	width     int   // cells that it may fill

	learnt  bool
	decimal table.Mark
	totals  []byte // the last row, if it sums up the others
}

// Split passes over blank rows. A Span's Number is its line.
func (f *Format) Split(text io.Reader) iter.Seq2[table.Span, error] {
	return func(yield func(table.Span, error) bool) {
		if _, err := io.CopyN(io.Discard, text, f.body.Start); err != nil {
			yield(table.Span{}, err)
			return
		}
		l, lessons := newLines(text, f.separator), learner{Format: f}
		l.next = f.body
		for blanks := 0; l.scan(); {
			if !f.blank(l.cells) {
				blanks = 0
				if lessons.see(l); !yield(l.span, nil) {
					return
				}
			} else if blanks++; blanks > maxBlankRows {
				yield(l.span, fmt.Errorf("line %d: the blank rows up to here are over the limit of %d", l.span.Number, maxBlankRows))
				return
			}
		}
		err := l.err()
		if err == nil {
			err = lessons.finish()
		}
		if err != nil {
			yield(table.Span{}, err)
		}
	}
}

// blank reports whether a row is to be passed over. In a file of one column, "" is how an empty cell is written.
func (f *Format) blank(cells [][]byte) bool {
	return filled(cells) == 0 && (f.separator != lone || !slices.Contains(cells[0], '"'))
}

func (f *Format) Parse(record []byte, row *table.Row) error {
	cells, _ := f.separator.cells(row.Scratch[:0], record)
	row.Scratch, row.Decimal = cells, f.decimal
	if err := f.check(record, cells); err != nil {
		return err
	}
	row.Reset(len(f.places))
	for i, place := range f.places {
		cell := table.Cell{Kind: table.Text}
		if cell.Data, _ = clean(cells[place]); len(cell.Data) == 0 { // check has seen to the quotes.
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
			if _, err := clean(cell); err != nil {
				return err
			}
		}
	}
	switch {
	case len(cells) < f.named:
		return fmt.Errorf("the row ends after %d of the header's %d cells", len(cells), f.named)
	case len(cells) > f.width && filled(cells) > f.width:
		return fmt.Errorf("the row has %d cells but the header has %d; put quotes round a cell that holds %q", len(cells), f.width, f.separator)
	case f.totals != nil && bytes.Equal(record, f.totals):
		return errTotals
	}
	return nil
}
