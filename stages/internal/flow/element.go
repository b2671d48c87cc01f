// Package flow runs a dataset: it is the counterpart of PyTorch's DataLoader, with its sampler, workers and prefetching.
//
// What moves through the stages is not data but elements, which say which sample is meant and in which pass. Stages
// that only choose and order samples, such as shuffle and batch, never touch a value. The ops of map stages collect in a
// mapPlan. A pool of workers applies it at the last moment, and writes each sample straight into its place in a batch.
package flow

import (
	"sync"
	"sync/atomic"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/stages/internal/sample"
)

// element stands for a sample or a batch. A stage that drops an element must release it.
type element struct {
	index   int // the sample's number; see numbering.go
	pass    int // each round of a repeat counts as one, and so does each further copy of a sample
	at      int // which part of a shared payload is this element's
	payload *payload
	entry   *entry // set if the element comes from a cache
	row     *row   // set if the element is a sample that depends on others of its batch
}

// payload is the memory that travels with an element. Each stage uses only one of its first four fields.
type payload struct {
	record  []byte          // a stream's sample, not yet decoded
	fields  []sample.Buffer // a sample's values, made by an earlier stage
	samples []element       // a batch's samples
	members []element       // the samples that windows, pairs or pieces are made from
	pool    *payloadPool
	shares  atomic.Int32 // the elements that refer to it, beside the first
	whole   *whole       // the values of its one member, if that is cut into pieces

	linked []*batchRows // for each rowLinker that a batch has passed, and spare ones
	links  int          // how many are in use
}

func (e element) isBatch() bool { return e.payload != nil && len(e.payload.samples) > 0 }

// samples returns the samples of elements[i] without copying: those of a batch, or the element itself.
func samples(elements []element, i int) []element {
	if elements[i].isBatch() {
		return elements[i].payload.samples
	}
	return elements[i : i+1]
}

// share gives a copy of e that has to be released too.
func (e element) share() element {
	if e.payload != nil {
		e.payload.shares.Add(1)
	}
	return e
}

// member gives one of the samples that e is made from, of which the one at lead has given e its pass. If e has since
// become a copy, the member does too.
func (e element) member(i, lead int) element {
	m := e.payload.members[i]
	if e.pass != e.payload.members[lead].pass {
		m.pass = copyPass(m.pass, e.pass)
	}
	return m
}

// copyPass gives a pass for copy n of a sample, so that it gets draws of its own.
func copyPass(pass, n int) int { return int(random.Seed(int64(pass)).Uint64(n) >> 1) }

func (e element) release() {
	if p := e.payload; p != nil && p.shares.Add(-1) < 0 {
		releaseAll(p.samples)
		releaseAll(p.members)
		for _, rows := range p.linked[:p.links] {
			rows.release()
		}
		p.samples, p.members, p.links = p.samples[:0], p.members[:0], 0
		p.shares.Store(0)
		p.pool.put(p)
	}
}

func releaseAll(elements []element) {
	for _, e := range elements {
		e.release()
	}
}

// payloadPool recycles the payloads of one stage, which are all about the same size.
type payloadPool struct {
	mu   sync.Mutex
	free []*payload
}

func (pool *payloadPool) get() *payload {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	last := len(pool.free) - 1
	if last < 0 {
		return &payload{pool: pool}
	}
	p := pool.free[last]
	pool.free = pool.free[:last]
	return p
}

func (pool *payloadPool) put(p *payload) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pool.free = append(pool.free, p)
}
