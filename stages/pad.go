package stages

import (
	"slices"

	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Present is the name of the field that a padded batch gains. It is true at the places that are not padding.
const Present = sample.Present

// Lengths lists the lengths that batches may be padded to, rising. It is nil if they are not padded.
func (d *Dataset) Lengths() []int { return slices.Clone(d.plan.Lengths()) }

// FieldsAt gives the Fields of the batches that have a Batch.Length, with no axis unknown. Their offsets are the same
// for every length.
func (d *Dataset) FieldsAt(length int) []Field { return d.plan.LayoutAt(length) }

// paddedFields names the fields that the spec's batch stage pads.
func (s *Spec) paddedFields() (names []string) {
	for _, stage := range s.Stages {
		if b, ok := stage.Value.(interface{ padded() schema.Map[float64] }); ok {
			for _, entry := range b.padded() {
				names = append(names, entry.Name)
			}
		}
	}
	return names
}

func (b *batch) padded() schema.Map[float64] { return b.Pad }

// checkPadding gives nil if nothing is padded, or after a fault.
func (b *batch) checkPadding(c *compiler, at schema.Place) *op.BatchPadding {
	if len(b.Pad) == 0 {
		for _, key := range []string{"lengths", "bucket"} {
			if at.Has(key) && (key == "lengths" || b.Bucket) {
				c.faults.Errorf(at.At(key), "%s needs pad, which names the fields to pad and their values, as in pad: {x: 0}", key)
				c.ops.Forget()
				break
			}
		}
		return nil
	}
	switch {
	case c.ops.Failed():
	case len(b.Lengths) == 0:
		c.faults.Errorf(at.At("pad"), "pad needs lengths, since the model is compiled and its memory planned for each; "+
			"list a few that end with the longest sample's, as in lengths: [32, 64, 128]")
	case sample.Index(c.ops.Fields, Present) >= 0:
		c.faults.Errorf(at.At("pad"), "pad adds the field %s, but there is one already; give that another name", Present)
	default:
		if padding := b.padding(c, at); padding != nil {
			return padding
		}
	}
	c.ops.Fields = nil // Not even the names are known, since present is missing.
	return nil
}

func (b *batch) padding(c *compiler, at schema.Place) *op.BatchPadding {
	p := &op.BatchPadding{Lengths: slices.Compact(slices.Sorted(slices.Values(b.Lengths)))}
	names, longest := sample.Names(c.ops.Fields), slices.Max(b.Lengths)
	varies, fixed := false, 0
	for _, entry := range b.Pad {
		field := slices.Index(names, entry.Name)
		if field < 0 {
			c.faults.Errorf(entry.Place, "there is no field %q%s", entry.Name, schema.Suggest(entry.Name, names))
			continue
		}
		switch t := c.ops.Fields[field].Type; {
		case len(t.Shape) == 0:
			c.faults.Errorf(entry.Place, "field %q is a single number, so it has no axis to pad; remove it from pad, or in a tfrecord or command source give it shape: [-1]", entry.Name)
		case !t.Shape[1:].Known():
			c.faults.Errorf(entry.Place, "field %q has the shape %v, but pad evens out only axis 0; give the other axes one size first", entry.Name, t.Shape)
		case !sample.Holds(t.DType, entry.Value):
			c.faults.Errorf(entry.Place, "field %q is %v, which cannot hold %v; pad with another value, or cast the field first", entry.Name, t.DType, entry.Value)
		case t.Shape[0] > longest:
			c.faults.Errorf(at.At("lengths"), "field %q has a length of %d, but the greatest of lengths is %d; add a greater one", entry.Name, t.Shape[0], longest)
		default:
			place := len(p.Fields)
			if field == op.DefaultField(names) { // present describes the model's input.
				place = 0
			}
			p.Fields, p.Values = slices.Insert(p.Fields, place, field), slices.Insert(p.Values, place, entry.Value)
			varies, fixed = varies || !t.Shape.Known(), max(fixed, t.Shape[0])
		}
	}
	if len(p.Fields) < len(b.Pad) {
		return nil
	}
	// A length that no batch can have needs no program.
	if p.Lengths = slices.DeleteFunc(p.Lengths, func(length int) bool { return length < fixed }); !varies {
		p.Lengths = p.Lengths[:1]
	}
	return p
}

// addPadded adds the stages that make padded batches.
func (b *batch) addPadded(c *compiler, padding *op.BatchPadding) {
	chain := c.ops.CompilePadding(padding)
	if b.Bucket && len(padding.Lengths) > 1 {
		c.dataset.plan.Bucket(b.Size, b.DropRemainder, padding, chain, c.ops.RandomOps == 0)
		c.dataset.selectivity.shuffles = true
		c.forgetLength() // Each length may end with a short batch.
		return
	}
	c.dataset.plan.Batch(b.Size, b.DropRemainder)
	c.dataset.plan.Pad(padding, chain)
}
