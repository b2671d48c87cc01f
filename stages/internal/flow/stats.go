package flow

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// Stats says where an iterator's time has gone since it was opened.
type Stats struct {
	Elements int           // the number that Next has returned
	Waited   time.Duration // the time spent inside Next
	Skipped  int           // unreadable samples, each counted once
	Buffer   int           // the current number of elements that are prefetched
	Stages   []StageStats  // the stages that compute values, in order; the others take almost no time
}

// StageStats describes one stage. At any moment it is working, starved or blocked.
type StageStats struct {
	Name    string
	Workers int // the current number
	Tuned   bool
	Samples int
	Busy    time.Duration // added up over the workers
	Asleep  time.Duration // the part of Busy spent waiting on storage, which more workers would overlap
	Starved time.Duration // idle, waiting for the stage before it
	Blocked time.Duration // idle, waiting for the stage after it to make room or to ask
	Parts   []Work        // Busy divided among the source and the ops, estimated by timing some samples
}

// Work is one piece of a stage's work.
type Work struct {
	Name   string // an op's kind, "copy", or where the samples are read from
	Source bool   // whether this is the reading of samples, and not an op
	Busy   time.Duration
}

// Slowest gives the stage whose workers are each busy longest, and its costliest part.
func (s Stats) Slowest() (StageStats, Work) {
	stage := slices.MaxFunc(s.Stages, func(a, b StageStats) int {
		return cmp.Compare(a.Busy/time.Duration(a.Workers), b.Busy/time.Duration(b.Workers))
	})
	return stage, slices.MaxFunc(stage.Parts, func(a, b Work) int { return cmp.Compare(a.Busy, b.Busy) })
}

// Stats gives the figures so far. It may be called after Close.
func (it *Iterator) Stats() Stats {
	r := it.run
	s := Stats{Elements: int(it.elements.Load()), Waited: time.Duration(it.waiting.Load()), Buffer: int(it.producer.buffer.Load())}
	if r.plan.Scans() {
		busy := time.Duration(r.scanning.Load())
		s.Stages = []StageStats{{Name: "scan", Workers: 1, Samples: int(r.scans.Load()), Busy: busy, Parts: []Work{{r.plan.Kind, true, busy}}}}
	}
	for _, pool := range r.pools {
		s.Stages = append(s.Stages, pool.stats())
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s.Skipped = r.skips
	return s
}

func (p *workerPool) stats() StageStats {
	m := &p.metrics
	m.mu.Lock()
	defer m.mu.Unlock()
	s := StageStats{Name: p.name, Workers: int(p.size.Load()), Tuned: p.mapPlan.workers == 0, Samples: m.samples,
		Busy: m.busy, Asleep: m.asleep, Starved: m.starved, Blocked: m.idleLocked() - m.starved}
	rest := m.busy
	origin, kinds := p.mapPlan.flattened()
	if _, copies := origin.(materialized); !copies {
		s.Parts, rest = []Work{{origin.String(), true, m.loading}}, rest-m.loading
	}
	scale := float64(rest) / float64(max(m.profiles, 1))
	for i, kind := range kinds {
		share := time.Duration(scale * m.shares[i])
		s.Parts, rest = append(s.Parts, Work{Name: kind, Busy: share}), rest-share
	}
	s.Parts = append(s.Parts, Work{Name: "copy", Busy: max(rest, 0)})
	return s
}

// poolMetrics keeps a pool's timings. It is updated once for each task, never for each sample.
type poolMetrics struct {
	mu sync.Mutex

	samples               int
	busy, loading, asleep time.Duration
	perSample             time.Duration // a moving average of the time for one sample
	largestJob            int

	// Each op's share of the time that a profiled sample took after loading, summed over those samples. Using shares
	// means that a sample slowed by cold memory or by losing its core counts no more than any other.
	shares   []float64
	profiles int

	jobs          int // the number in progress
	idleSince     time.Time
	idle, starved time.Duration
}

func (m *poolMetrics) init(ops int) { m.shares, m.idleSince = make([]float64, ops), time.Now() }

// begin notes a job of n samples, and returns how long each is likely to take, or 0 if that is not known yet.
func (m *poolMetrics) begin(n int) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.idle, m.jobs, m.largestJob = m.idleLocked(), m.jobs+1, max(m.largestJob, n)
	return m.perSample
}

func (m *poolMetrics) end() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.jobs--; m.jobs == 0 {
		m.idleSince = time.Now()
	}
}

func (m *poolMetrics) idleLocked() time.Duration {
	if m.jobs > 0 {
		return m.idle
	}
	return m.idle + time.Since(m.idleSince)
}

func (m *poolMetrics) count(samples int, busy, loading, asleep time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.samples, m.busy, m.loading, m.asleep = m.samples+samples, m.busy+busy, m.loading+loading, m.asleep+asleep
	latest := max(busy/time.Duration(samples), 1)
	m.perSample = (cmp.Or(m.perSample, latest) + latest) / 2
}

func (m *poolMetrics) countProfile(ops []time.Duration, total time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, spent := range ops {
		m.shares[i] += float64(spent) / float64(max(total, spent, 1))
	}
	m.profiles++
}

// read reads from the stage before, and counts as starved whatever part of that time the pool had no job.
func (m *poolMetrics) read(in stream, dst []element) (int, error) {
	m.mu.Lock()
	before := m.idleLocked()
	m.mu.Unlock()
	n, err := in.read(dst)
	m.mu.Lock()
	m.starved += m.idleLocked() - before
	m.mu.Unlock()
	return n, err
}
