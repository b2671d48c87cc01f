// Package flow runs a dataset: it is the counterpart of PyTorch's DataLoader, with its sampler, workers and prefetching.
//
// What moves through the stages is not data but elements, which say which sample is meant and in which pass. Stages
// that only choose and order samples, such as shuffle and batch, never touch a value. The ops of map stages collect in a
// mapPlan. A pool of workers applies it at the last moment, and writes each sample straight into its place in a batch.
package flow

import (
	"sync"

	"github.com/pipe/pipe/stages/internal/sample"
)

// element stands for a sample or a batch. A stage that drops an element must release it.
type element struct {
	index   int // the sample's index in the source
	pass    int // each round of a repeat counts as one
	payload *payload
	entry   *entry // set if the element comes from a cache
	row     *row   // set if the element is a sample that depends on others of its batch
}

// payload is the memory that travels with an element. Only one of record, fields and samples is set.
type payload struct {
	record  []byte          // a stream's sample, not yet decoded
	fields  []sample.Buffer // a sample's values, made by an earlier stage
	samples []element       // a batch's samples
	pool    *payloadPool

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

func (e element) release() {
	if p := e.payload; p != nil {
		releaseAll(p.samples)
		for _, rows := range p.linked[:p.links] {
			rows.release()
		}
		p.samples, p.links = p.samples[:0], 0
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
