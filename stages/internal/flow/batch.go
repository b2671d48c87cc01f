package flow

import (
	"fmt"
	"slices"
)

// Batch groups samples. Their values come together only at the end of the plan, in a slot.
func (p *Plan) Batch(size int, dropRemainder bool) {
	description := describeBatch(size, dropRemainder)
	p.batchSize = size
	p.add(description, func(_ *run, in stream) stream { return &batcher{stream: in, size: size, drop: dropRemainder} })
	// The remainder belongs to the dataset even if it is dropped, since a shuffle puts other samples there in each pass.
	p.choices = append(slices.Clip(p.choices), stage{description, func(_ *run, in stream) stream { return &batcher{stream: in, size: size} }})
}

func describeBatch(size int, dropRemainder bool) string {
	if dropRemainder {
		return fmt.Sprintf("batch: %d, dropping the remainder", size)
	}
	return fmt.Sprintf("batch: %d", size)
}

type batcher struct {
	stream
	size     int
	drop     bool
	payloads payloadPool
}

func (b *batcher) read(dst []element) (int, error) {
	p := b.payloads.get()
	p.samples = slices.Grow(p.samples, b.size)[:b.size]
	n, err := readFull(b.stream, p.samples)
	p.samples, dst[0] = p.samples[:n], element{payload: p}
	if n == b.size || n > 0 && !b.drop && endOfPass(err) {
		return 1, nil
	}
	dst[0].release()
	return 0, err
}

// Unstack undoes Batch.
func (p *Plan) Unstack() {
	p.batchSize = 0
	p.addChoice("unbatch: the samples of each batch", func(_ *run, in stream) stream { return &unbatcher{stream: in} })
}

// unbatcher undoes a batcher.
type unbatcher struct {
	stream
	batch [1]element
	left  []element // the samples of the latest batch that have not been read yet
}

func (u *unbatcher) start(pass int) {
	releaseAll(u.left)
	u.left = nil
	u.stream.start(pass)
}

func (u *unbatcher) read(dst []element) (int, error) {
	if len(u.left) == 0 {
		if p := u.batch[0].payload; p != nil && p.links == 0 { // Linked rows may still be in use.
			p.samples = p.samples[:0]
			u.batch[0].release()
		}
		if _, err := u.stream.read(u.batch[:]); err != nil {
			u.batch[0] = element{}
			return 0, err
		}
		u.left = u.batch[0].payload.samples
	}
	n := copy(dst, u.left)
	u.left = u.left[n:]
	return n, nil
}
