package tables

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/internal/tensor"
)

func (f *tableField) readNumbers(row *table.Row, dst []byte) error {
	size := f.output.Type.DType.Size()
	for column, cells := range f.cells(row) {
		length := f.lengths[column]
		if len(cells) != length && !isNull(cells) {
			return f.columnError(column, f.explainLength(cells, length))
		}
		for i := range length {
			if err := f.readNumber(dst[:size], cells[min(i, len(cells)-1)], row.Decimal); err != nil {
				return f.columnError(column, err)
			}
			dst = dst[size:]
		}
	}
	return nil
}

func (f *tableField) readNumber(dst []byte, cell table.Cell, mark table.Mark) error {
	number, err := f.number(cell, mark)
	switch {
	case err != nil:
		return f.explainText(cell, err)
	case number.Kind != table.Null:
	case f.missingValue != nil:
		number = *f.missingValue
	case f.skipsMissing: // The row is never used.
		number.Kind = table.Int
	default:
		return f.explainMissing(cell)
	}
	if !putNumber(dst, f.output.Type.DType, number) {
		return fmt.Errorf("%v cannot hold %v; choose another dtype", f.output.Type.DType, number)
	}
	return nil
}

// number gives a cell's number or that of its class, or Null if the value is missing.
func (f *tableField) number(cell table.Cell, mark table.Mark) (table.Cell, error) {
	if f.classes != nil {
		return f.classes.number(cell), nil
	}
	return cell.Number(mark)
}

func (f *tableField) hasMissing(row *table.Row) bool {
	for _, cells := range f.cells(row) {
		if f.decode != asNumbers {
			return isNull(cells)
		}
		for _, cell := range cells {
			if number, err := f.number(cell, row.Decimal); err == nil && number.Kind == table.Null {
				return true
			}
		}
	}
	return false
}

var errUndecoded = errors.New("there are bytes, not numbers; set decode to image or raw")

func (f *tableField) explainLength(cells []table.Cell, length int) error {
	if len(cells) == 1 && cells[0].Kind == table.Bytes {
		return errUndecoded
	}
	return fmt.Errorf("there are %d values, but field %q takes %d from it", len(cells), f.output.Name, length)
}

func (f *tableField) explainText(cell table.Cell, err error) error {
	switch {
	case cell.Kind == table.Bytes && len(cell.Data) > 40:
		return errUndecoded
	case f.hasColumnOptions && errors.Is(err, table.ErrNotNumber):
		return fmt.Errorf("%.40q %w; correct it, or give a column of text a field of its own with classes: auto", cell, err)
	}
	return fmt.Errorf("%.40q %w", cell, err)
}

func (f *tableField) explainMissing(cell table.Cell) error {
	var what string
	switch {
	case cell.String() == "":
		what = "the cell is empty"
	case f.classes != nil:
		what = f.classes.explainUnlisted(cell.String())
	default:
		what = fmt.Sprintf("%q stands for a missing value", cell)
	}
	if !f.hasColumnOptions {
		return errors.New(what)
	}
	return fmt.Errorf("%s; give field %q the option missing: a number to put there, or skip to leave out the row", what, f.output.Name)
}

// putNumber stores an Int or a Float, if dtype can hold it: exactly if that is an integer type, else up to rounding.
func putNumber(dst []byte, dtype tensor.DType, c table.Cell) (held bool) {
	var bits uint64
	if dtype.IsFloat() {
		bits, held = floatBits(dtype, c)
	} else {
		bits, held = integerBits(dtype, c)
	}
	var all [8]byte
	binary.LittleEndian.PutUint64(all[:], bits)
	copy(dst, all[:dtype.Size()])
	return held
}

func floatBits(dtype tensor.DType, c table.Cell) (bits uint64, held bool) {
	value := c.Float
	if c.Kind == table.Int {
		value = float64(c.Int)
	}
	stored := float32(value)
	switch dtype {
	case tensor.Float64:
		return math.Float64bits(value), true
	case tensor.Float32:
		bits = uint64(math.Float32bits(stored))
	default:
		half := tensor.ToFloat16(stored)
		bits, stored = uint64(half), tensor.FromFloat16(half)
	}
	return bits, math.IsInf(float64(stored), 0) == math.IsInf(value, 0)
}

func integerBits(dtype tensor.DType, c table.Cell) (bits uint64, held bool) {
	n := c.Int
	if c.Kind == table.Float {
		if c.Float != math.Trunc(c.Float) || math.Abs(c.Float) > 1<<53 { // Beyond that, digits have been lost.
			return 0, false
		}
		n = int64(c.Float)
	}
	switch unused := 64 - 8*dtype.Size(); dtype {
	case tensor.Bool:
		return uint64(n), n == 0 || n == 1
	case tensor.Uint8, tensor.Uint16, tensor.Uint32:
		return uint64(n), uint64(n)<<unused>>unused == uint64(n)
	default:
		return uint64(n), n<<unused>>unused == n
	}
}
