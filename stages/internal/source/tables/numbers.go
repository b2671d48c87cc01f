package tables

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unicode"
	"unicode/utf8"

	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

func (f *tableField) readNumbers(row *table.Row, memory *fieldMemory, into *sample.Buffer) error {
	t, lengths := f.output.Type, f.lengths
	switch {
	case f.oneHot:
		return f.readOneHot(row, into.Make(t).Data)
	case lengths == nil: // The shape varies, and there is one column. A list that is absent is empty.
		cells := f.cells(row)[0]
		if isNull(cells) {
			cells = nil
		}
		var fits bool
		if t, fits = f.typeFor(len(cells), memory); !fits {
			return f.columnError(0, fmt.Errorf("there are %d values, which do not fill the shape of field %q, %v", len(cells), f.output.Name, f.output.Type.Shape))
		}
		lengths = []int{len(cells)}
	}
	dst, size := into.Make(t).Data, t.DType.Size()
	for column, cells := range f.cells(row) {
		length := lengths[column]
		if len(cells) != length && !isNull(cells) {
			return f.columnError(column, f.explainLength(cells, length))
		}
		for i := range length {
			number, err := f.filledNumber(cells[min(i, len(cells)-1)], column, row.Decimal)
			if err == nil && !putNumber(dst, t.DType, number) {
				err = f.explainUnheld(number)
			}
			if err != nil {
				return f.columnError(column, err)
			}
			dst = dst[size:]
		}
	}
	return nil
}

// readOneHot gives each column a value for each class. A fill that is not a class's number leaves them all 0.
func (f *tableField) readOneHot(row *table.Row, dst []byte) error {
	clear(dst)
	dtype, classes := f.output.Type.DType, len(f.classes.names)
	for column, cells := range f.cells(row) {
		for _, cell := range cells {
			number, err := f.filledNumber(cell, column, row.Decimal)
			if err != nil {
				return f.columnError(column, err)
			}
			if class := number.Float + float64(number.Int); class >= 0 && class < float64(classes) && class == math.Trunc(class) {
				putNumber(dst[(column*classes+int(class))*dtype.Size():], dtype, table.Cell{Kind: table.Int, Int: 1})
			}
		}
	}
	return nil
}

// filledNumber gives a cell's number, or what stands in for it if it is missing.
func (f *tableField) filledNumber(cell table.Cell, column int, mark table.Mark) (table.Cell, error) {
	switch number, err := f.number(cell, mark); {
	case err != nil:
		return number, f.explainText(cell, err)
	case number.Kind != table.Null:
		return number, nil
	case f.fills != nil:
		return f.fills[min(column, len(f.fills)-1)], nil
	case f.keepsNaN:
		return table.Cell{Kind: table.Float, Float: math.NaN()}, nil
	case f.skipsMissing: // The row is never used.
		return table.Cell{Kind: table.Int}, nil
	case f.hasGapOptions:
		return number, fmt.Errorf("%s; give field %q the option missing: a number to put there, or skip to leave out the row", f.describeMissing(cell), f.output.Name)
	}
	return table.Cell{}, errors.New(f.describeMissing(cell))
}

// number gives a cell's number or that of its class, or Null if the value is missing.
func (f *tableField) number(cell table.Cell, mark table.Mark) (table.Cell, error) {
	if f.classes != nil {
		return f.classes.number(cell, mark), nil
	}
	return cell.Number(mark)
}

func (f *tableField) hasMissing(row *table.Row) bool {
	_, _, found := f.firstMissing(row)
	return found
}

func (f *tableField) firstMissing(row *table.Row) (column int, _ table.Cell, found bool) {
	for column, cells := range f.cells(row) {
		if f.decode != asNumbers {
			return column, table.Cell{}, isNull(cells) || f.decode == asTokens && len(cells) == 1 && cells[0].Kind == table.Text && len(cells[0].Data) == 0
		}
		for _, cell := range cells {
			if number, err := f.number(cell, row.Decimal); err == nil && number.Kind == table.Null {
				return column, cell, true
			}
		}
	}
	return 0, table.Cell{}, false
}

func (f *tableField) explainUndecoded() error {
	if f.hasColumnOptions {
		return errors.New("there are bytes, not numbers; set decode to image or raw")
	}
	return errors.New("there are bytes, not numbers; set decode to image, tensor or raw")
}

func (f *tableField) explainUnheld(number table.Cell) error {
	if !f.hasGapOptions {
		return fmt.Errorf("the first samples make field %q %v, which cannot hold %v", f.output.Name, f.output.Type.DType, number)
	}
	return fmt.Errorf("%v cannot hold %v; choose another dtype", f.output.Type.DType, number)
}

func (f *tableField) explainLength(cells []table.Cell, length int) error {
	err := fmt.Errorf("there are %d values, but field %q takes %d from it", len(cells), f.output.Name, length)
	switch {
	case len(cells) == 1 && cells[0].Kind == table.Bytes && f.classes == nil:
		return f.explainUndecoded()
	case len(f.columns) > 1:
		return err
	case f.hasColumnOptions || !f.hasGapOptions:
		return fmt.Errorf("%w; if the length varies, name the field in the pad of a batch stage", err)
	case len(cells) == 0:
		return fmt.Errorf("%w; give it the option missing: a number to put there, or skip to leave out the record", err)
	}
	return fmt.Errorf("%w; set its shape, to [-1] if the length varies", err)
}

func (f *tableField) explainText(cell table.Cell, err error) error {
	if f.hasColumnOptions && errors.Is(err, table.ErrNotNumber) {
		if separator := listSeparator(cell.Data); separator != "" {
			return fmt.Errorf("%.40q %w, but a list of them; give field %q the option split: %q", cell, err, f.output.Name, separator)
		}
	}
	switch {
	case cell.Kind == table.Bytes && f.hasGapOptions && (len(cell.Data) > 40 || !utf8.Valid(cell.Data) || bytes.ContainsFunc(cell.Data, unicode.IsControl)):
		return f.explainUndecoded()
	case f.hasColumnOptions && errors.Is(err, table.ErrNotNumber):
		return fmt.Errorf("%.40q %w; correct it, or give a column of text a field of its own with classes: auto, or with a tokenizer", cell, err)
	case f.hasGapOptions && errors.Is(err, table.ErrNotNumber):
		return fmt.Errorf("%.40q %w; correct it, or give a column of text a field of its own with classes: auto", cell, err)
	}
	return fmt.Errorf("%.40q %w", cell, err)
}

func (f *tableField) describeMissing(cell table.Cell) string {
	switch {
	case cell.String() == "":
		return "the cell is empty"
	case f.classes != nil:
		return f.classes.explainUnlisted(cell.String())
	}
	return fmt.Sprintf("%q stands for a missing value", cell)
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
