package flow

import (
	"errors"
	"fmt"
	"sync"

	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Settle makes the values of every sample here, instead of leaving that to a later stage.
func (p *Plan) Settle() {
	if _, settled := p.recipe.origin.(carried); settled && len(p.recipe.chain.Kinds) == 0 {
		return
	}
	p.sift(sieve{name: "map", recipe: p.recipe, carries: true})
}

// DropUnreadable leaves out the samples that the source cannot read. Unless it carries their values on,
// which a shuffle would pile up, it only tries each sample once and remembers.
func (p *Plan) DropUnreadable(carry bool, patience int) {
	s := sieve{name: "skip unreadable", recipe: p.recipe, forgives: true, carries: carry, patience: patience}
	if !carry && p.indexed() {
		s.verdicts = new(verdicts)
	}
	p.sift(s)
}

// Filter keeps the samples for which the last field that test gives is not zero. It makes only what the test reads.
// If the test has the same answer for a sample in every pass, it is asked only once.
// Patience, unless 0, is how many samples in a row may fail it.
func (p *Plan) Filter(test op.Chain, sameEachPass bool, patience int) {
	s := sieve{name: "filter", recipe: p.recipe, tests: true, patience: patience}
	s.recipe.chain = s.recipe.chain.Then(test)
	s.recipe = s.recipe.only(len(test.Out) - 1)
	if sameEachPass && p.indexed() {
		s.verdicts = new(verdicts)
	}
	p.sift(s)
}

// sieve is a stage in the middle of a plan that needs its samples' values.
type sieve struct {
	name     string
	recipe   recipe
	carries  bool // the values travel on with the elements
	tests    bool // the recipe's field says whether a sample stays
	forgives bool // an unreadable sample is dropped
	patience int
	verdicts *verdicts // if they can be remembered
}

func (p *Plan) sift(s sieve) {
	if s.carries {
		p.recipe = recipe{origin: carried{}, chain: s.recipe.then()}
	}
	p.add(fmt.Sprintf("%s: %v; %s", s.name, s.recipe, describeWorkers(s.recipe.workers)), func(r *run, in stream) stream {
		f := &sifter{stream: in, sieve: s, crew: r.newCrew(s.name, s.recipe, 1), done: make(chan struct{}, 1)}
		f.job.do, f.job.finish = f.judge, func() { f.done <- struct{}{} }
		return f
	})
}

// sifter shares out the samples of each read among a crew, and waits for them all.
type sifter struct {
	stream
	sieve
	crew    *crew
	job     job
	done    chan struct{}
	samples []*element
	stays   []bool
	dropped int // in a row
	parcels parcels
}

func (s *sifter) read(dst []element) (kept int, _ error) {
	for kept == 0 {
		n, err := s.crew.meter.read(s.stream, dst)
		if err == nil {
			err = s.judgeAll(dst[:n])
		}
		if err != nil {
			return 0, err
		}
		for i, e := range dst[:n] {
			if e.isBatch() || s.stays[i] { // Only Settle ever sees batches.
				dst[kept], kept, s.dropped = e, kept+1, 0
				continue
			}
			e.release()
			if s.dropped++; s.dropped == s.patience {
				return 0, fmt.Errorf("data.%s: %s has dropped %d samples in a row from a stream without end; check that any can pass",
					s.crew.run.plan.Name, s.name, s.dropped)
			}
		}
	}
	return kept, nil
}

func (s *sifter) judgeAll(elements []element) error {
	s.samples = s.samples[:0]
	for i := range elements {
		members := samples(elements, i)
		for j := range members {
			s.samples = append(s.samples, &members[j])
		}
	}
	s.stays = sample.Zeroed(s.stays, len(s.samples))
	if err := s.crew.submit(&s.job, len(s.samples)); err != nil {
		return err
	}
	select {
	case <-s.done:
		return s.job.firstError()
	case <-s.crew.run.ctx.Done():
		return s.crew.run.ctx.Err()
	}
}

func (s *sifter) judge(m *maker, i int) (err error) {
	e := s.samples[i]
	if stays, known := s.verdicts.get(e.index); known {
		s.stays[i] = stays
		return nil
	}
	if s.carries {
		err = s.carry(m, e)
	} else {
		err = m.make(*e, m.out)
	}
	if err == nil {
		s.stays[i] = !s.tests || m.out[m.field].Float32s()[0] != 0
	} else if _, skippable := errors.AsType[unreadable](err); skippable && s.forgives && s.crew.run.ctx.Err() == nil {
		s.crew.run.skip(e.index, err)
	} else {
		return err
	}
	s.verdicts.set(e.index, s.stays[i])
	return nil
}

// carry puts a sample's values into its element.
func (s *sifter) carry(m *maker, e *element) error {
	p := s.parcels.get()
	if p.fields == nil {
		p.fields = make([]sample.Buffer, len(m.out))
	}
	err := m.make(*e, p.fields)
	e.release()
	e.parcel, e.entry = p, nil
	return err
}

// verdicts remembers which samples stay. A nil one forgets.
type verdicts struct {
	mu    sync.Mutex
	known []struct{ judged, stays bool }
}

func (v *verdicts) get(index int) (stays, known bool) {
	if v == nil {
		return false, false
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if index >= len(v.known) {
		return false, false
	}
	return v.known[index].stays, v.known[index].judged
}

func (v *verdicts) set(index int, stays bool) {
	if v == nil {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.known = append(v.known, make([]struct{ judged, stays bool }, max(index+1-len(v.known), 0))...)
	v.known[index].judged, v.known[index].stays = true, stays
}
