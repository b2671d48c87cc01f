package tables

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/format/npy"
	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// fieldProbe infers, from the first records, the parts of a field's type that the spec does not give.
type fieldProbe struct {
	field   *tableField
	decoder *picture.Decoder
	buffer  sample.Buffer
	seen    []tensor.Type   // the types of the images or arrays so far
	values  map[string]bool // the distinct values so far, if the classes are to be measured
}

func (p *fieldProbe) observe(ctx context.Context, row *table.Row, file string) error {
	if p.field.decode == asNumbers {
		if p.observeNumbers(row); p.field.classes != nil && p.field.classes.measured {
			addClasses(p.values, p.field.cells(row))
		}
		return nil
	}
	if p.field.skipsMissing && p.field.hasMissing(row) {
		return nil
	}
	cell, err := p.field.singleCell(row)
	if err != nil {
		return p.field.columnError(0, err)
	}
	if p.field.decode == byContent && bytes.HasPrefix(cell.Data, []byte(npy.Magic)) {
		p.field.decode = asNpy
	}
	t, err := p.typeOf(ctx, cell, file)
	if err != nil {
		return p.field.columnError(0, err)
	}
	p.seen = append(p.seen, t)
	return nil
}

// observeNumbers takes the length of each column's first list.
func (p *fieldProbe) observeNumbers(row *table.Row) {
	if p.field.lengths == nil {
		p.field.lengths = make([]int, len(p.field.columns))
	}
	for i, cells := range p.field.cells(row) {
		if p.field.lengths[i] == 0 && len(cells) > 0 && !isNull(cells) {
			p.field.lengths[i] = len(cells)
			if p.field.output.Type.DType == tensor.Invalid && cells[0].Kind == table.Int {
				p.field.output.Type.DType = tensor.Int64
			}
		}
	}
}

func (p *fieldProbe) typeOf(ctx context.Context, cell table.Cell, file string) (t tensor.Type, err error) {
	switch p.field.decode {
	case asRaw:
		dtype := cmp.Or(p.field.output.Type.DType, tensor.Uint8)
		return tensor.Type{DType: dtype, Shape: tensor.Shape{len(cell.Data) / dtype.Size()}}, nil
	case asNpy:
		h, err := npy.ReadHeader(bytes.NewReader(cell.Data))
		if err == nil && h.Bytes() > len(cell.Data)-h.Size {
			err = fmt.Errorf("the array is cut off: it is too short for %v", h.Type)
		}
		return h.Type, err
	}
	err = withImage(ctx, cell, file, func(f raster.File) error {
		if t, err = p.decoder.Type(f, picture.Only); err == nil {
			p.field.decode = asImage
		}
		return err
	})
	return t, err
}

// chooseType sets the field's type from what has been observed.
func (p *fieldProbe) chooseType() error {
	switch {
	case p.field.decode == asNumbers:
		p.chooseNumberType()
	case len(p.seen) == 0:
		return fmt.Errorf("column %q is empty in all of the first rows, so its type cannot be told", p.field.columns[0])
	case p.field.decode == asImage:
		return p.chooseImageType()
	default:
		if p.field.output.Type.DType = p.seen[0].DType; p.field.output.Type.Shape == nil {
			p.field.output.Type.Shape = p.seen[0].Shape
		}
	}
	return source.CheckSampleSize(p.field.output.Type)
}

func (p *fieldProbe) chooseNumberType() {
	p.field.output.Type.DType = cmp.Or(p.field.output.Type.DType, tensor.Float32)
	if p.field.output.Type.Shape != nil {
		p.field.lengths = []int{p.field.output.Type.Shape.Size()}
		return
	}
	size := 0
	for i := range p.field.lengths {
		p.field.lengths[i] = max(p.field.lengths[i], 1)
		size += p.field.lengths[i]
	}
	if p.field.output.Type.Shape = (tensor.Shape{}); p.field.vector || size > 1 {
		p.field.output.Type.Shape = tensor.Shape{size}
	}
}

// chooseImageType makes all images RGB if any is, because collections of photos often hold a few grey ones.
func (p *fieldProbe) chooseImageType() error {
	first := p.seen[0]
	if wanted := cmp.Or(p.field.output.Type.DType, first.DType); wanted != first.DType {
		return fmt.Errorf("the images hold %v, not %v; remove dtype, and add a cast if you need one", first.DType, wanted)
	}
	if p.field.output.Type.DType = first.DType; p.field.output.Type.Shape != nil {
		if p.field.fixedSize = true; p.field.output.Type.Shape[2] <= 4 {
			p.field.imageOptions.Channels = p.field.output.Type.Shape[2]
		}
		return nil
	}
	p.field.output.Type.Shape = first.Shape
	if slices.ContainsFunc(p.seen, func(t tensor.Type) bool { return t.Shape[2] == 3 }) {
		p.field.imageOptions.Channels, p.field.output.Type.Shape = 3, first.Shape.With(2, 3)
	}
	if slices.ContainsFunc(p.seen, func(t tensor.Type) bool { return !t.Shape[:2].Equal(first.Shape[:2]) }) {
		p.field.output.Type.Shape = tensor.Shape{tensor.Unknown, tensor.Unknown, p.field.output.Type.Shape[2]}
	}
	return nil
}
