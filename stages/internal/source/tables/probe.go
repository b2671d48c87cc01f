package tables

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/format/npy"
	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/internal/format/tfrecord"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// fieldProbe infers, from the first records, the parts of a field's type that the spec does not give.
type fieldProbe struct {
	field  *tableField
	memory *fieldMemory
	buffer sample.Buffer
	padded bool // whether axis 0 may vary, whatever the first records show

	seen       []tensor.Type         // the types of the images or arrays so far
	hasPalette bool                  // whether any of the images has one
	values     map[string]int        // the distinct values so far, if the field has classes
	kinds      [table.Bytes + 1]bool // which kinds of cell have occurred
	lists      []joinedLists         // by column
}

func (p *fieldProbe) observe(ctx context.Context, row *table.Row, file string) error {
	if p.field.decode == asNumbers {
		p.observeNumbers(row)
		return nil
	}
	if p.field.skipsMissing && p.field.hasMissing(row) {
		return nil
	}
	cell, err := p.field.singleCell(row)
	if err != nil {
		return p.field.columnError(0, err)
	}
	if p.field.decode == asTokens {
		if err := p.observeTokens(cell); err != nil {
			return p.field.columnError(0, err)
		}
		return nil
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
	f := p.field
	if f.lengths == nil {
		f.lengths, p.lists = make([]int, len(f.columns)), make([]joinedLists, len(f.columns))
	}
	for i, cells := range f.cells(row) {
		if f.lengths[i] == 0 && !isNull(cells) {
			f.lengths[i] = len(cells)
		}
		for _, cell := range cells {
			if p.kinds[cell.Kind] = true; f.classes == nil {
				p.lists[i].observe(cell)
			} else if name := className(cell); len(name) > 0 {
				p.values[string(name)]++
			}
		}
	}
}

// warn points out what the first records suggest is a mistake. It follows chooseType.
func (p *fieldProbe) warn(env source.Env, file string) {
	f := p.field
	warn := func(name, message string) {
		if message != "" {
			env.Faults.NamedWarnf(name, f.place, "%s", message)
		}
	}
	switch {
	case f.classes != nil && f.classes.measured():
		f.classes.probed = slices.Sorted(maps.Keys(p.values))
		warn(warning.SimilarClasses, f.describeTwins(f.classes.probed))
	case f.classes != nil:
		warn(warning.ClassSpelling, f.describeMisspelling(file, p.values))
	case p.hasPalette && f.imageOptions.Channels == 0 && !holdsClasses(f.output.Name):
		fix := "end its shape with 3"
		if f.hasColumnOptions {
			fix = "set channels: 3"
		} else if !f.hasGapOptions {
			fix = "save them as RGB"
		}
		warn(warning.PaletteImages, fmt.Sprintf("the images of field %q have a palette, so their pixels are read as its indices; for their colours, %s", f.output.Name, fix))
	case f.hasColumnOptions && f.split == "":
		if i := slices.IndexFunc(p.lists, func(j joinedLists) bool { return !j.refuted && j.example != nil }); i >= 0 {
			warn(warning.JoinedNumbers, fmt.Sprintf("in %q, %.40q is read as one number with marks between its thousands; if it is a list, give field %q the option split: %q",
				f.columns[i], p.lists[i].example, f.output.Name, p.lists[i].separator))
		}
	}
	// A record need not have a feature that has the option missing, so nothing else would reveal a mistyped key.
	if env.Training && f.decode == asNumbers && !f.hasColumnOptions && p.kinds == [len(p.kinds)]bool{table.Null: true} {
		warn(warning.AbsentFeature, fmt.Sprintf("none of the first records of %s has a value for the feature %q; check its key", file, f.columns[0]))
	}
}

// holdsClasses reports whether a field's pixels are class numbers, as the indices of a palette are.
func holdsClasses(field string) bool { return field == "mask" || field == "label" }

func (p *fieldProbe) typeOf(ctx context.Context, cell table.Cell, file string) (t tensor.Type, err error) {
	switch p.field.decode {
	case asRaw:
		dtype := cmp.Or(p.field.output.Type.DType, tensor.Uint8)
		if !p.field.output.Type.Shape.Known() { // Any length would fit.
			err = p.field.refuseSerialized(cell.Data)
		}
		return tensor.Type{DType: dtype, Shape: tensor.Shape{len(cell.Data) / dtype.Size()}}, err
	case asTensor:
		serialized, err := tfrecord.ParseTensor(cell.Data, tensor.Shape{})
		return serialized.Type, err
	case asNpy:
		h, err := npy.ReadHeader(bytes.NewReader(cell.Data))
		if err == nil && h.Bytes() > len(cell.Data)-h.Size {
			err = fmt.Errorf("the array is cut off: it is too short for %v", h.Type)
		}
		return h.Type, err
	}
	err = p.field.withImage(ctx, cell, file, func(f raster.File) error {
		if t, err = p.memory.decoder.Type(f, picture.Only); err == nil {
			p.field.decode, p.hasPalette = asImage, p.hasPalette || p.memory.decoder.Header().HasColorPalette()
		}
		return err
	})
	return t, err
}

// chooseType sets the field's type from what has been observed.
func (p *fieldProbe) chooseType() error {
	inferred := p.field.output.Type.Shape == nil
	switch {
	case p.field.decode == asNumbers:
		p.chooseNumberType()
	case p.field.decode == asTokens:
	case len(p.seen) == 0:
		return fmt.Errorf("column %q is empty in all of the first rows, so its type cannot be told", p.field.columns[0])
	case p.field.decode == asImage:
		return p.chooseImageType()
	case p.field.decode == asTensor:
		p.chooseTensorType()
	default:
		if p.field.output.Type.DType = p.seen[0].DType; p.field.output.Type.Shape == nil {
			p.field.output.Type.Shape = p.seen[0].Shape
		}
	}
	if p.padded && inferred {
		p.field.letLengthVary()
	}
	return source.CheckSampleSize(p.field.output.Type)
}

// letLengthVary makes axis 0 unknown, if that runs along one column's list or array.
func (f *tableField) letLengthVary() {
	switch shape := &f.output.Type.Shape; {
	case len(f.columns) > 1 || f.oneHot:
	case len(*shape) > 0:
		*shape, f.lengths = shape.With(0, tensor.Unknown), nil
	case f.decode == asNumbers: // The first lists may have only one item each.
		*shape, f.lengths = tensor.Shape{tensor.Unknown}, nil
	}
}

// chooseTensorType takes what the spec does not give from the tensors. An axis varies if it does among them.
func (p *fieldProbe) chooseTensorType() {
	t := &p.field.output.Type
	if t.DType = cmp.Or(t.DType, p.seen[0].DType); t.Shape != nil {
		return
	}
	t.Shape = p.seen[0].Shape
	for _, seen := range p.seen {
		for axis := range min(len(t.Shape), len(seen.Shape)) {
			if seen.Shape[axis] != t.Shape[axis] {
				t.Shape[axis] = tensor.Unknown
			}
		}
	}
}

func (p *fieldProbe) chooseNumberType() {
	whole := p.kinds[table.Int] && !p.kinds[table.Float] && p.field.statistic == "" &&
		!slices.ContainsFunc(p.field.fills, func(fill table.Cell) bool { return fill.Float != math.Trunc(fill.Float) })
	if whole {
		p.field.output.Type.DType = cmp.Or(p.field.output.Type.DType, tensor.Int64)
	}
	p.field.output.Type.DType = cmp.Or(p.field.output.Type.DType, tensor.Float32)
	switch shape := p.field.output.Type.Shape; {
	case p.field.oneHot:
		p.field.output.Type.Shape = tensor.Shape{len(p.field.columns) * len(p.field.classes.names)}
		return
	case !shape.Known():
		p.field.lengths = nil
		return
	case shape != nil:
		p.field.lengths = []int{shape.Size()}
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
