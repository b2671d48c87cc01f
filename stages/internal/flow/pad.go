package flow

import (
	"fmt"
	"sync"

	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Pad follows Batch, and takes the chain that op.Compiler.CompilePadding gave.
func (p *Plan) Pad(padding *op.BatchPadding, chain op.Chain) {
	if len(padding.Lengths) > 1 { // Then no sample can be padded until the others of its batch have been built.
		p.linkRows(fmt.Sprintf("pad: to the least of %v that holds the batch", padding.Lengths), unpadded{p.pending, padding, new(payloadPool)})
	}
	p.lengths = padding.Lengths
	p.Map(chain, 0)
}

// Lengths lists the lengths that batches may be padded to, rising. It is nil if they are not padded.
func (p *Plan) Lengths() []int { return p.lengths }

// unpaddedRow is what is known of a sample before it is padded.
type unpaddedRow struct {
	mu       sync.Mutex
	values   *payload // set from when the row is built until it is loaded
	measured bool
	length   int // of its longest padded field
	// An error holds only for the run that met it, since a cache passes the row on to later runs.
	err      error
	failedIn *run
}

// unpadded is the origin of samples that are about to be padded.
type unpadded struct {
	upstream mapPlan
	padding  *op.BatchPadding
	// The rows borrow their memory, since a later shuffle or cache may hold every batch of a pass.
	payloads *payloadPool
}

func (u unpadded) String() string { return u.upstream.String() }
func (u unpadded) inner() mapPlan { return u.upstream }

func (u unpadded) open(r *run) (loader, error) {
	builder, err := u.upstream.newBuilder(r)
	if err != nil {
		return nil, err
	}
	return &unpaddedLoader{nestingLoader: nestingLoader{builder}, origin: u}, nil
}

type unpaddedLoader struct {
	nestingLoader
	origin unpadded
	latest element // holds the values that the last load lent
}

func (l *unpaddedLoader) load(e element, into *sample.Sample) error {
	batch, own := e.row.batch, &e.row.unpadded
	if batch.longest.Load() < 0 {
		if err := l.measure(batch); err != nil {
			return err
		}
	}
	own.mu.Lock()
	defer own.mu.Unlock()
	if own.values == nil { // It has been loaded before.
		if err := l.build(e.row); err != nil {
			return err
		}
	}
	l.latest.release()
	l.latest.payload, own.values = own.values, nil
	into.LongestInBatch = int(batch.longest.Load())
	borrow(into, l.latest.payload.fields)
	return nil
}

// measure builds a batch's rows, together with the other workers that need them. It takes those that are free, and then
// waits for the rest.
func (l *unpaddedLoader) measure(batch *batchRows) error {
	for i := range batch.rows {
		if r := &batch.rows[i]; r.unpadded.mu.TryLock() {
			if _, err := l.measureAndUnlock(r); err != nil {
				break // The next loop reports the first row that fails, whichever worker met it.
			}
		}
	}
	longest := 0
	for i := range batch.rows {
		batch.rows[i].unpadded.mu.Lock()
		length, err := l.measureAndUnlock(&batch.rows[i])
		if err != nil {
			return err
		}
		longest = max(longest, length)
	}
	batch.longest.Store(int64(longest))
	return nil
}

func (l *unpaddedLoader) measureAndUnlock(r *row) (length int, err error) {
	defer r.unpadded.mu.Unlock()
	if !r.unpadded.measured {
		err = l.build(r)
	}
	return r.unpadded.length, err
}

func (l *unpaddedLoader) build(r *row) error {
	u, run := &r.unpadded, l.builder.run
	if u.failedIn == run {
		return u.err
	}
	if err := run.ctx.Err(); err != nil {
		return err
	}
	values := l.origin.payloads.get()
	if values.fields == nil {
		values.fields = make([]sample.Buffer, len(l.builder.out))
	}
	if u.err = l.builder.build(r.origin, values.fields); u.err != nil {
		u.failedIn = run
		return u.err
	}
	u.values, u.measured = values, true
	for _, field := range l.origin.padding.Fields {
		u.length = max(u.length, values.fields[field].Shape[0])
	}
	return nil
}
