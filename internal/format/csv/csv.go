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
	Name     string
	Numeric  bool   // whether its cells are used to detect the file's decimal mark
	Split    string // what separates the items of the list in each of its cells, if they hold lists
	Globbed  bool   // whether a glob chose it, so that its name is no sign that a row is the header
	Verbatim bool   // whether its cells keep their spaces, and "" is an empty text
}

// Options say what to read from a file.
type Options struct {
	Columns  []Column
	Decimal  table.Mark // if it is zero, it is detected from the numbers
	NoHeader bool       // whether the first row is data; the columns are then named 0, 1 and so on
	Names    []string   // if set, these name the columns, and any header is the first row
}

func (o Options) positional() bool { return o.NoHeader || len(o.Names) > 0 }

// Format is the table.Format of one file. Its first complete Split detects the decimal mark and any row of totals,
// so no other call may overlap that one.
type Format struct {
	separator separator
	body      table.Span // where the row after the header starts
	wanted    []Column
	indices   []int // the position of each wanted column in a row
	minCells  int   // the number of cells that a row must have
	maxCells  int   // the number of cells that a row may fill
	rowNames  bool  // whether each row starts with a cell that the header lacks
	headless  bool
	doubtful  bool // whether the header looks like data

	inspected bool
	decimal   table.Mark
	totals    []byte // the last row, if it sums up the others
	emptyRows emptyRows
}

// DoubtfulHeader reports whether the row that was taken for the header looks like data, and gives its line.
func (f *Format) DoubtfulHeader() (line int, doubtful bool) {
	return int(f.body.Number) - 1, f.doubtful
}

// EmptyRows counts the rows between the others that have all their separators but no value, and gives the first one's
// line. It is valid after a complete Split.
func (f *Format) EmptyRows() (count, line int) { return f.emptyRows.count, f.emptyRows.line }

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
				continue
			}
			inspector.noteBlank(l)
			if blanks++; blanks > maxBlankRows {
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
		cell.Data, _ = unquoteVerbatim(cells[index]) // check has already reported bad quotes.
		if !f.wanted[i].Verbatim {
			cell.Data = bytes.TrimSpace(cell.Data)
		}
		if len(cells[index]) == 0 || len(cell.Data) == 0 && !f.wanted[i].Verbatim {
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
	model := "the header"
	if f.headless || f.rowNames {
		model = "the first row"
	}
	switch {
	case len(cells) < f.minCells:
		return fmt.Errorf("the row ends after %d of %s's %d cells", len(cells), model, f.minCells)
	case len(cells) > f.maxCells && filled(cells) > f.maxCells:
		err := fmt.Errorf("the row has %d cells but %s has %d; put quotes round a cell that holds %q", len(cells), model, f.maxCells, f.separator)
		if len(cells) == f.maxCells+1 && !f.headless && !f.rowNames {
			return fmt.Errorf("%w, or if each row starts with a row name, add a cell for it to the header", err)
		}
		return err
	case f.totals != nil && bytes.Equal(record, f.totals):
		return errTotals
	}
	return nil
}
