package tables

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/pipe/pipe/internal/format/npy"
	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/internal/format/tfrecord"
	"github.com/pipe/pipe/internal/storage"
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
	asTensor  decoding = "tensor"
	asTokens  decoding = "tokens"
	asName    decoding = "name"         // the column `id`, which gives no tensor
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

	except  []string
	globbed bool        // whether a glob chose any of the columns
	split   string      // the separator of the lists in its cells, if they hold lists
	vector  bool        // whether the result has an axis even if it holds one value
	lengths []int       // the number of cells in each column, unless the shape varies
	classes *vocabulary // nil for plain numbers
	oneHot  bool
	tokens  *tokenizing // nil unless it has a tokenizer

	fills        []table.Cell // if set, these replace missing values: one for all the columns, or one for each
	skipsMissing bool
	keepsNaN     bool                    // whether a NaN is a value like any other
	statistic    statistic               // what the fills are, if they are measured
	trained      *tableField             // the field that measures them, which may be this one
	statistics   map[statistic][]float64 // by column; a key with nil has been asked for, and is yet to be measured

	// Which options the source has, so that errors may suggest them.
	hasGapOptions    bool // classes and missing
	hasColumnOptions bool // those of csv and parquet

	imageOptions picture.Options
	channels     int
	pathPattern  string
	remoteImages atomic.Bool // whether a cell has named a remote file
	fixedSize    bool        // whether the spec gives the images' shape
}

// fieldMemory is what one goroutine reuses from one sample of a field to the next.
type fieldMemory struct {
	decoder *picture.Decoder
	shape   tensor.Shape // scratch
	ids     []int32      // scratch
	shapes  sample.Shapes
}

func (f *tableField) newMemory() *fieldMemory {
	return &fieldMemory{decoder: picture.NewDecoder(f.imageOptions)}
}

// typeFor gives the type of a sample with this many values, which decide the length of an axis that varies.
func (f *tableField) typeFor(values int, memory *fieldMemory) (_ tensor.Type, fits bool) {
	t := f.output.Type
	if axis := slices.Index(t.Shape, tensor.Unknown); axis >= 0 {
		memory.shape = append(memory.shape[:0], t.Shape...)
		memory.shape[axis] = 1
		memory.shape[axis] = values / memory.shape.Size()
		t.Shape = memory.shapes.Keep(memory.shape)
	}
	return t, t.Shape.Size() == values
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
func (f *tableField) read(ctx context.Context, row *table.Row, file string, memory *fieldMemory, into *sample.Buffer) error {
	if f.decode == asNumbers {
		return f.readNumbers(row, memory, into)
	}
	cell, err := f.singleCell(row)
	switch {
	case f.skipsMissing && f.decode != asImage && f.hasMissing(row): // The row is never used.
		return nil
	case err != nil:
	case f.decode == asImage:
		err = f.withImage(ctx, cell, file, func(image raster.File) error { return f.readImage(image, memory.decoder, into) })
	case f.decode == asTokens:
		err = f.readTokens(cell, memory, into)
	case f.decode == asNpy:
		err = f.readNpy(cell.Data, into)
	case f.decode == asTensor:
		err = f.readTensor(cell.Data, memory, into)
	default:
		err = f.readRaw(cell.Data, memory, into)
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
	case f.decode == asTokens:
		return cells[0], nil
	case f.pathPattern == "" && f.decode == asImage && cells[0].Kind == table.Int && f.hasColumnOptions:
		return table.Cell{}, errors.New(`there is a number, and no bytes to decode; if it names an image, set a path such as "images/{}.png"`)
	case f.pathPattern == "" && cells[0].Kind != table.Bytes && (cells[0].Kind != table.Text || f.decode != asImage):
		return table.Cell{}, errors.New("there are no bytes to decode; remove decode")
	default:
		return cells[0], nil
	}
}

// withImage passes use the image that a cell holds, or the file that the cell names, relative to the table's folder.
func (f *tableField) withImage(ctx context.Context, cell table.Cell, tablePath string, use func(raster.File) error) error {
	if f.holdsImage(cell) {
		return use(bytes.NewReader(cell.Data))
	}
	path, err := f.imagePath(cell, tablePath)
	if err != nil {
		return err
	}
	if storage.IsRemote(path) {
		f.remoteImages.Store(true)
	}
	switch err := source.WithImageFile(ctx, path, use); {
	case errors.Is(err, fs.ErrNotExist) && f.pathPattern == "":
		return fmt.Errorf(`%.300q: %w; to add a folder or an extension to each cell, set a path such as "images/{}.png"`, path, err)
	case err != nil:
		return fmt.Errorf("%.300q: %w", path, err)
	}
	return nil
}

func (f *tableField) holdsImage(cell table.Cell) bool {
	return f.pathPattern == "" && cell.Kind == table.Bytes
}

func (f *tableField) imagePath(cell table.Cell, tablePath string) (string, error) {
	if f.pathPattern == "" {
		return storage.Resolve(tablePath, string(cell.Data))
	}
	return storage.Resolve(tablePath, strings.ReplaceAll(f.pathPattern, "{}", string(appendText(make([]byte, 0, 64), cell))))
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
	if !sample.Fits(h.Type, f.output.Type) {
		return fmt.Errorf("the array is %v, but the first was %v", h.Type, f.output.Type)
	}
	if len(data)-h.Size != h.Bytes() {
		return fmt.Errorf("there are %d bytes, but field %q is %v, which takes %d", len(data)-h.Size, f.output.Name, h.Type, h.Bytes())
	}
	copy(into.Make(h.Type).Data, data[h.Size:])
	h.ToNative(into.Data)
	return nil
}

func (f *tableField) readRaw(data []byte, memory *fieldMemory, into *sample.Buffer) error {
	t, fits := f.typeFor(len(data)/f.output.Type.DType.Size(), memory)
	if fits && len(data) == t.Bytes() {
		copy(into.Make(t).Data, data)
		return nil
	}
	if err := f.refuseSerialized(data); err != nil {
		return err
	}
	if !f.output.Type.Shape.Known() {
		return fmt.Errorf("there are %d bytes, which do not fill the shape of field %q, %v", len(data), f.output.Name, f.output.Type)
	}
	return fmt.Errorf("there are %d bytes, but field %q is %v, which takes %d", len(data), f.output.Name, t, t.Bytes())
}

// refuseSerialized refuses a TFRecord's raw bytes that are really a serialized tensor.
func (f *tableField) refuseSerialized(data []byte) error {
	if t, err := tfrecord.ParseTensor(data, nil); err == nil && len(t.Data) > 0 && f.hasGapOptions && !f.hasColumnOptions {
		return fmt.Errorf("the bytes are a serialized tensor of %v, not plain values; set decode: tensor", t.Type)
	}
	return nil
}

func (f *tableField) readTensor(data []byte, memory *fieldMemory, into *sample.Buffer) error {
	t, err := tfrecord.ParseTensor(data, memory.shape[:0])
	if err != nil {
		return err
	}
	memory.shape = t.Shape
	if !sample.Fits(t.Type, f.output.Type) {
		return fmt.Errorf("the tensor is %v, but field %q is %v; correct its dtype or shape, with -1 for an axis that varies", t.Type, f.output.Name, f.output.Type)
	}
	copy(into.Make(tensor.Type{DType: t.DType, Shape: memory.shapes.Keep(t.Shape)}).Data, t.Data)
	return nil
}
