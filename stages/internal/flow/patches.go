package flow

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Patches describes random crops of a sample.
type Patches struct {
	Size       tensor.Shape // along each axis of space. Those come first in a field, and any others are its channels.
	Count      int
	Fields     []int   // that are cut; each patch has the whole of the others
	Foreground float64 // the chance that a patch is centred on a place at which Mask is not 0
	Mask       int     // one of the Fields, if Foreground is above 0
	Key        random.Key
}

// Patches cuts each sample into patches, which have the given fields.
func (p *Plan) Patches(patches *Patches, fields []sample.Field) {
	description := fmt.Sprintf("patches: %d of %v from each sample", patches.Count, patches.Size)
	if patches.Foreground > 0 {
		description += fmt.Sprintf(", a share of %.3g on the foreground", patches.Foreground)
	}
	p.cut(description, patches.Count, fields, pieces{stage: "patches", patches: patches})
}

// needs reports whether a field is needed to place the patches, given the fields that are wanted.
func (p *Patches) needs(field int, of []sample.Buffer) bool {
	return (field == p.Fields[0] || field == p.Mask && p.Foreground > 0) &&
		slices.ContainsFunc(p.Fields, func(i int) bool { return !of[i].Unwanted })
}

// patchCutter is one worker's state for cutting patches.
type patchCutter struct {
	*Patches
	fields []sample.Field
	types  []tensor.Type // of each cut field's patches, stacked
	corner []int         // of the current patch, which may lie outside the sample
	ends   []int         // the running count of the foreground's places, by row; empty until it is needed
	values sample.Scratch
}

func newPatchCutter(p *Patches, fields []sample.Field) *patchCutter {
	return &patchCutter{Patches: p, fields: fields, types: make([]tensor.Type, len(fields)), corner: make([]int, len(p.Size))}
}

// cut fills dst from the fields in src that a plan has made of an element.
func (c *patchCutter) cut(dst, src []sample.Buffer, made mapPlan, of element) error {
	axes, first := len(c.Size), c.Fields[0]
	for i := range src {
		switch {
		case !made.makes(i):
		case !slices.Contains(c.Fields, i):
			copy(dst[i].Make(src[i].Type).Data, src[i].Data)
		case !src[i].Shape[:axes].Equal(src[first].Shape[:axes]):
			return fmt.Errorf("field %q has the size %v, but field %q has %v; resize one of them first",
				c.fields[i].Name, src[i].Shape[:axes], c.fields[first].Name, src[first].Shape[:axes])
		default:
			dst[i].Make(c.typeOf(i, src[i].Type))
		}
	}
	if !made.makes(first) {
		return nil
	}
	c.ends = c.ends[:0]
	for patch := range c.Count {
		key := c.Key.With(of.pass).With(of.index).With(patch)
		if key.Float64(0) >= c.Foreground || !c.centre(src[c.Mask].Tensor, key.Float64(1)) {
			c.place(src[first].Shape, key.With(0))
		}
		for _, i := range c.Fields {
			if made.makes(i) {
				copyBox(dst[i].Row(patch).Data, src[i].Data, c.Size, src[i].Shape, c.corner)
			}
		}
	}
	return nil
}

func (c *patchCutter) typeOf(field int, t tensor.Type) tensor.Type {
	channels := t.Shape[len(c.Size):]
	if kept := c.types[field].Shape; kept == nil || !kept[1+len(c.Size):].Equal(channels) {
		c.types[field] = tensor.Type{DType: t.DType, Shape: slices.Concat(tensor.Shape{c.Count}, c.Size, channels)}
	}
	return c.types[field]
}

// place puts the patch anywhere inside a sample. Along an axis that is too short, it centres the sample, as crop_or_pad does.
func (c *patchCutter) place(shape tensor.Shape, key random.Key) {
	for axis, size := range c.Size {
		if room := shape[axis] - size; room < 0 {
			c.corner[axis] = room / 2
		} else {
			c.corner[axis] = int(key.Float64(axis) * float64(room+1))
		}
	}
}

// centre puts the patch's middle on the place of the foreground that a number in [0, 1) picks. It reports whether there is any.
func (c *patchCutter) centre(mask tensor.Tensor, draw float64) bool {
	space := mask.Shape[:len(c.Size)]
	if len(c.ends) == 0 {
		total := 0
		for row := range space[:len(space)-1].Size() {
			count, _ := c.scanRow(mask, row, -1)
			total += count
			c.ends = append(c.ends, total)
		}
	}
	if len(c.ends) == 0 || c.ends[len(c.ends)-1] == 0 {
		return false
	}
	nth := int(draw * float64(c.ends[len(c.ends)-1]))
	row, _ := slices.BinarySearch(c.ends, nth+1)
	if row > 0 {
		nth -= c.ends[row-1]
	}
	_, column := c.scanRow(mask, row, nth)
	place := row*space.Last() + column
	for axis, length := range slices.Backward(space) {
		c.corner[axis], place = place%length-c.Size[axis]/2, place/length
	}
	return true
}

// scanRow counts the places of a row at which any channel is not 0. It stops at the nth of them, and gives its column.
func (c *patchCutter) scanRow(mask tensor.Tensor, row, nth int) (count, column int) {
	width, channels := mask.Shape[len(c.Size)-1], mask.Shape[len(c.Size):].Size()
	values, bytes := c.values.Floats(width*channels), width*channels*mask.DType.Size()
	sample.Convert(tensor.Bytes(values), tensor.Float32, mask.Data[row*bytes:][:bytes], mask.DType)
	for i := 0; i < len(values); i++ {
		if values[i] == 0 {
			continue
		}
		if column = i / channels; count == nth {
			break
		}
		count, i = count+1, (column+1)*channels-1
	}
	return count, column
}

// copyBox fills dst with the box of some size at a corner of src, and with zeros where that lies outside.
func copyBox(dst, src []byte, size, shape tensor.Shape, corner []int) {
	first, end := max(-corner[0], 0), min(shape[0]-corner[0], size[0])
	if first >= end {
		clear(dst)
		return
	}
	to, from := len(dst)/size[0], len(src)/shape[0] // the bytes of one position along the first axis
	clear(dst[:first*to])
	clear(dst[end*to:])
	if len(size) == 1 {
		copy(dst[first*to:end*to], src[(corner[0]+first)*from:])
		return
	}
	for i := first; i < end; i++ {
		copyBox(dst[i*to:][:to], src[(corner[0]+i)*from:][:from], size[1:], shape[1:], corner[1:])
	}
}
