package flow

import (
	"context"
	"errors"
	"slices"

	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Ops gives the ops of the plan's maps as one chain, from the source or else from the latest stage that makes new samples.
func (p *Plan) Ops() op.Chain { return p.ops }

// addChoice adds a stage that decides which samples belong to the dataset.
func (p *Plan) addChoice(description string, build func(r *run, in stream) stream) {
	p.add(description, build)
	p.choices = append(slices.Clip(p.choices), stage{description, build})
}

// Members lists the samples of the first pass, sorted, up to limit elements unless that is 0. It runs only the stages that
// choose samples, so it fills no cache, and reads only what filters need. Unreadable samples stay in.
func (p Plan) Members(ctx context.Context, limit int) (indices []int, err error) {
	err = p.drain(ctx, Options{Limit: limit}, func(e element) { indices = append(indices, e.index) })
	slices.Sort(indices)
	return slices.Compact(indices), err
}

// Inspected is a sample as the source gave it, and as the ops left it. It has neither if there is an error.
type Inspected struct {
	Index      int
	Fields     []sample.Field // of In
	In, Out    []sample.Buffer
	Err        error
	Unreadable bool // whether the error is one that `on_error: skip` passes over
}

// Plain gives a plan of the source alone, without the stages.
func (p *Plan) Plain() Plan { return NewPlan(p.Name, p.Kind, p.Source, p.Key, p.Fuse) }

// Inspect reads the samples with some indices, which are sorted, and applies all the ops to them. It carries on past
// samples that fail. Many goroutines call visit at once, and what they pass is valid only during the call.
func (p Plan) Inspect(ctx context.Context, indices []int, o Options, visit func(Inspected)) error {
	if !p.Derived() {
		p.choices, p.mixing = nil, nil
	} else if p.batchSize > 0 {
		p.addChoice("", func(_ *run, in stream) stream { return &unbatcher{stream: in} })
	}
	p.addChoice("", func(_ *run, in stream) stream {
		return &take{stream: &firstOfEach{in, indices, make([]bool, len(indices))}, count: len(indices)}
	})
	observe := func(b *sampleBuilder, e element, err error) {
		if _, failedToRead := errors.AsType[unreadable](err); err != nil {
			visit(Inspected{Index: e.index, Err: err, Unreadable: failedToRead})
		} else {
			read := b.reader()
			visit(Inspected{Index: e.index, Fields: read.mapPlan.chain.In, In: read.in.Fields, Out: b.out})
		}
	}
	p.choices = append(p.choices, filterStage{name: "inspect", mapPlan: mapPlan{origin: p.base, chain: p.ops}, observe: observe}.stage())
	return p.drain(ctx, o, func(element) {})
}

// firstOfEach keeps the first element with each of some indices, which are sorted.
type firstOfEach struct {
	stream
	indices []int
	seen    []bool
}

func (f *firstOfEach) read(dst []element) (int, error) {
	return readWhere(f.stream, dst, func(e element) bool {
		at, found := slices.BinarySearch(f.indices, e.index)
		if !found || f.seen[at] {
			return false
		}
		f.seen[at] = true
		return true
	})
}

// reader gives the builder whose input was the latest sample as its source has it. For a sample that is made of
// several, or is a row of one, that is b itself.
func (b *sampleBuilder) reader() *sampleBuilder {
	switch l := b.loader.(type) {
	case *partsLoader:
		if l.latest != nil {
			return l.latest.builder.reader()
		}
	case *pieceLoader:
		if l.patches != nil {
			return l.upstream.builder.reader()
		}
	}
	return b
}

// drain runs the plan's choices for one pass.
func (p Plan) drain(ctx context.Context, o Options, visit func(sample element)) error {
	ctx, cancel := context.WithCancel(ctx)
	r := newRun(ctx, &p, o, true)
	r.choosing = true
	s := r.build(o.Limit)
	defer func() {
		cancel()
		s.stop()
		r.goroutines.Wait()
	}()
	s.start(0)
	elements := make([]element, 128)
	for {
		n, err := s.read(elements)
		if endOfPass(err) {
			return ctx.Err()
		} else if err != nil {
			return err
		}
		for i := range n {
			for _, e := range samples(elements, i) {
				visit(e)
			}
		}
		releaseAll(elements[:n])
	}
}
