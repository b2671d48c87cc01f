package flow

import (
	"slices"
	"sync/atomic"
)

// linkRows is for a stage after Batch in which a sample's values depend on others of its batch. The pending work moves
// into the stage's origin, which finds those others through each element's row. Nothing is computed until a sample is
// asked for, so a batch that is passed over, for another rank or on resuming, still costs nothing.
func (p *Plan) linkRows(description string, origin nestingOrigin) {
	p.pending = mapPlan{origin: origin, chain: p.pending.nextChain(), workers: p.pending.workers}
	p.add(description, func(_ *run, in stream) stream { return rowLinker{in} })
}

// nestingOrigin is an origin that builds its samples with the work that was pending before it.
type nestingOrigin interface {
	origin
	inner() mapPlan
}

// nestingLoader is the base of a nestingOrigin's loader.
type nestingLoader struct{ builder *sampleBuilder }

func (l nestingLoader) inner() *sampleBuilder { return l.builder }
func (l nestingLoader) close() error          { return l.builder.loader.close() }

// flattened gives the origin that a plan's samples first come from, and the kinds of all the ops after it.
func (p mapPlan) flattened() (first origin, kinds []string) {
	nesting, ok := p.origin.(nestingOrigin)
	if !ok {
		return p.origin, p.chain.Kinds
	}
	first, kinds = nesting.inner().flattened()
	return first, slices.Concat(kinds, p.chain.Kinds)
}

func (p mapPlan) ops() int {
	_, kinds := p.flattened()
	return len(kinds)
}

// batchRows is a batch as it reached a rowLinker. It is recycled with the batch's payload.
type batchRows struct {
	rows    []row
	uses    int          // tells the batches apart that it has held
	longest atomic.Int64 // for padding: the greatest of the rows' lengths, or -1 until all have been built
}

// row is one sample of a batchRows.
type row struct {
	batch *batchRows
	place int
	// The row owns the payload of its element, since other samples may need that after this one has been released.
	origin   element
	unpadded unpaddedRow
}

func (b *batchRows) release() {
	for i := range b.rows {
		b.rows[i].origin.release()
	}
	b.rows = b.rows[:0]
}

// rowLinker gives each sample of a batch its row.
type rowLinker struct{ stream }

func (l rowLinker) read(dst []element) (int, error) {
	n, err := l.stream.read(dst)
	for _, e := range dst[:n] {
		e.payload.linkRows()
	}
	return n, err
}

func (p *payload) linkRows() {
	if p.links == len(p.linked) {
		p.linked = append(p.linked, new(batchRows))
	}
	batch := p.linked[p.links]
	if p.links++; cap(batch.rows) < len(p.samples) {
		batch.rows = make([]row, len(p.samples))
	}
	batch.rows, batch.uses = batch.rows[:len(p.samples)], batch.uses+1
	batch.longest.Store(-1)
	for i, e := range p.samples {
		batch.rows[i] = row{batch: batch, place: i, origin: e}
		p.samples[i].row, p.samples[i].payload = &batch.rows[i], nil
	}
}
