package flow

import (
	"io"
	"sync"

	"github.com/pipe/pipe/stages/internal/cachefile"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Cache replays the first pass of the stages so far, to every run of the plan. It records their order as it is read,
// but computes each sample's values only when a worker first needs them, so even a shuffle after it starts at once.
func (p *Plan) Cache() {
	upstream, shared, rounds := p.pending, new(cache), p.rounds
	p.pending = mapPlan{origin: cached{upstream}, chain: upstream.nextChain(), workers: upstream.workers}
	p.add("cache: "+upstream.String()+", kept in memory", func(r *run, in stream) stream {
		if r.measuring && rounds != 1 { // Measuring runs a repeat only once, so it must not fill the shared cache.
			return &replay{stream: in, cache: new(cache)}
		}
		return &replay{stream: in, cache: shared, rounds: rounds}
	})
}

// cache lists the elements of a pass, as far as they have been read. A batch is a run of entries.
type cache struct {
	mu       sync.Mutex
	elements [][]entry
	batched  bool
	complete bool
}

// entry is one cached sample.
type entry struct {
	index, pass int
	stored      *cachefile.Entry // set for a cache file; the fields below are for a cache in memory

	mu     sync.Mutex
	origin element         // the element to build the sample from, until fields is set
	fields []sample.Buffer // never changed once set
}

// replay reads a cache, and extends it from the stream where it ends early.
type replay struct {
	stream
	cache    *cache
	rounds   int // the product of the counts of the repeats before the cache
	pass     int
	next     int // position in the cache
	pulled   int // position in the stream, which is never started again
	started  bool
	payloads payloadPool
}

func (r *replay) start(pass int) { r.pass, r.next = pass, 0 }

func (r *replay) read(dst []element) (int, error) {
	for {
		listed, batched, complete := r.cache.from(r.next)
		if n := min(len(dst), len(listed)); n > 0 {
			for i := range n {
				dst[i] = r.element(listed[i], batched)
			}
			r.next += n
			return n, nil
		}
		if complete {
			return 0, io.EOF
		}
		if err := r.extend(dst); err != nil {
			return 0, err
		}
	}
}

func (r *replay) element(entries []entry, batched bool) element {
	refer := func(e *entry) element { return element{index: e.index, pass: r.pass*r.rounds + e.pass, entry: e} }
	if !batched {
		return refer(&entries[0])
	}
	p := r.payloads.get()
	for i := range entries {
		p.samples = append(p.samples, refer(&entries[i]))
	}
	return element{payload: p}
}

func (r *replay) extend(scratch []element) error {
	if !r.started {
		r.stream.start(0)
		r.started = true
	}
	n, err := r.stream.read(scratch)
	ended := endOfPass(err)
	if err != nil && !ended {
		return err
	}
	r.cache.add(r.pulled, scratch[:n], ended)
	r.pulled += n
	return nil
}

func (c *cache) from(position int) (listed [][]entry, batched, complete bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.elements[position:], c.batched, c.complete
}

// add lists elements from a position on, except those that another run has already listed.
func (c *cache) add(position int, elements []element, ended bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, e := range elements {
		if position+i < len(c.elements) {
			e.release()
			continue
		}
		batch := samples(elements, i)
		entries := make([]entry, len(batch))
		for j, m := range batch {
			entries[j].index, entries[j].pass, entries[j].origin = m.index, m.pass, m
		}
		c.elements, c.batched = append(c.elements, entries), e.isBatch()
	}
	c.complete = c.complete || ended
}

// cached is the origin of samples after a cache.
type cached struct{ upstream mapPlan }

func (c cached) String() string { return "cache of " + c.upstream.String() }

func (c cached) open(r *run) (loader, error) { return &cacheLoader{run: r, upstream: c.upstream}, nil }

type cacheLoader struct {
	run      *run
	upstream mapPlan
	builder  *sampleBuilder // made on the first miss, so that a full cache never opens the source
}

func (l *cacheLoader) load(e element, into *sample.Sample) error {
	e.entry.mu.Lock()
	defer e.entry.mu.Unlock()
	if e.entry.fields == nil {
		if err := l.fill(e.entry, into); err != nil {
			return err
		}
	}
	borrow(into, e.entry.fields)
	return nil
}

func (l *cacheLoader) fill(e *entry, into *sample.Sample) (err error) {
	if l.builder == nil {
		if l.builder, err = l.upstream.newBuilder(l.run); err != nil {
			return err
		}
	}
	fields := make([]sample.Buffer, len(into.Fields))
	if l.run.timeline.Active() {
		err = l.builder.timeParts(func() error { return l.builder.build(e.origin, fields) })
	} else {
		err = l.builder.build(e.origin, fields)
	}
	into.Waited += l.builder.takeWaited()
	if err != nil {
		return err
	}
	e.origin.release()
	e.origin, e.fields = element{}, fields
	return nil
}

func (l *cacheLoader) close() error {
	if l.builder == nil {
		return nil
	}
	return l.builder.loader.close()
}
