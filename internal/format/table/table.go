// Package table holds what the formats of rows and records share: cells, the matching of column names,
// and numbers as people write them.
package table

import (
	"errors"
	"io"
	"iter"
	"strconv"
)

// The limits on a table.
const (
	MaxRecordBytes = 256 << 20
	MaxColumns     = 1 << 20
	MaxValues      = 1 << 23 // in a list, whose cells take far more memory than their bytes do
)

// ErrLongRecord is the error of a record over MaxRecordBytes or MaxValues.
var ErrLongRecord = errors.New("a record is over the limit of 256 MiB, or of 8 million values in a list")

// Format is the way in which one file holds rows. It knows which columns are wanted.
type Format interface {
	// Split finds the records in a file's content, in order. It ends at the first error.
	// Where content is an io.Seeker, it may skip the records without reading them.
	Split(content io.Reader) iter.Seq2[Span, error]
	// Parse reads the wanted columns of a record into row, which may then point into the record.
	// Many goroutines can call it at once.
	Parse(record []byte, row *Row) error
}

// Span is where a record lies in a file's content.
type Span struct {
	Start  int64
	Size   int32
	Number uint32 // the record's number in messages, such as its line, counted from 1
}

// Kind says what a Cell holds.
type Kind uint8

// The kinds of Cell.
const (
	Null Kind = iota
	Int
	Float
	Text
	Bytes
)

// Cell is one value.
type Cell struct {
	Kind  Kind
	Int   int64
	Float float64
	Data  []byte // the contents of Text, in UTF-8, or of Bytes
}

// String gives the value as text, which is empty for Null.
func (c Cell) String() string {
	switch c.Kind {
	case Int:
		return strconv.FormatInt(c.Int, 10)
	case Float:
		return strconv.FormatFloat(c.Float, 'g', -1, 64)
	}
	return string(c.Data)
}

// Row is the wanted columns of one record. Its memory is reused from one record to the next.
type Row struct {
	Columns [][]Cell // each holds one cell, or those of a list
	Decimal Mark     // the decimal mark of numbers in Text cells
	Scratch [][]byte // for the Format's own use
}

// Reset gives the row n columns without cells.
func (r *Row) Reset(n int) {
	if len(r.Columns) != n {
		r.Columns = make([][]Cell, n)
	}
	for i := range r.Columns {
		r.Columns[i] = r.Columns[i][:0]
	}
}

// Add appends a cell to a column.
func (r *Row) Add(column int, c Cell) { r.Columns[column] = append(r.Columns[column], c) }
