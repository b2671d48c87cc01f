package stages

import (
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
)

type unbatch struct{}

func (u *unbatch) compile(c *compiler, at schema.Place) {
	if c.dataset.batchSize > 0 {
		u.undoBatch(c, at)
		return
	}
	if !c.takesSamples(at, "unbatch") {
		return
	}
	fields, rows, counted := slices.Clone(c.ops.Fields), Unknown, 0
	for i, f := range c.ops.Fields {
		switch shape := f.Type.Shape; {
		case len(shape) == 0:
			c.faults.Errorf(at, "unbatch splits every field along its first axis, but %q is a single number; leave it out of the source, or give it a row for each", f.Name)
		case shape[0] != tensor.Unknown && rows != Unknown && shape[0] != rows:
			c.faults.Errorf(at, "unbatch needs one number of rows, but field %q has %d and %q has %d; slice the longer", fields[counted].Name, rows, f.Name, shape[0])
		default:
			if fields[i].Type.Shape = shape[1:]; shape[0] != tensor.Unknown {
				rows, counted = shape[0], i
			}
			continue
		}
		c.ops.Forget()
		c.forgetLength()
		return
	}
	if c.reshapeFields(at, "unbatch", fields) {
		c.dataset.plan.Unbatch(rows, fields, counted, c.ops.RandomOps == 0)
		c.multiplyLength(rows)
	}
}

// undoBatch gives the samples of the batches back.
func (*unbatch) undoBatch(c *compiler, at schema.Place) {
	d := c.dataset
	if d.plan.Lengths() != nil || hasStage(c.spec.Stages[:len(c.spec.Stages)-len(c.laterStages)], "mixup") {
		c.faults.Errorf(at, "unbatch cannot undo a batch that has been padded or mixed; remove it, and give that batch the size that you want")
		c.ops.Forget()
	}
	if d.length > 0 && len(d.batchSizes) == 1 {
		d.length *= d.batchSizes[0]
	} else {
		c.forgetLength()
	}
	d.plan.Unstack()
	d.batchSize, d.batchSizes = 0, nil
}
