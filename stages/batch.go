package stages

import (
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

// maxBatchBytes bounds one field of a batch.
const maxBatchBytes = 64 << 30

type batch struct {
	Size          int  `spec:"size,required" min:"1" max:"16777216" doc:"Samples in a batch."`
	DropRemainder bool `spec:"drop_remainder" default:"false" doc:"Whether to drop a last batch that is short."`

	Pad     schema.Map[float64] `spec:"pad" doc:"Fields whose axis 0 is padded at its end, each with its value. The batch gains the field present, which is false at the padding."`
	Lengths schema.List[int]    `spec:"lengths" min:"1" max:"1073741824" doc:"The lengths that pad may pad to. A batch gets the least that holds its longest sample."`
	Bucket  bool                `spec:"bucket" default:"false" doc:"Whether only samples of one padded length share a batch."`
}

func (b *batch) compile(c *compiler, at schema.Place) {
	if c.dataset.batchSize > 0 {
		c.faults.Errorf(at, "the samples are in batches already; keep one batch stage, and use train.accumulate for larger steps")
		return
	}
	c.dropUnreadable()
	c.dataset.batchSize = b.Size
	if padding := b.checkPadding(c, at); padding != nil {
		b.addPadded(c, padding)
	} else {
		c.dataset.plan.Batch(b.Size, b.DropRemainder)
	}
	c.checkStackable(at)
	if b.DropRemainder && c.env.Name != "train" {
		b.warnOfRemainder(c, at.At("drop_remainder"))
	}
	if b.DropRemainder || c.dataset.length == Endless {
		c.dataset.batchSizes = []int{b.Size}
	}
	if c.dataset.length < 0 {
		return
	}
	full, rest := c.dataset.length/b.Size, c.dataset.length%b.Size
	if c.dataset.length = full; b.DropRemainder {
		return
	}
	if full > 0 {
		c.dataset.batchSizes = []int{b.Size}
	}
	if rest > 0 {
		c.dataset.length, c.dataset.batchSizes = full+1, append(c.dataset.batchSizes, rest)
	}
}

// warnOfRemainder points out samples that a score or the predictions would not cover.
func (b *batch) warnOfRemainder(c *compiler, at schema.Place) {
	const fix = "remove it, since a last batch may be short"
	switch length := c.dataset.length; {
	case b.Bucket && len(c.dataset.plan.Lengths()) > 1 && b.Size > 1:
		c.faults.NamedWarnf(warning.DroppedRemainder, at, "drop_remainder leaves out up to %d samples of each length of data.%s; %s", b.Size-1, c.env.Name, fix)
	case length == Unknown && b.Size > 1:
		c.faults.NamedWarnf(warning.DroppedRemainder, at, "drop_remainder leaves out up to %d samples of data.%s; %s", b.Size-1, c.env.Name, fix)
	case length > b.Size && length%b.Size > 0:
		c.faults.NamedWarnf(warning.DroppedRemainder, at, "drop_remainder leaves out the last %d of the %d samples of data.%s; %s", length%b.Size, length, c.env.Name, fix)
	}
}

// checkStackable reports the fields whose samples do not fit into one tensor.
func (c *compiler) checkStackable(at schema.Place) {
	lengths := c.dataset.plan.Lengths()
	if lengths == nil {
		c.checkFieldsStack(at, c.ops.Fields)
	}
	for _, length := range lengths {
		if c.ops.Failed() {
			return
		}
		if fields, err := c.dataset.plan.Ops().PaddedTo(length); err != nil {
			c.faults.Errorf(at, "in a batch that is padded to %d, %v", length, err)
			c.ops.Forget()
		} else {
			c.checkFieldsStack(at, fields)
		}
	}
}

func (c *compiler) checkFieldsStack(at schema.Place, fields []sample.Field) {
	for _, f := range fields {
		stacked := tensor.Type{DType: f.Type.DType, Shape: slices.Concat([]int{c.dataset.batchSize}, f.Type.Shape)}
		switch {
		case !f.Type.Shape.Known() && f.Type.Shape[1:].Known() && c.dataset.plan.Lengths() == nil:
			c.faults.Errorf(at, "field %q has the shape %v, which differs between samples, so they cannot be batched; "+
				"pad it, as in batch: {size: %d, pad: {%[1]s: 0}, lengths: [64, 128]}", f.Name, f.Type.Shape, c.dataset.batchSize)
		case !f.Type.Shape.Known() && f.Type.Shape[1:].Known():
			c.faults.Errorf(at, "field %q has the shape %v, which differs between samples, so they cannot be batched; add it to pad", f.Name, f.Type.Shape)
		case !f.Type.Shape.Known():
			c.faults.Errorf(at, "field %q has the shape %v, which differs between samples, so they cannot be batched; "+
				"give it one size first, with resize, crop_or_pad or a random crop", f.Name, f.Type.Shape)
		case stacked.Check() != nil || stacked.Bytes() > maxBatchBytes:
			c.faults.Errorf(at, "a batch of field %q would be %v, over the limit of %v; use a smaller one", f.Name, stacked, schema.Bytes(maxBatchBytes))
		default:
			continue
		}
		c.ops.Forget(f.Name)
	}
}
