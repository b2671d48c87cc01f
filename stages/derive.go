package stages

import (
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

// takesSamples starts a stage that makes new samples of the single samples so far. It reports whether that can go on.
func (c *compiler) takesSamples(at schema.Place, kind string) bool {
	if c.dataset.batchSize > 0 {
		c.faults.Errorf(at, "%s takes single samples; move it before batch", kind)
		c.ops.Forget()
	}
	if c.ops.Failed() {
		c.ops.Forget()
		c.forgetLength()
		return false
	}
	c.dropUnreadable()
	return true
}

// reshapeFields gives the fields the shapes that they have in the new samples. Their values stay what they were.
func (c *compiler) reshapeFields(at schema.Place, kind string, fields []sample.Field) (ok bool) {
	ranges := map[string]sample.Range{}
	for i, f := range fields {
		if f.Type.Shape.Known() && (f.Type.Check() != nil || f.Type.Bytes() > sample.MaxBytes) {
			c.faults.Errorf(at, "%s would make field %q %v, over the limit of %v for one field of a sample", kind, f.Name, f.Type, schema.Bytes(sample.MaxBytes))
			c.ops.Forget()
			return false
		}
		if ranges[f.Name] = c.ops.Range(c.ops.Fields[i]); !c.dataset.plan.Ops().KeepsIDs(i) {
			c.dataset.lostTokens = append(c.dataset.lostTokens, f.Name)
		}
	}
	c.ops.Fields, c.ops.Ranges = fields, ranges
	return true
}

// multiplyLength notes that each sample has become so many, or an Unknown number.
func (c *compiler) multiplyLength(pieces int) {
	d := c.dataset
	if c.sharesMemory = c.sharesMemory || pieces != 1; pieces == Unknown || pieces > 0 && d.length > maxLength/pieces {
		c.forgetLength()
	} else if d.length > 0 {
		d.length *= pieces
	}
}
