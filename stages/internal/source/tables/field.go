package tables

import (
	"bytes"
	"context"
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
	"github.com/pipe/pipe/stages/internal/source"
)

// decoding is how cells become a tensor.
type decoding string

const (
	asNumbers decoding = ""
	asRaw     decoding = "raw"
	asImage   decoding = "image"
	asNpy     decoding = "npy"
	byContent decoding = "image or npy" // the first record decides which
)

// tableField makes one field from some columns. The parts of its type that the spec does not give are zero until
// a fieldProbe has inferred them.
type tableField struct {
	output      sample.Field
	place       schema.Place
	columns     []string
	firstColumn int // the index of its first column in a table.Row
	decode      decoding

	vector           bool        // whether the result has an axis even if it holds one value
	lengths          []int       // the number of cells in each column
	classes          *vocabulary // nil for plain numbers
	missingValue     *table.Cell // replaces a missing value, if set
	skipsMissing     bool
	hasColumnOptions bool // whether the source has the options classes and missing, so that errors may suggest them

	imageOptions picture.Options
	fixedSize    bool // whether the spec gives the images' shape
}

func (f *tableField) cells(row *table.Row) [][]table.Cell {
	return row.Columns[f.firstColumn:][:len(f.columns)]
}

// isNull reports whether a value, or a whole list, is absent.
func isNull(cells []table.Cell) bool { return len(cells) == 1 && cells[0].Kind == table.Null }

func (f *tableField) columnError(column int, err error) error {
	return fmt.Errorf("in %q, %w", f.columns[column], err)
}

// read makes the field from a row of the given file.
func (f *tableField) read(ctx context.Context, row *table.Row, file string, decoder *picture.Decoder, into *sample.Buffer) error {
	if f.decode == asNumbers {
		return f.readNumbers(row, into.Make(f.output.Type).Data)
	}
	cell, err := f.singleCell(row)
	switch {
	case f.skipsMissing && f.decode != asImage && f.hasMissing(row): // The row is never used.
		return nil
	case err != nil:
	case f.decode == asImage:
		err = withImage(ctx, cell, file, func(image raster.File) error { return f.readImage(image, decoder, into) })
	case f.decode == asNpy:
		err = f.readNpy(cell.Data, into)
	default:
		err = f.readRaw(cell.Data, into)
	}
	if err != nil {
		return f.columnError(0, err)
	}
	return nil
}

// singleCell gives the one cell that is to be decoded.
func (f *tableField) singleCell(row *table.Row) (table.Cell, error) {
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

// withImage passes use the image that a cell holds, or the file that the cell names, relative to the table's folder.
func withImage(ctx context.Context, cell table.Cell, tablePath string, use func(raster.File) error) error {
	if cell.Kind == table.Bytes {
		return use(bytes.NewReader(cell.Data))
	}
	path := string(cell.Data)
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(tablePath), path)
	}
	if err := source.WithImageFile(ctx, path, use); err != nil {
		return fmt.Errorf("%.300q: %w", path, err)
	}
	return nil
}

// readImage accepts an image whose size differs from that of the probed ones, since a later op may resize it.
func (f *tableField) readImage(image raster.File, decoder *picture.Decoder, into *sample.Buffer) error {
	pixels, err := decoder.Decode(image, picture.Only, into.Make)
	if err != nil {
		return err
	}
	fits := pixels.DType == f.output.Type.DType && pixels.Shape[2] == f.output.Type.Shape[2]
	for axis, n := range f.output.Type.Shape[:2] {
		fits = fits && (!f.fixedSize || n == tensor.Unknown || n == pixels.Shape[axis])
	}
	if !fits {
		return fmt.Errorf("the image is %v, but field %q is %v", pixels.Type, f.output.Name, f.output.Type)
	}
	return nil
}

func (f *tableField) readNpy(data []byte, into *sample.Buffer) error {
	h, err := npy.ReadHeader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	if !h.Equal(f.output.Type) {
		return fmt.Errorf("the array is %v, but the first was %v", h.Type, f.output.Type)
	}
	if err := f.readRaw(data[h.Size:], into); err != nil {
		return err
	}
	h.ToNative(into.Data)
	return nil
}

func (f *tableField) readRaw(data []byte, into *sample.Buffer) error {
	if len(data) != f.output.Type.Bytes() {
		return fmt.Errorf("there are %d bytes, but field %q is %v, which takes %d", len(data), f.output.Name, f.output.Type, f.output.Type.Bytes())
	}
	copy(into.Make(f.output.Type).Data, data)
	return nil
}
