package flow

import (
	"strings"
	"time"
)

// The counters of a timeline: the elements that are complete but not yet taken, and the most that are made ahead.
const (
	bufferDepth = "buffer depth"
	bufferSize  = "buffer size"
)

func (r *run) count(counter string, change int) { r.timeline.Count(counter, "batches", change) }

// performRecorded is perform while a timeline is being recorded. It times the loading and the ops of every sample.
//
// Fused ops take turns on small pieces of a sample, far too often to record each turn. So each part of the task gets one
// span, as long as all its turns, and the spans are laid end to end.
func (w *worker) performRecorded(t task) {
	b, run, start := w.builder, w.pool.run, time.Now()
	for i := t.from; i < t.to; i++ {
		if t.job.errs[i] = run.ctx.Err(); t.job.errs[i] != nil {
			return
		}
		t.job.errs[i] = b.timeParts(func() error { return t.job.do(b, i) })
	}
	end := time.Now()
	w.pool.metrics.countProfile(b.parts.ops, end.Sub(start)-b.parts.loading)
	w.account(t, start, end, b.parts.loading)

	track, at := w.track+": source and ops", start
	for _, part := range b.takeParts() {
		run.timeline.Span(track, part.Name, at, at.Add(part.Busy), nil)
		at = at.Add(part.Busy)
	}
	run.timeline.Span(track, "copy", at, end, nil)
}

// partTimes adds up the time that a builder has spent on loading, and on each op.
type partTimes struct {
	loading time.Duration
	ops     []time.Duration // nil until a sample has been timed
}

// timeParts adds the times of one sample, which build makes, to the builder's parts.
func (b *sampleBuilder) timeParts(build func() error) error {
	if b.parts.ops == nil {
		b.parts.ops = make([]time.Duration, b.mapPlan.ops())
	}
	b.timed, b.loading = true, 0
	b.startTiming(b.parts.ops)
	err := build()
	b.stopTiming()
	b.parts.loading += b.loading
	return err
}

// takeParts lists what has been timed since the last call, under the names that a timeline shows. Loading from a cache
// includes making the samples that it lacks, so those parts come first, and the cache gets the rest.
func (b *sampleBuilder) takeParts() (parts []Work) {
	times := b.parts
	if b.parts = (partTimes{}); times.ops == nil {
		return nil
	}
	origin, kinds := b.mapPlan.flattened()
	for b.inner != nil {
		b = b.inner
	}
	switch loader := b.loader.(type) {
	case materialized: // An earlier stage has loaded the samples.
	case *cacheLoader:
		if loader.builder != nil {
			parts = loader.builder.takeParts()
		}
		for _, part := range parts {
			times.loading -= part.Busy
		}
		parts = append(parts, Work{Name: "cache", Busy: times.loading})
	case derivingLoader:
		for _, n := range loader.upstreams() {
			if n.builder != nil {
				parts = append(parts, n.builder.takeParts()...)
			}
		}
		for _, part := range parts {
			times.loading -= part.Busy
		}
		kind, _, _ := strings.Cut(origin.String(), "(")
		parts = append(parts, Work{Name: kind, Busy: times.loading})
	default:
		parts = append(parts, Work{Name: "source " + origin.String(), Busy: times.loading})
	}
	for i, kind := range kinds {
		parts = append(parts, Work{Name: "op " + kind, Busy: times.ops[i]})
	}
	return parts
}
