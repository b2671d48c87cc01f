package flow

import (
	"errors"
	"io"
	"time"

	"github.com/pipe/pipe/internal/cores"
	"github.com/pipe/pipe/stages/internal/source"
)

// stream is a stage's output. Its order depends on the pass alone, never on how many elements each read asks for.
// A stage embeds the stream that it reads, and overrides the methods in which it differs.
type stream interface {
	// start begins a pass, and abandons any other.
	start(pass int)
	// read gives at least one element and at most len(dst), or an error: io.EOF once the pass has ended.
	read(dst []element) (int, error)
	// stop ends what start began, such as a goroutine.
	stop()
}

func endOfPass(err error) bool { return errors.Is(err, io.EOF) }

// readFull fills dst, unless the pass ends or fails first.
func readFull(s stream, dst []element) (n int, err error) {
	for n < len(dst) && err == nil {
		var got int
		got, err = s.read(dst[n:])
		n += got
	}
	return n, err
}

// discard drops n elements, using scratch to read them into.
func discard(s stream, n int, scratch []element) error {
	for n > 0 {
		got, err := s.read(scratch[:min(n, len(scratch))])
		if err != nil {
			return err
		}
		releaseAll(scratch[:got])
		n -= got
	}
	return nil
}

// readWhere reads until keep has accepted at least one element.
func readWhere(s stream, dst []element, keep func(element) bool) (kept int, err error) {
	for kept == 0 && err == nil {
		var n int
		n, err = s.read(dst)
		for _, e := range dst[:n] {
			if keep(e) {
				dst[kept], kept = e, kept+1
			} else {
				e.release()
			}
		}
	}
	return kept, err
}

// readAhead hands out a stream's elements one by one, but reads several at a time, so that the workers of an earlier
// stage have enough to share.
type readAhead struct {
	stream
	chunk     []element
	next, end int
}

func newReadAhead(s stream) *readAhead {
	return &readAhead{stream: s, chunk: make([]element, max(16, 2*cores.Count()))}
}

func (r *readAhead) start(pass int) {
	releaseAll(r.chunk[r.next:r.end])
	r.next, r.end = 0, 0
	r.stream.start(pass)
}

func (r *readAhead) read(dst []element) (int, error) {
	if r.next == r.end {
		n, err := r.stream.read(r.chunk)
		if r.next, r.end = 0, n; err != nil {
			return 0, err
		}
	}
	n := copy(dst, r.chunk[r.next:r.end])
	r.next += n
	return n, nil
}

// indexStream is the stream of a source with random access: just its indices.
type indexStream struct {
	run              *run
	pass, next, size int
}

func (c *indexStream) start(pass int) { c.pass, c.next = pass, 0 }
func (c *indexStream) stop()          {}

func (c *indexStream) read(dst []element) (int, error) {
	n := min(len(dst), c.size-c.next)
	if n == 0 {
		return 0, io.EOF
	}
	if err := c.run.ctx.Err(); err != nil {
		return 0, err
	}
	for i := range n {
		dst[i] = element{index: c.next + i, pass: c.pass}
	}
	c.next += n
	return n, nil
}

// recordStream is the stream of a source that can only be scanned.
type recordStream struct {
	run        *run
	source     source.Stream
	mixing     *mixing // nil to read the files one after the other
	scanner    source.Scanner
	pass, next int
	err        error // ends the pass
	payloads   payloadPool
}

func (r *recordStream) start(pass int) {
	r.stop()
	r.pass, r.next, r.err = pass, 0, nil
}

func (r *recordStream) stop() {
	if r.scanner != nil {
		_ = r.scanner.Close() // Next has already reported any fault in the records that were used.
		r.scanner = nil
	}
}

func (r *recordStream) read(dst []element) (n int, _ error) {
	start := time.Now()
	for ; n < len(dst) && r.err == nil; n++ {
		p := r.payloads.get()
		if p.record, r.err = r.scan(p.record[:0]); r.err != nil {
			r.payloads.put(p)
			break
		}
		dst[n] = element{index: r.next, pass: r.pass, payload: p}
		if r.next++; r.mixing != nil {
			dst[n].index = r.scanner.(source.MixedScanner).Index()
		}
	}
	r.run.scanned(start, n)
	switch {
	case n > 0:
		return n, nil
	case endOfPass(r.err):
		return 0, io.EOF
	}
	return 0, r.run.plan.sourceError(r.err)
}

func (r *recordStream) scan(buffer []byte) (_ []byte, err error) {
	if err := r.run.ctx.Err(); err != nil {
		return nil, err
	}
	if r.scanner == nil {
		if r.scanner, err = r.open(); err != nil {
			r.scanner = nil
			return nil, err
		}
	}
	return r.scanner.Next(buffer)
}

func (r *recordStream) open() (source.Scanner, error) {
	if r.mixing == nil {
		return r.source.Scan(r.run.ctx, r.pass)
	}
	key := r.mixing.key
	if r.mixing.reshuffle {
		key = key.With(r.pass)
	}
	return r.mixing.source.ScanMixed(r.run.ctx, key)
}
