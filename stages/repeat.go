package stages

import "github.com/pipe/pipe/schema"

// maxLength is more elements than any run reaches.
const maxLength = 1 << 53

type repeat struct {
	Count *int `spec:"count" min:"1" doc:"Number of rounds. The default is for ever, which needs train.steps_per_epoch."`
}

func (r *repeat) compile(c *compiler, at schema.Place) {
	c.shuffled = false
	if r.Count == nil {
		c.dataset.plan.Repeat(0)
		c.dataset.length = Endless
		return
	}
	if *r.Count > maxLength/max(c.dataset.length, 1) {
		c.faults.Errorf(at.At("count"), "%d rounds are more than can be counted; leave out count to repeat for ever", *r.Count)
		return
	}
	c.dataset.plan.Repeat(*r.Count)
	if c.dataset.length > 0 {
		c.dataset.length *= *r.Count
	}
}
