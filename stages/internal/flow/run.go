package flow

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/timeline"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/stages/internal/source"
)

// Options say how to run a dataset.
type Options struct {
	Receiver Receiver // nil for plain host memory
	Start    Position
	Passes   int // the number of passes to run, counting the one that Start lies in; 0 for no end
	Limit    int // the most elements to take from each pass; 0 for all
	Logger   hclog.Logger
	// FilesInOrder reads a stream's files one after the other, even if a shuffle follows. A Start that was saved by a
	// release that did not yet interleave them refers to that order.
	FilesInOrder bool
	// Keep, if set, says which elements of a pass this process has to build. Next returns the others with
	// only their Size and Indices. It is called from a goroutine of the iterator.
	Keep func(element int) bool
	// Observe, if set, is shown each element before Next returns it, and nil at the end of each pass.
	Observe func(*Batch)
	// Trace, if set, is told of each stretch of work as it ends, by many goroutines at once.
	Trace func(Span)
	// OnSkip, if set, is told of each sample that on_error: skip passes over, before any later sample is given. For a sample
	// that would have been cut into pieces, it is told the index of the first.
	OnSkip func(index int)
}

// Position is a place between two elements.
type Position struct {
	Pass    int `json:"pass"`
	Element int `json:"element"`
}

// Span is a stretch of work. Those on one track never overlap.
type Span struct {
	Track, Name string
	Start, End  time.Time
}

// run is what the stages of one plan share. Each part of a combined source has one of its own.
type run struct {
	*runState
	plan      *Plan
	parts     []*run
	onSkip    func(index int) // takes an index of the source
	measuring bool            // whether this run measures values, so that each repeat runs only once
	skipped   map[int]bool    // guarded by mu
}

// runState is what all the runs of one iterator share.
type runState struct {
	ctx          context.Context
	logger       hclog.Logger
	trace        func(Span)
	timeline     *timeline.Recorder // nil unless the run is profiled
	filesInOrder bool
	choosing     bool // whether only the plans' choices run
	goroutines   sync.WaitGroup
	pools        []*workerPool
	prefetcher   *storage.Prefetcher // nil until a stage reads remote files

	scanning, scans atomic.Int64 // the nanoseconds spent scanning stream sources, and the records scanned

	mu     sync.Mutex
	skips  int
	warned sync.Map // of each warning's name and field
}

func newRun(ctx context.Context, plan *Plan, o Options, measuring bool) *run {
	s := &runState{ctx: ctx, logger: o.Logger, trace: o.Trace, filesInOrder: o.FilesInOrder}
	if s.logger == nil {
		s.logger = hclog.NewNullLogger()
	}
	if !measuring {
		s.timeline = timeline.FromContext(ctx)
	}
	if s.trace == nil {
		s.trace = func(Span) {}
	}
	if o.OnSkip == nil {
		o.OnSkip = func(int) {}
	}
	return s.newRun(plan, o.OnSkip, measuring)
}

func (s *runState) newRun(plan *Plan, onSkip func(index int), measuring bool) *run {
	r := &run{runState: s, plan: plan, measuring: measuring, skipped: map[int]bool{}}
	r.onSkip = func(index int) { onSkip(index * plan.Stride()) }
	if c := plan.combined; c != nil {
		for i := range c.parts {
			part, first := &c.parts[i], c.first(i)
			report := func(index int) { r.onSkip(first + index) }
			if c.zipped { // A part that drops samples by itself has no pair for them.
				report = func(int) {}
			}
			// The parts of a zip would fall out of step if their repeats ran only once.
			r.parts = append(r.parts, s.newRun(part, report, part.Once || measuring && !c.zipped))
		}
	}
	return r
}

// build joins the plan's stages.
func (r *run) build(limit int) stream {
	s, stages := r.source(), r.plan.stages
	if r.choosing {
		stages = r.plan.choices
	}
	for _, stage := range stages {
		s = stage.build(r, s)
	}
	if limit > 0 {
		s = &take{stream: s, count: limit}
	}
	return s
}

func (r *run) source() stream {
	scanned, isStream := r.plan.Source.(source.Stream)
	switch {
	case r.plan.combined != nil:
		parts := make([]stream, len(r.parts))
		for i, part := range r.parts {
			parts[i] = part.build(0)
		}
		return r.plan.combined.join(r, parts)
	case !isStream:
		return &indexStream{run: r, size: r.plan.Source.Info().Len}
	case r.filesInOrder || r.choosing && r.plan.mixing != nil && r.plan.mixing.source.Renumbers():
		return &recordStream{run: r, source: scanned}
	}
	return &recordStream{run: r, source: scanned, mixing: r.plan.mixing}
}

func (r *run) scanned(start time.Time, records int) {
	end := time.Now()
	r.scanning.Add(int64(end.Sub(start)))
	r.scans.Add(int64(records))
	r.span(r.plan.Kind, "scan", start, end)
}

func (r *run) span(track, name string, start, end time.Time) {
	r.trace(Span{Track: track, Name: name, Start: start, End: end})
	r.timeline.Span(track, name, start, end, nil)
}

// warnOnce logs a warning from a source or an op, unless it has logged one of that name about that field.
func (r *run) warnOnce(name, field, message string) {
	if _, done := r.warned.LoadOrStore([2]string{name, field}, true); !done {
		r.logger.Warn(message, "dataset", r.plan.Name, warning.Key, name)
	}
}

// skip counts and reports an unreadable sample, the first time that it is met.
func (r *run) skip(index int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.skipped[index] {
		r.skipped[index] = true
		r.skips++
		r.onSkip(index)
		r.logger.Warn("skipped a sample that cannot be read; repair or remove it", "dataset", r.plan.Name, "skipped", r.skips, "error", err, warning.Key, warning.SkippedSample)
	}
}
