package source

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/format/npy"
	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// fieldProbe finds whatever the spec leaves open of a field's type.
type fieldProbe struct {
	*tableField
	decoder *picture.Decoder
	buffer  sample.Buffer
	seen    []tensor.Type   // of the images or arrays
	values  map[string]bool // of a field whose classes are to be measured
}

func (p *fieldProbe) observe(row *table.Row, file string) error {
	if p.decode == asNumbers {
		if p.observeNumbers(row); p.classes != nil && p.classes.measured {
			addClasses(p.values, p.cells(row))
		}
		return nil
	}
	if p.skipsGaps && p.hasGap(row) {
		return nil
	}
	cell, err := p.only(row)
	if err != nil {
		return p.blame(0, err)
	}
	if p.decode == byContent && bytes.HasPrefix(cell.Data, []byte(npy.Magic)) {
		p.decode = asNpy
	}
	t, err := p.typeOf(cell, file)
	if err != nil {
		return p.blame(0, err)
	}
	p.seen = append(p.seen, t)
	return nil
}

// observeNumbers takes the length of each column's first list.
func (p *fieldProbe) observeNumbers(row *table.Row) {
	if p.lengths == nil {
		p.lengths = make([]int, len(p.columns))
	}
	for i, cells := range p.cells(row) {
		if p.lengths[i] == 0 && len(cells) > 0 && !isNull(cells) {
			p.lengths[i] = len(cells)
			if p.Type.DType == tensor.Invalid && cells[0].Kind == table.Int {
				p.Type.DType = tensor.Int64
			}
		}
	}
}

func (p *fieldProbe) typeOf(cell table.Cell, file string) (t tensor.Type, err error) {
	switch p.decode {
	case asRaw:
		dtype := cmp.Or(p.Type.DType, tensor.Uint8)
		return tensor.Type{DType: dtype, Shape: tensor.Shape{len(cell.Data) / dtype.Size()}}, nil
	case asNpy:
		h, err := npy.ReadHeader(bytes.NewReader(cell.Data))
		if err == nil && h.Bytes() > len(cell.Data)-h.Size {
			err = fmt.Errorf("the array is cut off: it is too short for %v", h.Type)
		}
		return h.Type, err
	}
	err = withImage(cell, file, func(f raster.File) error {
		if t, err = p.decoder.Type(f, picture.Only); err == nil {
			p.decode = asImage
		}
		return err
	})
	return t, err
}

// settle fixes the field's type.
func (p *fieldProbe) settle() error {
	switch {
	case p.decode == asNumbers:
		p.settleNumbers()
	case len(p.seen) == 0:
		return fmt.Errorf("column %q is empty in all of the first rows, so its type cannot be told", p.columns[0])
	case p.decode == asImage:
		return p.settleImages()
	default:
		if p.Type.DType = p.seen[0].DType; p.Type.Shape == nil {
			p.Type.Shape = p.seen[0].Shape
		}
	}
	return checkSample(p.Type)
}

func (p *fieldProbe) settleNumbers() {
	p.Type.DType = cmp.Or(p.Type.DType, tensor.Float32)
	if p.Type.Shape != nil {
		p.lengths = []int{p.Type.Shape.Size()}
		return
	}
	size := 0
	for i := range p.lengths {
		p.lengths[i] = max(p.lengths[i], 1)
		size += p.lengths[i]
	}
	if p.Type.Shape = (tensor.Shape{}); p.vector || size > 1 {
		p.Type.Shape = tensor.Shape{size}
	}
}

// settleImages makes all images RGB if any is, as collections of photos hold a few grey ones.
func (p *fieldProbe) settleImages() error {
	first := p.seen[0]
	if wanted := cmp.Or(p.Type.DType, first.DType); wanted != first.DType {
		return fmt.Errorf("the images hold %v, not %v; remove dtype, and add a cast if you need one", first.DType, wanted)
	}
	if p.Type.DType = first.DType; p.Type.Shape != nil {
		if p.sized = true; p.Type.Shape[2] <= 4 {
			p.picture.Channels = p.Type.Shape[2]
		}
		return nil
	}
	p.Type.Shape = first.Shape
	if slices.ContainsFunc(p.seen, func(t tensor.Type) bool { return t.Shape[2] == 3 }) {
		p.picture.Channels, p.Type.Shape = 3, first.Shape.With(2, 3)
	}
	if slices.ContainsFunc(p.seen, func(t tensor.Type) bool { return !t.Shape[:2].Equal(first.Shape[:2]) }) {
		p.Type.Shape = tensor.Shape{tensor.Unknown, tensor.Unknown, p.Type.Shape[2]}
	}
	return nil
}
