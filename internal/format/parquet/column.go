package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/internal/tensor"
)

// field is where a wanted column's cells come from.
type field struct {
	values   *column
	path     *column    // if set, it stands in where values has a null, or no bytes
	constant table.Cell // the cell of every row, if values is nil
}

// appendRow appends the cells of the next row.
func (f field) appendRow(record []byte) ([]byte, error) {
	if f.values == nil {
		return append(appendCell(record, f.constant), byte(endOfColumn)), nil
	}
	start := len(record)
	record, err := f.values.appendRow(record)
	if err != nil || f.path == nil {
		return record, err
	}
	if cell, _ := cutCell(record[start:]); len(cell.Data) == 0 {
		return f.path.appendRow(record[:start])
	}
	longer, err := f.path.appendRow(record) // The unused path is read too, to keep the columns in step.
	if err != nil {
		return nil, err
	}
	return longer[:len(record)], nil
}

// column reads one column's values, page by page.
type column struct {
	name string
	leaf *parquet.Column
	cell func(parquet.Value) table.Cell

	pages   parquet.Pages // the pages of the current row group
	page    parquet.Page
	values  parquet.ValueReader
	pending []parquet.Value // values of the page that have not been used yet
	buffer  []parquet.Value
}

// findColumn opens a column of the file, or else one that a folder gives.
func (r *Reader) findColumn(wanted Column, all leaves, partitions []Partition) (field, error) {
	place, err := all.header.Find(wanted.Name)
	if missing, ok := errors.AsType[*table.NoColumnError](err); ok {
		for _, p := range slices.Backward(partitions) {
			if table.NewHeader([]string{p.Column}).Has(wanted.Name) {
				return field{constant: p.Value}, nil
			}
			missing.Names = append(missing.Names, p.Column)
		}
	}
	if err != nil {
		return field{}, err
	}
	var f field
	if f.values, err = r.openColumn(wanted.Name, all, place); err != nil || !wanted.OrPath || all.columns[place].Name() != "bytes" {
		return f, err
	}
	name := strings.TrimSuffix(all.names[place], ".bytes") + ".path"
	if place = slices.Index(all.names, name); place >= 0 {
		f.path, err = r.openColumn(name, all, place)
	}
	return f, err
}

func (r *Reader) openColumn(name string, all leaves, place int) (*column, error) {
	leaf := all.columns[place]
	c := &column{name: name, leaf: leaf, cell: converter(leaf.Type(), all.elements[leaf.Index()].LogicalType.Value), buffer: make([]parquet.Value, 256)}
	if c.cell == nil {
		return nil, fmt.Errorf("column %q holds %v; save it as numbers or text", name, leaf.Type())
	}
	r.columns = append(r.columns, c)
	return c, nil
}

func findLeaves(file *parquet.File) (all leaves, _ error) {
	for _, c := range file.Root().Columns() {
		all.add(c.Name(), c)
	}
	if len(all.names) > table.MaxColumns {
		return all, fmt.Errorf("the file is over the limit of %d columns", table.MaxColumns)
	}
	all.header = table.NewHeader(all.names)
	all.elements = slices.DeleteFunc(slices.Clone(file.Metadata().Schema[1:]), func(e format.SchemaElement) bool { return !e.Type.Valid })
	return all, nil
}

// leaves are the columns that hold values, under the names that a spec uses for them.
type leaves struct {
	names    []string
	columns  []*parquet.Column
	header   table.Header
	elements []format.SchemaElement // by a column's Index
}

// add names a list's items after the list, and a structure's members NAME.MEMBER. Hugging Face stores a file as a
// structure with the member "bytes", so the structure's own name also stands for that member.
func (l *leaves) add(name string, c *parquet.Column) {
	members := c.Columns()
	switch {
	case c.Leaf():
		l.names, l.columns = append(l.names, name), append(l.columns, c)
	case len(members) == 1 && (c.Repeated() || members[0].Repeated()):
		l.add(name, members[0])
	default:
		for _, member := range members {
			if l.add(name+"."+member.Name(), member); member.Name() == "bytes" {
				l.add(name, member)
			}
		}
	}
}

