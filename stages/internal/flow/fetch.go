package flow

import (
	"slices"

	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/stages/internal/source"
)

// The samples that are downloaded ahead of the workers: at first, and at most.
const initialAhead, maxAhead = 128, 8192

// fetchingAhead gives a stream that starts to download the samples of in before the pool is given them. Unless wanted is
// nil, it passes over the elements that the pool will not build.
func (p *workerPool) fetchingAhead(in stream, wanted func(Position) bool) stream {
	r := p.run
	if _, copies := p.mapPlan.origin.(materialized); copies || !r.plan.Source.Info().Remote {
		return in
	}
	if r.prefetcher == nil {
		r.prefetcher = storage.NewPrefetcher(r.ctx)
		r.goroutines.Go(func() {
			<-r.ctx.Done()
			r.prefetcher.Close()
		})
	}
	p.ahead.Store(initialAhead)
	return &fetcher{stream: in, pool: p, wanted: wanted}
}

type fetcher struct {
	stream
	pool   *workerPool
	wanted func(Position) bool

	queue   []element
	samples int      // in the queue
	next    Position // of the next element to be queued
	err     error    // that follows the queue
	chunk   [32]element
}

func (f *fetcher) start(pass int) {
	releaseAll(f.queue)
	f.queue, f.samples, f.next, f.err = f.queue[:0], 0, Position{Pass: pass}, nil
	f.stream.start(pass)
}

func (f *fetcher) read(dst []element) (int, error) {
	for f.err == nil && (len(f.queue) == 0 || f.samples < min(int(f.pool.ahead.Load()), f.pool.run.prefetcher.Room())) {
		f.extend()
	}
	n := copy(dst, f.queue)
	if n == 0 {
		return 0, f.err
	}
	for i := range n {
		f.samples -= len(samples(dst, i))
	}
	f.queue = slices.Delete(f.queue, 0, n)
	return n, nil
}

func (f *fetcher) extend() {
	var n int
	n, f.err = f.stream.read(f.chunk[:])
	for i := range n {
		members := samples(f.chunk[:], i)
		if f.wanted == nil || f.wanted(f.next) {
			for _, e := range members {
				f.pool.mapPlan.fetch(f.pool.run, e)
			}
		}
		f.samples += len(members)
		f.next.Element++
	}
	f.queue = append(f.queue, f.chunk[:n]...)
}

// fetch starts to download what building a sample will read.
func (p mapPlan) fetch(r *run, e element) {
	if _, plain := p.origin.(fromSource); plain {
		if remote, ok := r.plan.Source.(source.Fetcher); ok && r.plan.Source.Info().Remote {
			remote.Fetch(r.ctx, r.prefetcher, e.index, p.needed)
		}
		return
	}
	if p.needed != nil { // Which of the source's fields those come from is not known here.
		return
	}
	switch origin := p.origin.(type) {
	case nestingOrigin:
		origin.inner().fetch(r, e.row.origin)
	case cached:
		if e.entry.mu.TryLock() { // If not, a worker has the sample.
			defer e.entry.mu.Unlock()
			if e.entry.fields == nil {
				origin.upstream.fetch(r, e.entry.origin)
			}
		}
	case pieces:
		origin.upstream.fetch(r, e.payload.members[0])
	case windows:
		for _, member := range e.payload.members[e.at:][:origin.size] {
			origin.upstream.fetch(r, member)
		}
	case fromParts:
		origin.fetch(r, e)
	}
}

func (f fromParts) fetch(r *run, e element) {
	if !r.plan.combined.zipped {
		firsts := r.plan.Firsts()
		i := PartOf(firsts, e.index)
		e.index -= firsts[i]
		f.parts[i].fetch(r.parts[i], e)
		return
	}
	pairs := len(e.payload.members) / len(f.parts)
	for i, part := range f.parts {
		part.fetch(r.parts[i], e.payload.members[i*pairs+e.at])
	}
}
