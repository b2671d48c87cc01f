package stages

import (
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/flow"
	"github.com/pipe/pipe/stages/internal/sample"
)

type patches struct {
	Size       schema.List[int]    `spec:"size,required" min:"1" max:"1000000" doc:"The height and width of a patch, with its depth first for a volume, or one number for all."`
	Count      int                 `spec:"count" default:"1" min:"1" max:"1000000" doc:"Patches from each sample."`
	Foreground float64             `spec:"foreground" default:"0" min:"0" max:"1" doc:"The share of patches that are centred on a pixel whose mask is not 0."`
	Field      schema.List[string] `spec:"field" doc:"The fields to cut. The default is image or x, and mask. Each patch has the whole of the others."`
}

func (p *patches) compile(c *compiler, at schema.Place) {
	if !c.takesSamples(at, "patches") {
		return
	}
	cut := &flow.Patches{Count: p.Count, Foreground: p.Foreground, Mask: sample.Index(c.ops.Fields, "mask"), Key: c.stageKey("patches")}
	if !p.findFields(c, at, cut) || !p.findSize(c, at, cut) {
		c.ops.Forget()
		c.forgetLength()
		return
	}
	fields, stacked := slices.Clone(c.ops.Fields), 0
	for _, i := range cut.Fields {
		fields[i].Type.Shape = slices.Concat(cut.Size, fields[i].Type.Shape[len(cut.Size):])
	}
	if !c.reshapeFields(at, "patches", fields) {
		return
	}
	for _, i := range cut.Fields {
		stacked += fields[i].Type.Bytes() * p.Count
		c.ops.Ranges[fields[i].Name] = c.ops.Ranges[fields[i].Name].Including(0, 0)
	}
	if stacked > maxBatchBytes {
		c.faults.Errorf(at.At("count"), "the patches of one sample would take over %v; cut fewer", schema.Bytes(maxBatchBytes))
	}
	c.dataset.plan.Patches(cut, fields)
	c.multiplyLength(p.Count)
	c.ops.RandomOps++
	c.randomStages = append(c.randomStages, stageRef{at, "patches"})
}

func (p *patches) findFields(c *compiler, at schema.Place, cut *flow.Patches) (ok bool) {
	names, wanted := sample.Names(c.ops.Fields), p.Field
	if len(wanted) == 0 {
		if wanted = c.defaultField(at, "patches"); wanted == nil {
			return false
		}
		if cut.Mask >= 0 {
			wanted = append(wanted, "mask")
		}
	}
	for i, name := range wanted {
		switch field := slices.Index(names, name); {
		case field < 0:
			c.faults.Errorf(at.At("field").Item(i), "there is no field %q%s", name, schema.Suggest(name, names))
			return false
		case !slices.Contains(cut.Fields, field):
			cut.Fields = append(cut.Fields, field)
		}
	}
	switch masked := slices.Contains(cut.Fields, cut.Mask); {
	case p.Foreground > 0 && !masked:
		c.faults.Errorf(at.At("foreground"), "foreground needs a field named mask among those that are cut; give the labels that name, or remove it")
		return false
	case cut.Mask >= 0 && !masked:
		c.faults.NamedWarnf(warning.UnpairedMask, at, "patches cuts %q but not \"mask\", so they will no longer line up; write field: [%[1]s, mask]", wanted[0])
	}
	return true
}

// findSize takes a field of four axes for a volume, and one of two or three for an image.
func (p *patches) findSize(c *compiler, at schema.Place, cut *flow.Patches) (ok bool) {
	first := c.ops.Fields[cut.Fields[0]]
	axes := max(len(first.Type.Shape)-1, 2)
	switch cut.Size = tensor.Shape(p.Size); {
	case axes > 3 || len(first.Type.Shape) < 2:
		c.faults.Errorf(at, "patches needs [height, width, channels] or [depth, height, width, channels], but field %q is %v; add a reshape", first.Name, first.Type.Shape)
		return false
	case len(p.Size) == 1:
		cut.Size = slices.Repeat(cut.Size, axes)
	case len(p.Size) != axes:
		c.faults.Errorf(at.At("size"), "field %q is %v, so size needs %d numbers or one", first.Name, first.Type.Shape, axes)
		return false
	}
	for _, i := range cut.Fields {
		f, space := c.ops.Fields[i], first.Type.Shape[:axes]
		switch shape := f.Type.Shape; {
		case len(shape) < axes || len(shape) > axes+1 || !shape[axes:].Known():
			c.faults.Errorf(at, "field %q is %v, which does not go with the %v of %q; add a reshape", f.Name, shape, first.Type.Shape, first.Name)
		case shape[:axes].Known() && space.Known() && !shape[:axes].Equal(space):
			c.faults.Errorf(at, "field %q has the size %v, but field %q has %v; resize one of them first", f.Name, shape[:axes], first.Name, space)
		default:
			continue
		}
		return false
	}
	return true
}
