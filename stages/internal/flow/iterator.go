package flow

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/pipe/pipe/internal/cores"
)

// Iterator gives a dataset's elements to one goroutine. Only Stats may be called from others.
type Iterator struct {
	run      *run
	producer *producer
	cancel   context.CancelCauseFunc
	observe  func(*Batch)
	position Position
	asked    bool   // a credit has been given for the next result
	pending  result // taken from the queue, but not finished
	err      error  // once set, every later Next returns it

	returned           time.Time    // when Next last returned
	elements           atomic.Int64 // the number that Next has returned
	waiting, consuming atomic.Int64 // nanoseconds inside Next, and between calls
}

var errClosed = errors.New("the iterator is closed")

// Open starts the plan's goroutines, which run until Close or the end of ctx.
func (p Plan) Open(ctx context.Context, o Options) *Iterator { return p.open(ctx, o, false) }

func (p Plan) open(ctx context.Context, o Options, measuring bool) *Iterator {
	ctx, cancel := context.WithCancelCause(ctx)
	o.FilesInOrder = o.FilesInOrder || measuring // A measured value must stay what a stored run has recorded, to the last bit.
	r := newRun(ctx, &p, o, measuring)
	it := &Iterator{run: r, producer: newProducer(r, o), cancel: cancel, observe: o.Observe, position: o.Start}
	r.goroutines.Go(newTuner(it).tune)
	if p.Source.Info().Decoder == "turbo" {
		r.goroutines.Go(func() { // libturbojpeg decodes in C; see cores.Spare.
			defer cores.Spare()()
			<-ctx.Done()
		})
	}
	return it
}

// Next releases the last element and gives the next. At the end of a pass it returns io.EOF, and then carries on
// with the next pass, if there is one. Any other error is final, unless it comes from ctx: later calls return it again.
func (it *Iterator) Next(ctx context.Context) (*Batch, error) {
	start := time.Now()
	if !it.returned.IsZero() {
		it.consuming.Add(int64(start.Sub(it.returned)))
	}
	it.producer.release(it.producer.held)
	b, err := it.next(ctx)
	it.returned = time.Now()
	it.waiting.Add(int64(it.returned.Sub(start)))
	if it.observe != nil && (err == nil || endOfPass(err)) {
		it.observe(b)
	}
	return b, err
}

func (it *Iterator) next(ctx context.Context) (*Batch, error) {
	if it.err != nil {
		return nil, it.err
	}
	r, err := it.await(ctx)
	if err != nil {
		return nil, err
	}
	if r.err != nil && !endOfPass(r.err) {
		it.err = r.err
		return nil, r.err
	}
	if it.position = r.after; r.err != nil {
		return nil, io.EOF
	}
	it.elements.Add(1)
	it.producer.held = r.job
	return &r.job.batch, nil
}

// await waits for the next result. If ctx ends first, a later call continues where this one stopped.
func (it *Iterator) await(ctx context.Context) (result, error) {
	if err := cmp.Or(ctx.Err(), context.Cause(it.run.ctx)); err != nil {
		return result{}, err
	}
	if !it.asked {
		it.asked = true
		it.producer.credits <- struct{}{}
	}
	for {
		results, done := it.producer.results, chan struct{}(nil)
		if it.pending.job != nil {
			results, done = nil, it.pending.job.done
		}
		select {
		case r, open := <-results:
			if !open { // The last pass has ended, or the run has.
				return result{err: cmp.Or(context.Cause(it.run.ctx), io.EOF), after: it.position}, nil
			}
			if r.job == nil {
				it.asked = false
				return r, nil
			}
			it.pending = r
		case <-done:
			it.run.count(bufferDepth, -1)
			r := it.pending
			r.err, it.pending, it.asked = r.job.err, result{}, false
			return r, nil
		case <-ctx.Done():
			return result{}, ctx.Err()
		case <-it.run.ctx.Done():
			return result{}, context.Cause(it.run.ctx)
		}
	}
}

// Position is the place after the last element that Next returned. An iterator opened there gives the same remaining elements.
func (it *Iterator) Position() Position { return it.position }

// Close stops the iterator, and waits for all of its goroutines. It waits for any Reclaim or Publish under way.
func (it *Iterator) Close() {
	it.cancel(errClosed)
	it.run.goroutines.Wait()
}