// converter returns the function that turns a value into a cell.
// It returns nil for a type whose numbers mean nothing without their unit, such as a time.
// The type that parquet-go derives covers older files, but lacks some logical types that the schema has, such as float16.
func converter(t parquet.Type, logical format.LogicalTypeValue) func(parquet.Value) table.Cell {
	if l := t.LogicalType(); l != nil {
		logical = l.Value
	}
	switch l := logical.(type) {
	case *format.DateType, *format.TimeType, *format.TimestampType:
		return nil
	case *format.StringType, *format.EnumType:
		return func(v parquet.Value) table.Cell { return table.Cell{Kind: table.Text, Data: v.ByteArray()} }
	case *format.Float16Type:
		return func(v parquet.Value) table.Cell {
			return float(float64(tensor.FromFloat16(binary.LittleEndian.Uint16(v.ByteArray()))))
		}
	case *format.DecimalType:
		return func(v parquet.Value) table.Cell { return float(unscaled(v) / math.Pow10(int(l.Scale))) }
	case *format.IntType:
		if !l.IsSigned {
			return unsigned
		}
	}
	if t.Kind() == parquet.Int96 {
		return nil
	}
	return plain
}

func float(f float64) table.Cell { return table.Cell{Kind: table.Float, Float: f} }
func integer(n int64) table.Cell { return table.Cell{Kind: table.Int, Int: n} }

func plain(v parquet.Value) table.Cell {
	switch v.Kind() {
	case parquet.Boolean:
		return integer(int64(v.Byte()))
	case parquet.Int32:
		return integer(int64(v.Int32()))
	case parquet.Int64:
		return integer(v.Int64())
	case parquet.Float:
		return float(float64(v.Float()))
	case parquet.Double:
		return float(v.Double())
	}
	return table.Cell{Kind: table.Bytes, Data: v.ByteArray()}
}

func unsigned(v parquet.Value) table.Cell {
	switch {
	case v.Kind() == parquet.Int32:
		return integer(int64(v.Uint32()))
	case v.Int64() < 0:
		return float(float64(v.Uint64()))
	}
	return integer(v.Int64())
}

// unscaled gives a decimal's digits, which are an integer or its bytes, in big-endian two's complement.
func unscaled(v parquet.Value) float64 {
	c := plain(v)
	if c.Kind == table.Int {
		return float64(c.Int)
	}
	n := new(big.Int).SetBytes(c.Data)
	if len(c.Data) > 0 && c.Data[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(c.Data))))
	}
	f, _ := n.Float64()
	return f
}

// appendRow appends the cells of the next row: a value, and all those after it that repeat within it.
func (c *column) appendRow(record []byte) ([]byte, error) {
	for count := 0; ; count++ {
		more, err := c.fill()
		switch {
		case err != nil:
			return nil, err
		case !more && count == 0:
			return nil, damaged("it has fewer values than rows")
		case !more || count > 0 && c.pending[0].RepetitionLevel() == 0:
			return append(record, byte(endOfColumn)), nil
		}
		var cell table.Cell
		if v := c.pending[0]; !v.IsNull() {
			cell = c.cell(v)
		}
		if count == table.MaxValues || len(record)+len(cell.Data) > table.MaxRecordBytes {
			return nil, table.ErrLongRecord
		}
		record, c.pending = appendCell(record, cell), c.pending[1:]
	}
}

// fill makes sure that a value is pending, if the group has any more.
func (c *column) fill() (more bool, _ error) {
	for len(c.pending) == 0 {
		if c.page == nil {
			page, err := c.pages.ReadPage()
			if errors.Is(err, io.EOF) {
				return false, nil
			} else if err != nil {
				return false, damaged(err)
			}
			c.page, c.values = page, page.Values()
		}
		n, err := c.values.ReadValues(c.buffer)
		if err != nil && !errors.Is(err, io.EOF) {
			return false, damaged(err)
		}
		if c.pending = c.buffer[:n]; n == 0 { // Values point into their page, so it has to outlast them.
			parquet.Release(c.page)
			c.page = nil
		}
	}
	return true, nil
}

// finish ends a row group.
func (c *column) finish() error {
	if c.pages == nil {
		return nil
	}
	more, err := c.fill()
	if more {
		return damaged("it has more values than rows")
	}
	err = errors.Join(err, c.pages.Close())
	c.pages = nil
	return err
}
