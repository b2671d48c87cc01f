package flow

import (
	"errors"

	"github.com/pipe/pipe/stages/internal/sample"
)

// upstreamBuilder lets a loader build the samples that it makes its own from, on the same worker.
type upstreamBuilder struct {
	run     *run
	mapPlan mapPlan
	builder *sampleBuilder // nil until it is opened, so that a source is opened only by a worker that reads it
}

// open restricts the work to the fields that are wanted. It does nothing once it has succeeded.
func (u *upstreamBuilder) open(wanted func(field int) bool) (err error) {
	if u.builder != nil {
		return nil
	}
	plan, fields := u.mapPlan, []int{}
	for i := range plan.chain.Out {
		if wanted(i) {
			fields = append(fields, i)
		}
	}
	if len(fields) < len(plan.chain.Out) {
		plan = plan.only(fields...)
	}
	u.builder, err = plan.newBuilder(u.run)
	return err
}

// build writes a sample into out. It adds the time spent waiting for storage to that of the outer sample.
func (u *upstreamBuilder) build(e element, out []sample.Buffer, outer *sample.Sample) (err error) {
	b := u.builder
	if u.run.timeline.Active() {
		err = b.timeParts(func() error { return b.build(e, out) })
	} else {
		err = b.build(e, out)
	}
	outer.Waited += b.takeWaited()
	return err
}

// derivingLoader is a loader that makes its samples of others.
type derivingLoader interface{ upstreams() []*upstreamBuilder }

func closeUpstreams(l derivingLoader) (err error) {
	for _, u := range l.upstreams() {
		if u.builder != nil {
			err = errors.Join(err, u.builder.loader.close())
		}
	}
	return err
}
