package source

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/pipe/pipe/internal/format/npy"
	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

// decoding is how cells become a tensor.
type decoding string

const (
	asNumbers decoding = ""
	asRaw     decoding = "raw"
	asImage   decoding = "image"
	asNpy     decoding = "npy"
	byContent decoding = "image or npy" // until the first record tells
)

// tableField makes one field from some columns. What the spec leaves open of its type is zero until it is probed.
type tableField struct {
	sample.Field
	place   schema.Place
	columns []string
	first   int // of its columns, in a Row
	decode  decoding

	vector    bool        // it has an axis even for one value
	lengths   []int       // cells in each column
	classes   *vocabulary // nil for plain numbers
	filler    *table.Cell // stands in for a gap
	skipsGaps bool
	advises   bool // its source has the options classes and missing, so messages may name them

	picture picture.Options
	sized   bool // the spec gives the images' shape
}

func (f *tableField) cells(row *table.Row) [][]table.Cell {
	return row.Columns[f.first:][:len(f.columns)]
}

// isNull reports whether a value, or a whole list, is absent.
func isNull(cells []table.Cell) bool { return len(cells) == 1 && cells[0].Kind == table.Null }

func (f *tableField) blame(column int, err error) error {
	return fmt.Errorf("in %q, %w", f.columns[column], err)
}

// read makes the field from a row of the given file.
func (f *tableField) read(row *table.Row, file string, decoder *picture.Decoder, into *sample.Buffer) error {
	if f.decode == asNumbers {
		return f.readNumbers(row, into.Make(f.Type).Data)
	}
	cell, err := f.only(row)
	switch {
	case f.skipsGaps && f.decode != asImage && f.hasGap(row): // The row is never used.
		return nil
	case err != nil:
	case f.decode == asImage:
		err = withImage(cell, file, func(image raster.File) error { return f.readImage(image, decoder, into) })
	case f.decode == asNpy:
		err = f.readNpy(cell.Data, into)
	default:
		err = f.readRaw(cell.Data, into)
	}
	if err != nil {
		return f.blame(0, err)
	}
	return nil
}

// only gives the one cell that is to be decoded.
func (f *tableField) only(row *table.Row) (table.Cell, error) {
	switch cells := f.cells(row)[0]; {
	case isNull(cells):
		return table.Cell{}, errors.New("the cell is empty; to leave out such rows, set missing: skip")
	case len(cells) != 1:
		return table.Cell{}, fmt.Errorf("there are %d values where one is to be decoded", len(cells))
	case cells[0].Kind != table.Bytes && (cells[0].Kind != table.Text || f.decode != asImage):
		return table.Cell{}, errors.New("there are no bytes to decode; remove decode")
	default:
		return cells[0], nil
	}
}

// withImage lends use an image: a cell's bytes, or the file that its text names, from the table's folder.
func withImage(cell table.Cell, tablePath string, use func(raster.File) error) error {
	if cell.Kind == table.Bytes {
		return use(bytes.NewReader(cell.Data))
	}
	path := string(cell.Data)
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(tablePath), path)
	}
	if err := withFile(path, use); err != nil {
		return fmt.Errorf("%.300q: %w", path, err)
	}
	return nil
}

// readImage lets an image have another size than the probed ones had, since an op may yet fix that.
func (f *tableField) readImage(image raster.File, decoder *picture.Decoder, into *sample.Buffer) error {
	pixels, err := decoder.Decode(image, picture.Only, into.Make)
	if err != nil {
		return err
	}
	fits := pixels.DType == f.Type.DType && pixels.Shape[2] == f.Type.Shape[2]
	for axis, n := range f.Type.Shape[:2] {
		fits = fits && (!f.sized || n == tensor.Unknown || n == pixels.Shape[axis])
	}
	if !fits {
		return fmt.Errorf("the image is %v, but field %q is %v", pixels.Type, f.Name, f.Type)
	}
	return nil
}

func (f *tableField) readNpy(data []byte, into *sample.Buffer) error {
	h, err := npy.ReadHeader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	if !h.Equal(f.Type) {
		return fmt.Errorf("the array is %v, but the first was %v", h.Type, f.Type)
	}
	if err := f.readRaw(data[h.Size:], into); err != nil {
		return err
	}
	straighten(h, into.Data)
	return nil
}

// straighten puts the values of a .npy file into the machine's byte order and into C order, in place.
func straighten(h npy.Header, values []byte) {
	(&array{Type: h.Type, bigEndian: h.BigEndian}).toNative(values)
	if h.Fortran {
		copy(values, fromFortran(values, h.Type))
	}
}

func (f *tableField) readRaw(data []byte, into *sample.Buffer) error {
	if len(data) != f.Type.Bytes() {
		return fmt.Errorf("there are %d bytes, but field %q is %v, which takes %d", len(data), f.Name, f.Type, f.Type.Bytes())
	}
	copy(into.Make(f.Type).Data, data)
	return nil
}
