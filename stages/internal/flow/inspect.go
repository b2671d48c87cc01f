package flow

import (
	"context"
	"errors"
	"slices"

	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Ops gives the ops of all the plan's maps, as one chain from the source.
func (p *Plan) Ops() op.Chain { return p.ops }

// addChoice adds a stage that decides which samples belong to the dataset.
func (p *Plan) addChoice(description string, build func(r *run, in stream) stream) {
	p.add(description, build)
	p.choices = append(slices.Clip(p.choices), stage{description, build})
}

// Members marks the samples that the first pass has, up to limit elements unless that is 0. It runs only the stages
// that choose samples, so it fills no cache, and reads only what filters need. Unreadable samples stay in.
func (p Plan) Members(ctx context.Context, limit int) (marks []bool, err error) {
	p.stages = p.choices
	err = p.drain(ctx, Options{Limit: limit}, func(e element) {
		marks = append(marks, make([]bool, max(e.index+1-len(marks), 0))...)
		marks[e.index] = true
	})
	return marks, err
}

// CountMarks counts the samples that are marked.
func CountMarks(marks []bool) (count int) {
	for _, marked := range marks {
		if marked {
			count++
		}
	}
	return count
}

// Inspected is a sample as the source gave it, and as the ops left it. It has neither if there is an error.
type Inspected struct {
	Index      int
	In, Out    []sample.Buffer
	Err        error
	Unreadable bool // whether the error is one that `on_error: skip` passes over
}

// Inspect reads the marked samples from the source, and applies ops to them. It carries on past samples that fail.
// Many goroutines call visit at once, and what they pass is valid only during the call.
func (p Plan) Inspect(ctx context.Context, marks []bool, ops op.Chain, o Options, visit func(Inspected)) error {
	// Without fusing, a source is not told of a crop, and so decodes every pixel.
	reader := NewPlan(p.Name, p.Kind, p.Source, p.Key, false)
	reader.Select("", func(context.Context) ([]bool, error) { return marks, nil })
	reader.Take(CountMarks(marks))
	reader.Map(ops, 0)
	reader.addFilter(filterStage{name: "inspect", mapPlan: reader.pending, observe: func(b *sampleBuilder, e element, err error) {
		if _, failedToRead := errors.AsType[unreadable](err); err != nil {
			visit(Inspected{Index: e.index, Err: err, Unreadable: failedToRead})
		} else {
			visit(Inspected{Index: e.index, In: b.in.Fields, Out: b.out})
		}
	}})
	return reader.drain(ctx, o, func(element) {})
}

// drain runs the plan's stages for one pass, without the last one that would make the elements' values.
func (p Plan) drain(ctx context.Context, o Options, visit func(sample element)) error {
	ctx, cancel := context.WithCancel(ctx)
	r := newRun(ctx, &p, o, true)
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
