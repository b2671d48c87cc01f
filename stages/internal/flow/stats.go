package flow

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// Stats says where an iterator's time has gone since it was opened.
type Stats struct {
	Elements int           // that Next has returned
	Waited   time.Duration // inside Next
	Skipped  int           // unreadable samples, each counted once
	Buffer   int           // elements made ahead, as now set
	Stages   []StageStats  // those that touch values, in order; the others take next to no time
}

// StageStats describes one stage. At any moment it is working, starved or blocked.
type StageStats struct {
	Name    string
	Workers int // as now set
	Tuned   bool
	Samples int
	Busy    time.Duration // added up over the workers
	Asleep  time.Duration // the part of Busy spent waiting on storage, which more workers would overlap
	Starved time.Duration // with nothing to do until the stage before it delivered
	Blocked time.Duration // with nothing to do until the stage after it made room, or asked
	Parts   []Work        // Busy, shared out by timing some of the samples
}

// Work is one piece of a stage's work.
type Work struct {
	Name   string // an op's kind, "copy", or where the samples are read from
	Source bool   // whether it is that reading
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
	s := Stats{Elements: int(it.elements.Load()), Waited: time.Duration(it.waiting.Load()), Buffer: int(it.feeder.buffer.Load())}
	if !r.plan.indexed() {
		busy := time.Duration(r.scanning.Load())
		s.Stages = []StageStats{{Name: "scan", Workers: 1, Samples: int(r.scans.Load()), Busy: busy, Parts: []Work{{r.plan.Kind, true, busy}}}}
	}
	for _, c := range r.crews {
		s.Stages = append(s.Stages, c.stats())
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s.Skipped = len(r.skipped)
	return s
}

func (c *crew) stats() StageStats {
	m := &c.meter
	m.mu.Lock()
	defer m.mu.Unlock()
	s := StageStats{Name: c.name, Workers: int(c.size.Load()), Tuned: c.recipe.workers == 0, Samples: m.samples,
		Busy: m.busy, Asleep: m.asleep, Starved: m.starved, Blocked: m.idleLocked() - m.starved}
	rest := m.busy
	if _, copies := c.recipe.origin.(carried); !copies {
		s.Parts, rest = []Work{{c.recipe.origin.String(), true, m.loading}}, rest-m.loading
	}
	scale := float64(rest) / float64(max(m.probes, 1))
	for i, kind := range c.recipe.chain.Kinds {
		share := time.Duration(scale * m.shares[i])
		s.Parts, rest = append(s.Parts, Work{Name: kind, Busy: share}), rest-share
	}
	s.Parts = append(s.Parts, Work{Name: "copy", Busy: max(rest, 0)})
	return s
}

// meter keeps a crew's figures. It is touched once for each task, never for each sample.
type meter struct {
	mu sync.Mutex

	samples               int
	busy, loading, asleep time.Duration
	each                  time.Duration // a sample's time, of late
	largestJob            int

	// Each op's share of a probed sample's time after loading, added up. As a share, a sample that
	// met cold memory or lost its core counts no more than any other.
	shares []float64
	probes int

	jobs          int // under way
	idleSince     time.Time
	idle, starved time.Duration
}

func (m *meter) init(ops int) { m.shares, m.idleSince = make([]float64, ops), time.Now() }

// begin notes a job of n samples, and says how long each is likely to take, or 0.
func (m *meter) begin(n int) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.idle, m.jobs, m.largestJob = m.idleLocked(), m.jobs+1, max(m.largestJob, n)
	return m.each
}

func (m *meter) end() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.jobs--; m.jobs == 0 {
		m.idleSince = time.Now()
	}
}

func (m *meter) idleLocked() time.Duration {
	if m.jobs > 0 {
		return m.idle
	}
	return m.idle + time.Since(m.idleSince)
}

func (m *meter) count(samples int, busy, loading, asleep time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.samples, m.busy, m.loading, m.asleep = m.samples+samples, m.busy+busy, m.loading+loading, m.asleep+asleep
	latest := max(busy/time.Duration(samples), 1)
	m.each = (cmp.Or(m.each, latest) + latest) / 2
}

func (m *meter) countProbe(ops []time.Duration, total time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, spent := range ops {
		m.shares[i] += float64(spent) / float64(max(total, spent, 1))
	}
	m.probes++
}

// read reads from the stage before, and counts as starved whatever part of that time the crew had no job.
func (m *meter) read(in stream, dst []element) (int, error) {
	m.mu.Lock()
	before := m.idleLocked()
	m.mu.Unlock()
	n, err := in.read(dst)
	m.mu.Lock()
	m.starved += m.idleLocked() - before
	m.mu.Unlock()
	return n, err
}
