package flow

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Materialize computes the values of every sample at this point, instead of leaving that to a later stage.
func (p *Plan) Materialize() {
	if _, done := p.pending.origin.(materialized); done && len(p.pending.chain.Kinds) == 0 {
		return
	}
	p.addFilter(filterStage{name: "map", mapPlan: p.pending, materializes: true})
}

// DropUnreadable leaves out the samples that the source cannot read. With materialize, the values that it reads travel on
// with the elements. Without it, which keeps a later shuffle from holding them all, it reads each sample once more and
// remembers only whether that worked.
func (p *Plan) DropUnreadable(materialize bool, maxDropped int) {
	s := filterStage{name: "skip unreadable", mapPlan: p.pending, skipsUnreadable: true, materializes: materialize, maxDropped: maxDropped}
	if !materialize && p.indexed() {
		s.results = new(filterResults)
	}
	p.addFilter(s)
}

// Filter keeps the samples for which the last field that test gives is not zero. It computes only what the test reads.
// If the test has the same answer for a sample in every pass, it is asked only once.
// Unless maxDropped is 0, it is an error for that many samples in a row to fail.
func (p *Plan) Filter(test op.Chain, sameEachPass bool, maxDropped int) {
	s := filterStage{name: "filter", mapPlan: p.pending, judge: isTrue, maxDropped: maxDropped}
	s.mapPlan.chain = s.mapPlan.chain.Then(test)
	s.mapPlan = s.mapPlan.only(len(test.Out) - 1)
	if sameEachPass && p.indexed() {
		s.results = new(filterResults)
	}
	p.varies = p.varies || !sameEachPass
	p.addFilter(s)

	direct := p.direct(test).only(len(test.Out) - 1)
	p.choices = append(slices.Clip(p.choices), filterStage{name: s.name, mapPlan: direct, judge: isTrue, keepsFailures: true}.stage())
}

// verdict is what a filterStage has found out about a sample.
type verdict struct {
	kept   bool
	number int32 // for the stage that follows, such as the sample's class
}

func isTrue(b *sampleBuilder) (verdict, error) {
	return verdict{kept: b.value().Float32s()[0] != 0}, nil
}

// filterStage describes a stage in the middle of a plan that needs its samples' values, and may drop some samples.
type filterStage struct {
	name            string
	mapPlan         mapPlan
	materializes    bool                                         // whether the values travel on with the elements
	judge           func(b *sampleBuilder) (verdict, error)      // if set, looks at the plan's one output field
	skipsUnreadable bool                                         // whether an unreadable sample is dropped
	keepsFailures   bool                                         // whether a sample that fails is kept, for a later stage to report
	observe         func(b *sampleBuilder, e element, err error) // if set, is told of each sample, and none fails
	maxDropped      int
	results         *filterResults // nil unless a sample has the same result in every pass
}

func (p *Plan) addFilter(s filterStage) {
	if s.materializes {
		p.pending = mapPlan{origin: materialized{}, chain: s.mapPlan.nextChain()}
	}
	p.stages = append(slices.Clip(p.stages), s.stage())
}

func (s filterStage) stage() stage {
	return stage{fmt.Sprintf("%s: %v; %s", s.name, s.mapPlan, describeWorkers(s.mapPlan.workers)), func(r *run, in stream) stream {
		return s.open(r, in)
	}}
}

func (s filterStage) open(r *run, in stream) *filterStream {
	f := &filterStream{stream: in, run: r, stage: s, pool: r.newWorkerPool(s.name, s.mapPlan, 1), done: make(chan struct{}, 1)}
	if s.results == nil || s.skipsUnreadable {
		f.stream = f.pool.fetchingAhead(in, nil)
	}
	f.job.do, f.job.finish = f.evaluate, func() { f.done <- struct{}{} }
	return f
}

// filterStream runs a filterStage. It hands the samples of each read to a pool, and waits for all of them.
type filterStream struct {
	stream
	run      *run
	stage    filterStage
	pool     *workerPool
	job      job
	done     chan struct{}
	samples  []*element
	verdicts []verdict // on the samples of the latest read
	dropped  int       // consecutive samples so far
	payloads payloadPool
}

