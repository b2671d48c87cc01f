// Package flow runs a dataset.
//
// What moves through the stages is not data but elements, which say which sample is meant and in which pass. Stages
// that only choose and order, such as shuffle and batch, never touch a value. Ops pile up in a recipe, which workers
// follow at the last moment to write each sample straight into its place in a batch.
package flow

import (
	"sync"

	"github.com/pipe/pipe/stages/internal/sample"
)

// element stands for a sample or a batch. Whoever drops one releases it.
type element struct {
	index  int // in the source
	pass   int // each round of a repeat counts as one
	parcel *parcel
	entry  *entry // after a cache
}

// parcel is the memory that travels with an element: one of these three.
type parcel struct {
	record  []byte          // a stream's sample, not yet decoded
	fields  []sample.Buffer // a sample's values, made by an earlier stage
	members []element       // a batch's samples
	home    *parcels
}

func (e element) isBatch() bool { return e.parcel != nil && len(e.parcel.members) > 0 }

// samples views the samples of elements[i]: a batch's members, or the element itself.
func samples(elements []element, i int) []element {
	if elements[i].isBatch() {
		return elements[i].parcel.members
	}
	return elements[i : i+1]
}

func (e element) release() {
	if p := e.parcel; p != nil {
		releaseAll(p.members)
		p.members = p.members[:0]
		p.home.put(p)
	}
}

func releaseAll(elements []element) {
	for _, e := range elements {
		e.release()
	}
}

// parcels recycles the parcels of one stage, which are all about the same size.
type parcels struct {
	mu   sync.Mutex
	free []*parcel
}

func (ps *parcels) get() *parcel {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	last := len(ps.free) - 1
	if last < 0 {
		return &parcel{home: ps}
	}
	p := ps.free[last]
	ps.free = ps.free[:last]
	return p
}

func (ps *parcels) put(p *parcel) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.free = append(ps.free, p)
}
