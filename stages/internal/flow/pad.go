package flow

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Pad follows Batch, and takes the chain that op.Compiler.CompilePadding gave.
//
// Given a choice of lengths, no sample can be padded until the others of its batch have been loaded. They are loaded only
// once one of them is asked for, so a batch that is passed over, for another rank or on resuming, still costs nothing.
func (p *Plan) Pad(padding *op.BatchPadding, chain op.Chain) {
	if len(padding.Lengths) > 1 {
		p.pending = mapPlan{origin: unpadded{p.pending, padding, new(payloadPool)}, chain: p.pending.nextChain(), workers: p.pending.workers}
		p.add(fmt.Sprintf("pad: to the least of %v that holds the batch", padding.Lengths), func(_ *run, in stream) stream { return rowLinker{in} })
	}
	p.lengths = padding.Lengths
	p.Map(chain, 0)
}

// Lengths lists the lengths that batches may be padded to, rising. It is nil if they are not padded.
func (p *Plan) Lengths() []int { return p.lengths }

// unpaddedBatch holds the samples of a batch before they are padded.
type unpaddedBatch struct {
	rows    []unpaddedRow
	longest atomic.Int64 // -1 until every row has been built
}

// unpaddedRow is one sample of an unpaddedBatch.
type unpaddedRow struct {
	batch  *unpaddedBatch
	origin element

	mu     sync.Mutex
	values *payload // set from when the row is built until it is loaded
	length int      // of its longest padded field, or -1 until it has been built
	// An error holds only for the run that met it, since a cache passes the row on to later runs.
	err      error
	failedIn *run
}

// rowLinker gives each sample of a batch its row.
type rowLinker struct{ stream }

func (l rowLinker) read(dst []element) (int, error) {
	n, err := l.stream.read(dst)
	for _, e := range dst[:n] {
		p := e.payload
		if p.unpadded == nil || cap(p.unpadded.rows) < len(p.samples) {
			p.unpadded = &unpaddedBatch{rows: make([]unpaddedRow, len(p.samples))}
		}
		batch := p.unpadded
		batch.rows = batch.rows[:len(p.samples)]
		batch.longest.Store(-1)
		for i := range batch.rows {
			row := &batch.rows[i]
			row.batch, row.origin, row.values, row.length, row.failedIn = batch, p.samples[i], nil, -1, nil
			p.samples[i].row = row
		}
	}
	return n, err
}

// unpadded is the origin of samples that are about to be padded.
type unpadded struct {
	upstream mapPlan
	padding  *op.BatchPadding
	// The rows borrow their memory, since a later shuffle or cache may hold every batch of a pass.
	payloads *payloadPool
}

func (u unpadded) String() string { return u.upstream.String() }

func (u unpadded) open(r *run) (loader, error) {
	builder, err := u.upstream.newBuilder(r)
	if err != nil {
		return nil, err
	}
	return &unpaddedLoader{origin: u, builder: builder}, nil
}

type unpaddedLoader struct {
	origin  unpadded
	builder *sampleBuilder
	latest  element // holds the values that the last load lent
}

func (l *unpaddedLoader) load(e element, into *sample.Sample) error {
	defer func() { into.Waited += l.builder.takeWaited() }()
	row := e.row
	if row.batch.longest.Load() < 0 {
		if err := l.measure(row.batch); err != nil {
			return err
		}
	}
	row.mu.Lock()
	defer row.mu.Unlock()
	if row.values == nil { // A cache loads a sample again if a later op has failed.
		if err := l.build(row); err != nil {
			return err
		}
	}
	l.latest.release()
	l.latest.payload, row.values = row.values, nil
	into.LongestInBatch = int(row.batch.longest.Load())
	borrow(into, l.latest.payload.fields)
	return nil
}

// measure builds a batch's rows, together with the other workers that need them. It takes those that are free, and then
// waits for the rest.
func (l *unpaddedLoader) measure(batch *unpaddedBatch) error {
	for i := range batch.rows {
		if row := &batch.rows[i]; row.mu.TryLock() {
			if _, err := l.measureAndUnlock(row); err != nil {
				break // The next loop reports the first row that fails, whichever worker met it.
			}
		}
	}
	longest := 0
	for i := range batch.rows {
		batch.rows[i].mu.Lock()
		length, err := l.measureAndUnlock(&batch.rows[i])
		if err != nil {
			return err
		}
		longest = max(longest, length)
	}
	batch.longest.Store(int64(longest))
	return nil
}

func (l *unpaddedLoader) measureAndUnlock(row *unpaddedRow) (length int, err error) {
	defer row.mu.Unlock()
	if row.length < 0 {
		err = l.build(row)
	}
	return row.length, err
}

func (l *unpaddedLoader) build(row *unpaddedRow) error {
	b := l.builder
	if row.failedIn == b.run {
		return row.err
	}
	if err := b.run.ctx.Err(); err != nil {
		return err
	}
	values := l.origin.payloads.get()
	if values.fields == nil {
		values.fields = make([]sample.Buffer, len(b.out))
	}
	if b.run.timeline.Active() {
		row.err = b.timeParts(func() error { return b.build(row.origin, values.fields) })
	} else {
		row.err = b.build(row.origin, values.fields)
	}
	if row.err != nil {
		row.failedIn = b.run
		return row.err
	}
	row.values = values
	for _, field := range l.origin.padding.Fields {
		row.length = max(row.length, values.fields[field].Shape[0])
	}
	return nil
}

func (l *unpaddedLoader) close() error { return l.builder.loader.close() }
