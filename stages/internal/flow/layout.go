package flow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Field is one tensor of the elements that a dataset gives.
type Field struct {
	Name   string
	Type   tensor.Type // the type of one sample
	Offset int         // in a batch's slot: a multiple of tensor.Alignment, and the same for a short batch
	// Scalings turn the field's uint8 values into the float32 ones that its ops describe. Only the view that
	// DeferScaling gives has any.
	Scalings []op.Scaling
}

// Scale applies the field's Scalings in place, to the values of whole samples.
func (f Field) Scale(values []float32) {
	for _, s := range f.Scalings {
		scales, offsets := s.Factors()
		for i, v := range values {
			values[i] = float32(v*scales[i%s.Channels]) + offsets[i%s.Channels] // The conversion forbids a fused multiply-add.
		}
	}
}

// DeferScaling gives a plan that leaves the last scalings of uint8 fields to its consumer.
func (p Plan) DeferScaling() Plan {
	p.pending.chain, p.deferred = p.pending.chain.DeferScaling(p.Name)
	return p
}

// DescribeDeferred gives a line for each field that the consumer scales.
func (p *Plan) DescribeDeferred() (lines []string) {
	for i, d := range p.deferred {
		if len(d.Kinds) > 0 {
			lines = append(lines, fmt.Sprintf("%s is uploaded as uint8, and the device does its %s", p.pending.chain.Out[i].Name, strings.Join(d.Kinds, " and ")))
		}
	}
	return lines
}

// Layout gives the fields, and the size of a slot that holds a batch of them. An axis that follows the padded length
// is unknown.
func (p *Plan) Layout() (fields []Field, slotBytes int) {
	largest := p.largest()
	for i, f := range p.pending.chain.Out {
		fields = append(fields, Field{Name: f.Name, Type: f.Type, Offset: slotBytes})
		if p.deferred != nil {
			fields[i].Scalings = p.deferred[i].Scalings
		}
		slotBytes += tensor.Align(p.batchSize * largest[i].Type.Bytes())
	}
	return fields, slotBytes
}

// LayoutAt gives the fields of the batches that are padded to one of the Lengths, or with 0 of those that are not padded.
func (p *Plan) LayoutAt(length int) []Field {
	fields, _ := p.Layout()
	if length > 0 {
		padded, _ := p.ops.PaddedTo(length) // Compiling has refused a length that does not suit the ops.
		for i, f := range padded {
			fields[i].Type.Shape = f.Type.Shape
		}
	}
	return fields
}

// largest gives each field the shape in which it takes most room.
func (p *Plan) largest() []sample.Field {
	fields := slices.Clone(p.pending.chain.Out)
	for _, length := range p.lengths {
		padded, _ := p.ops.PaddedTo(length)
		for i, f := range padded {
			if shape := &fields[i].Type.Shape; !shape.Known() || f.Type.Shape.Size() > shape.Size() {
				*shape = f.Type.Shape
			}
		}
	}
	return fields
}

// Resized gives a plan whose Layout and Buffer are those for batches of another size.
func (p Plan) Resized(size int) Plan {
	if p.batchSize = size; p.Tuned {
		p.Buffer = AutoBuffer(p.largest(), size)
	}
	return p
}

// batchLayout is how the batches of one padded length lie in a slot.
type batchLayout struct {
	length int
	fields []Field
	full   []tensor.Type // of the fields of a full batch
}

// batchLayouts has one for each padded length, or else just one.
func (p *Plan) batchLayouts() (layouts []batchLayout) {
	lengths := p.lengths
	if lengths == nil {
		lengths = []int{0}
	}
	for _, length := range lengths {
		l := batchLayout{length: length, fields: p.LayoutAt(length)}
		for _, f := range l.fields {
			l.full = append(l.full, stacked(p.batchSize, f.Type))
		}
		layouts = append(layouts, l)
	}
	return layouts
}

func stacked(size int, t tensor.Type) tensor.Type {
	return tensor.Type{DType: t.DType, Shape: slices.Concat(tensor.Shape{size}, t.Shape)}
}

// misfit gives the first of a sample's fields whose type is not the layout's, or -1.
func (l *batchLayout) misfit(values []sample.Buffer) int {
	for i, f := range l.fields {
		if !values[i].Equal(f.Type) {
			return i
		}
	}
	return -1
}

// row gives the memory of a field of sample i, in a slot.
func (f Field) row(slot []byte, i int) []byte {
	size := f.Type.Bytes()
	return slot[f.Offset+i*size:][:size]
}
