package stages

import (
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

type balance struct {
	Field string `spec:"field" default:"label" doc:"The field that holds each sample's class."`
	Count *int   `spec:"count" min:"1" max:"1000000000000" doc:"Samples in a pass. The default is as many as reach it."`
}

func (b *balance) compile(c *compiler, at schema.Place) {
	if !c.takesSamples(at, "balance") {
		return
	}
	c.needEnd(at, "balance", "put balance before repeat")
	c.needMemory("balance", indexBytes, "take fewer samples first")
	field := sample.Index(c.ops.Fields, b.Field)
	if field < 0 {
		c.faults.Errorf(at.At("field"), "there is no field %q to balance by%s", b.Field, schema.Suggest(b.Field, sample.Names(c.ops.Fields)))
		return
	}
	if t := c.ops.Fields[field].Type; !t.Shape.Known() || t.Shape.Size() != 1 {
		c.faults.Errorf(at.At("field"), "balance needs one class number for each sample, but field %q is %v; make such a field first, with argmax or expr", b.Field, t)
		return
	}
	count := 0
	if b.Count != nil {
		count, c.dataset.length = *b.Count, *b.Count
	}
	c.dataset.plan.Balance(field, count, c.stageKey("balance"), c.ops.RandomOps == 0)
	c.shuffled, c.randomStages = true, append(c.randomStages, stageRef{at, "balance"})
}
