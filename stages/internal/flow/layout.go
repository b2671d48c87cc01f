package flow

import (
	"fmt"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/op"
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

// Layout gives the fields, and the size of a slot that holds a batch of them.
func (p *Plan) Layout() (fields []Field, slotBytes int) {
	for i, f := range p.pending.chain.Out {
		fields = append(fields, Field{Name: f.Name, Type: f.Type, Offset: slotBytes})
		if p.deferred != nil {
			fields[i].Scalings = p.deferred[i].Scalings
		}
		slotBytes += tensor.Align(p.batchSize * f.Type.Bytes())
	}
	return fields, slotBytes
}

// Resized gives a plan whose Layout and Buffer are those for batches of another size.
func (p Plan) Resized(size int) Plan {
	if p.batchSize = size; p.Tuned {
		p.Buffer = AutoBuffer(p.pending.chain.Out, size)
	}
	return p
}