func (s *filterStream) read(dst []element) (kept int, _ error) {
	for kept == 0 {
		n, err := s.pool.metrics.read(s.stream, dst)
		if err == nil {
			err = s.evaluateAll(dst[:n])
		}
		if err != nil {
			return 0, err
		}
		for i, e := range dst[:n] {
			if e.isBatch() || s.verdicts[i].kept { // Only Materialize ever sees batches.
				dst[kept], kept, s.dropped = e, kept+1, 0
				continue
			}
			e.release()
			if s.dropped++; s.dropped == s.stage.maxDropped {
				return 0, fmt.Errorf("data.%s: %s has dropped %d samples in a row from a stream without end; check that any can pass",
					s.run.plan.Name, s.stage.name, s.dropped)
			}
		}
	}
	return kept, nil
}

func (s *filterStream) evaluateAll(elements []element) error {
	s.samples = s.samples[:0]
	for i := range elements {
		members := samples(elements, i)
		for j := range members {
			s.samples = append(s.samples, &members[j])
		}
	}
	s.verdicts = sample.Zeroed(s.verdicts, len(s.samples))
	if err := s.pool.submit(&s.job, len(s.samples)); err != nil {
		return err
	}
	select {
	case <-s.done:
		return s.job.firstError()
	case <-s.run.ctx.Done():
		return s.run.ctx.Err()
	}
}

func (s *filterStream) evaluate(b *sampleBuilder, i int) (err error) {
	e := s.samples[i]
	if v, known := s.stage.results.get(e.index); known {
		s.verdicts[i] = v
		return nil
	}
	if s.stage.materializes {
		err = s.materialize(b, e)
	} else {
		err = b.build(*e, b.out)
	}
	if s.stage.observe != nil && s.run.ctx.Err() == nil {
		s.stage.observe(b, *e, err)
		return nil
	}
	if s.verdicts[i], err = s.decide(b, e.index, err); err == nil {
		s.stage.results.set(e.index, s.verdicts[i])
	}
	return err
}

// decide is given the error of building the sample.
func (s *filterStream) decide(b *sampleBuilder, index int, err error) (verdict, error) {
	v := verdict{kept: true}
	if err == nil && s.stage.judge != nil {
		if v, err = s.stage.judge(b); err != nil {
			err = fmt.Errorf("data.%s: %s: sample %s: %w", s.run.plan.Name, s.stage.name, s.run.plan.SampleName(index), err)
		}
	}
	switch {
	case err == nil:
		return v, nil
	case s.stage.keepsFailures:
		return verdict{kept: true, number: 1}, nil
	}
	if _, skippable := errors.AsType[unreadable](err); skippable && s.stage.skipsUnreadable && s.run.ctx.Err() == nil {
		s.run.skip(index, err)
		return verdict{}, nil
	}
	return verdict{}, err
}

// materialize puts a sample's values into its element.
func (s *filterStream) materialize(b *sampleBuilder, e *element) error {
	p := s.payloads.get()
	if p.fields == nil {
		p.fields = make([]sample.Buffer, len(b.out))
	}
	err := b.build(*e, p.fields)
	e.release()
	e.payload, e.entry = p, nil
	return err
}

// filterResults remembers the verdict on each sample. If it is nil, it remembers nothing.
type filterResults struct {
	mu    sync.Mutex
	known []knownVerdict
}

type knownVerdict struct {
	evaluated, kept bool
	number          int32
}

func (r *filterResults) get(index int) (_ verdict, known bool) {
	if r == nil {
		return verdict{}, false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if index >= len(r.known) {
		return verdict{}, false
	}
	v := r.known[index]
	return verdict{v.kept, v.number}, v.evaluated
}

func (r *filterResults) set(index int, v verdict) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.known = append(r.known, make([]knownVerdict, max(index+1-len(r.known), 0))...)
	r.known[index] = knownVerdict{true, v.kept, v.number}
}
