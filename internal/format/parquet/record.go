package parquet

import (
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"math"

	"github.com/pipe/pipe/internal/format/table"
)

// A record is its length, and then each column's cells and endOfColumn. A cell is its Kind and its value.
// Only this process writes and reads them.
const (
	lengthBytes = 4

	shortFloat table.Kind = 0x80 + iota // a Float that 4 bytes hold
	endOfColumn
)

func appendCell(record []byte, c table.Cell) []byte {
	if short := float32(c.Float); c.Kind == table.Float && float64(short) == c.Float {
		return binary.LittleEndian.AppendUint32(append(record, byte(shortFloat)), math.Float32bits(short))
	}
	record = append(record, byte(c.Kind))
	switch c.Kind {
	case table.Int:
		return binary.AppendVarint(record, c.Int)
	case table.Float:
		return binary.LittleEndian.AppendUint64(record, math.Float64bits(c.Float))
	case table.Text, table.Bytes:
		return append(binary.AppendUvarint(record, uint64(len(c.Data))), c.Data...)
	}
	return record
}

// cutCell is the inverse of appendCell.
func cutCell(record []byte) (c table.Cell, rest []byte) {
	c.Kind, rest = table.Kind(record[0]), record[1:]
	size := 0
	switch c.Kind {
	case shortFloat:
		c, size = float(float64(math.Float32frombits(binary.LittleEndian.Uint32(rest)))), 4
	case table.Int:
		c.Int, size = binary.Varint(rest)
	case table.Float:
		c.Float, size = math.Float64frombits(binary.LittleEndian.Uint64(rest)), 8
	case table.Text, table.Bytes:
		length, n := binary.Uvarint(rest)
		size = n + int(length)
		c.Data = rest[n:size]
	}
	return c, rest[size:]
}

// Format is the table.Format of what a Reader gives.
type Format struct{ Columns int }

func (Format) Split(content io.Reader) iter.Seq2[table.Span, error] {
	return func(yield func(table.Span, error) bool) {
		var length [lengthBytes]byte
		data := &io.LimitedReader{R: content}
		for span := (table.Span{Number: 1}); ; span.Number++ {
			_, err := io.ReadFull(content, length[:])
			if errors.Is(err, io.EOF) {
				return
			}
			if err == nil {
				span.Start += int64(span.Size) + lengthBytes
				span.Size = int32(binary.LittleEndian.Uint32(length[:]))
				data.N = int64(span.Size)
				_, err = io.Copy(io.Discard, data)
			}
			if !yield(span, err) || err != nil {
				return
			}
		}
	}
}

func (f Format) Parse(record []byte, row *table.Row) error {
	row.Reset(f.Columns)
	for column := 0; column < f.Columns; {
		var cell table.Cell
		if cell, record = cutCell(record); cell.Kind == endOfColumn {
			column++
		} else {
			row.Add(column, cell)
		}
	}
	return nil
}
