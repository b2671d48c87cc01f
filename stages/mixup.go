package stages

import (
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/sample"
)

type mixup struct {
	Alpha       float64             `spec:"alpha" default:"0.2" min:"0" max:"1000000" doc:"The mirror's share in a blend is drawn from Beta(alpha, alpha). With 0, there is only cutmix."`
	Cutmix      float64             `spec:"cutmix" default:"0" min:"0" max:"1000000" doc:"The same for the area of a box that is pasted from the mirror. With both above 0, each batch draws one of the two."`
	Probability float64             `spec:"probability" default:"1" min:"0" max:"1" doc:"The chance that a batch is mixed at all."`
	Classes     *int                `spec:"classes" min:"1" max:"16777216" doc:"Number of classes. The default is the source's. With 1, the label stays one number, as for a single logit."`
	Field       schema.List[string] `spec:"field" doc:"The field or fields to mix, beside label. The default is image or x."`
}

func (m *mixup) compile(c *compiler, at schema.Place) {
	switch {
	case c.dataset.batchSize == 0:
		c.faults.Errorf(at, "mixup blends the samples of a batch; move it after batch")
		c.ops.Forget()
		return
	case c.ops.Failed():
		c.ops.Forget()
		return
	}
	mix := &op.Mixup{Alpha: m.Alpha, Cutmix: m.Cutmix, Probability: m.Probability}
	if !m.findLabel(c, at, mix) || !m.findFields(c, at, mix) {
		c.ops.Forget()
		return
	}
	switch {
	case m.Alpha == 0 && m.Cutmix == 0:
		c.faults.NamedWarnf(warning.NoEffect, at, "mixup mixes nothing, as alpha and cutmix are both 0")
		mix.Probability = 0
	case c.dataset.batchSize == 1:
		c.faults.NamedWarnf(warning.NoEffect, at, "mixup mixes nothing, as a batch has only one sample")
	}
	c.dataset.plan.Mixup(c.ops.CompileMixup(mix))
	c.randomStages = append(c.randomStages, stageRef{at, "mixup"})
	c.checkStackable(at)
}

// findLabel also decides whether the label is a class number, or is blended as it stands.
func (m *mixup) findLabel(c *compiler, at schema.Place, mix *op.Mixup) (ok bool) {
	if mix.Label = sample.Index(c.ops.Fields, "label"); mix.Label < 0 {
		c.faults.Errorf(at, "mixup makes the field label soft, but there are only %s; give the target that name", strings.Join(sample.Names(c.ops.Fields), ", "))
		return false
	}
	label := c.ops.Fields[mix.Label]
	shape, known := label.Type.Shape, c.ops.Range(label)
	switch {
	case len(shape) > 1 || !shape.Known():
		c.faults.Errorf(at, "mixup takes a label that is one number or one row, but this one is %v; add a reshape or an expr", shape)
		return false
	case shape.Size() > 1 && m.Classes != nil && *m.Classes != shape.Size():
		c.faults.Errorf(at.At("classes"), "the label is a row of %d already, so there cannot be %d classes; remove this", shape.Size(), *m.Classes)
		return false
	case shape.Size() > 1:
	case m.Classes != nil:
		mix.Classes = *m.Classes
	case len(c.dataset.info.Classes) > 0:
		mix.Classes = len(c.dataset.info.Classes)
	case label.Type.DType.IsFloat(): // It is a probability or a quantity.
	case known.Basis == sample.Exact && known.Low >= 0 && known.High < 1<<24:
		mix.Classes = int(known.High) + 1
	default:
		c.faults.Errorf(at, "mixup needs to know how many classes there are before any sample is read; give that number, as in mixup: {classes: 10}")
		return false
	}
	return true
}

func (m *mixup) findFields(c *compiler, at schema.Place, mix *op.Mixup) (ok bool) {
	names, wanted := sample.Names(c.ops.Fields), m.Field
	if len(wanted) == 0 {
		if wanted = c.defaultField(at, "mixup"); wanted == nil {
			return false
		}
	}
	for i, name := range wanted {
		at, field := at.At("field").Item(i), slices.Index(names, name)
		if field < 0 {
			c.faults.Errorf(at, "there is no field %q%s", name, schema.Suggest(name, names))
			return false
		}
		mix.Fields = append(mix.Fields, field)
		switch t, first := c.ops.Fields[field].Type, c.ops.Fields[mix.Fields[0]].Type; {
		case field == mix.Label || name == Present || slices.Index(wanted, name) < i:
			c.faults.Errorf(at, "mixup mixes the field %q already; list only the model's inputs, each once", name)
		case m.Alpha > 0 && !t.DType.IsFloat() && (sample.HoldsClasses(name) || t.DType.Size() > 2 && len(t.Shape) < 2):
			c.faults.Errorf(at, "field %q is %v, so it seems to hold class numbers or tokens, whose blends mean nothing; "+
				"use cutmix with alpha: 0, or if it holds quantities, cast it to float32 first", name, t)
		case m.Cutmix > 0 && len(t.Shape) != 2 && len(t.Shape) != 3:
			c.faults.Errorf(at, "cutmix needs [height, width, channels] or [height, width], but field %q is %v; add a reshape", name, t.Shape)
		case m.Cutmix > 0 && !t.Shape[:2].Equal(first.Shape[:2]):
			c.faults.Errorf(at, "cutmix pastes one box into all its fields, but %q has the size %v and %q has %v; resize one of them first", name, t.Shape[:2], wanted[0], first.Shape[:2])
		default:
			continue
		}
		return false
	}
	if slices.Contains(names, "mask") && !slices.Contains(wanted, "mask") {
		c.faults.NamedWarnf(warning.UnpairedMask, at, "mixup mixes %q but not \"mask\", so they will no longer match; write field: [%[1]s, mask]", wanted[0])
	}
	return true
}
