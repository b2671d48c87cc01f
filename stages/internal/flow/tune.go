package flow

import (
	"math"
	"time"

	"github.com/pipe/pipe/internal/cores"
	"github.com/pipe/pipe/stages/internal/sample"
)

const (
	// memoryBudget is the memory that tuning may spend on slots, and again on each pool's extra workers.
	memoryBudget  = 128 << 20
	initialBuffer = 2
	maxBuffer     = 16
	maxWorkers    = 256
	// headroom is the ratio of the workers started to those that would just keep up on average.
	headroom = 1.5
	// The tuner adjusts often at first, and then at growing intervals.
	firstInterval, maxInterval = 5 * time.Millisecond, 200 * time.Millisecond
)

// AutoBuffer is the most elements of size samples each that a tuned buffer may hold.
func AutoBuffer(fields []sample.Field, size int) int {
	return min(max(memoryBudget/(size*SampleBytes(fields))-1, initialBuffer), maxBuffer)
}

// SampleBytes is the size of a sample, with a guess for fields whose size varies.
func SampleBytes(fields []sample.Field) int {
	bytes := 1
	for _, f := range fields {
		if f.Type.Shape.Known() {
			bytes += f.Type.Bytes()
		} else {
			bytes += 1 << 20
		}
	}
	return bytes
}

// poolLoad is the recent timings from which a pool's size is computed. They all cover the same elements.
type poolLoad struct {
	busy, asleep float64 // seconds, summed over the pool's workers
	consuming    float64 // the consumer's seconds outside Next; 0 if input cannot overlap with them
	cores        int
	maxUseful    int // more workers than this would have no sample to work on, or no memory
}

// workers returns the number of workers that keeps up with the consumer. Workers that compute are limited to the number
// of cores, which they share with the kernels. A worker that waits for storage 90% of the time needs only a tenth of a core.
func (l poolLoad) workers() int {
	most := float64(l.cores)
	if asleep := l.asleep / l.busy; asleep > 0.25 {
		most /= max(1-asleep, 1e-3)
	}
	if l.consuming > 0 {
		most = min(most, math.Ceil(headroom*l.busy/l.consuming))
	}
	return max(min(int(most), l.maxUseful), 1)
}

// tuner chooses the workers and the buffer where a spec says auto, as tf.data's AUTOTUNE does. It computes them from
// measured times and does not search, so it converges within a batch or two and is not misled by noise.
type tuner struct {
	it    *Iterator
	pools []poolHistory

	last                        time.Time // when the buffer was last sized
	elements                    int64
	waiting, consuming, blocked time.Duration // totals at that time
	recentConsuming             float64       // a decaying sum of the consumer's seconds
}

type poolHistory struct {
	busy, asleep time.Duration // totals
	load         poolLoad
	waited       time.Duration // asleep, when the downloads were last sized
}

func newTuner(it *Iterator) *tuner {
	return &tuner{it: it, pools: make([]poolHistory, len(it.run.pools)), last: time.Now()}
}

func (t *tuner) tune() {
	pause := firstInterval
	timer := time.NewTimer(pause)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
			t.adjust()
		case <-t.it.run.ctx.Done():
			return
		}
		pause = min(pause+pause/4, maxInterval)
		timer.Reset(pause)
	}
}

// decay adds the latest interval to an exponentially decaying sum.
func decay(sum float64, latest time.Duration) float64 { return 0.75*sum + latest.Seconds() }

func (t *tuner) adjust() {
	elements, consuming := t.it.elements.Load(), time.Duration(t.it.consuming.Load())
	if elements > 0 && elements == t.elements {
		return // The consumer is in the middle of something, and its time is not known yet.
	}
	if t.it.run.plan.Buffer > 0 {
		t.recentConsuming = decay(t.recentConsuming, consuming-t.consuming)
	}
	t.elements, t.consuming = elements, consuming
	for i, pool := range t.it.run.pools {
		t.sizeDownloads(pool, &t.pools[i])
		if pool.mapPlan.workers == 0 {
			t.sizePool(pool, &t.pools[i])
		}
	}
	if t.it.run.plan.Tuned {
		t.sizeBuffer()
	}
}

func (t *tuner) sizePool(pool *workerPool, h *poolHistory) {
	pool.metrics.mu.Lock()
	busy, asleep, largestJob := pool.metrics.busy, pool.metrics.asleep, pool.metrics.largestJob
	pool.metrics.mu.Unlock()
	if busy == h.busy {
		return
	}
	cores, scratch := cores.Count(), SampleBytes(pool.mapPlan.chain.In)+SampleBytes(pool.mapPlan.chain.Out)
	depth := pool.maxJobs
	if t.elements < 2 { // Until the consumer's pace is known, aim no further than the first buffer.
		depth = min(depth, initialBuffer)
	}
	h.load = poolLoad{
		busy: decay(h.load.busy, busy-h.busy), asleep: decay(h.load.asleep, asleep-h.asleep), consuming: t.recentConsuming,
		cores: cores, maxUseful: min(largestJob*depth, max(memoryBudget/scratch, cores), max(maxWorkers, cores)),
	}
	h.busy, h.asleep = busy, asleep
	// Starting a worker costs memory, so a pool shrinks only when it is far too large or has more workers than cores.
	if want, size := h.load.workers(), int(pool.size.Load()); want > size || want <= size/2 || want <= cores && size > cores {
		pool.resize(want)
	}
}

// sizeDownloads doubles how far a pool downloads ahead, and with that the requests at once, while its workers still wait.
func (t *tuner) sizeDownloads(pool *workerPool, h *poolHistory) {
	pool.metrics.mu.Lock()
	asleep := pool.metrics.asleep
	pool.metrics.mu.Unlock()
	if ahead := pool.ahead.Load(); asleep-h.waited > firstInterval {
		pool.ahead.Store(min(2*ahead, maxAhead))
	}
	h.waited = asleep
}

// sizeBuffer prefetches enough elements to occupy every worker. It adds one more if the consumer has waited although
// the buffer has also been full, because a longer queue evens out such an uneven pace.
func (t *tuner) sizeBuffer() {
	p, now := t.it.producer, time.Now()
	m := &p.pool.metrics
	m.mu.Lock()
	blocked := m.idleLocked() - m.starved
	m.mu.Unlock()
	waiting, notable := time.Duration(t.it.waiting.Load()), now.Sub(t.last)/20
	buffer := int(p.buffer.Load())
	if waiting-t.waiting > notable && blocked-t.blocked > notable {
		buffer++
	}
	size := max(p.run.plan.batchSize, 1)
	p.grow(min(max(buffer, (int(p.pool.size.Load())+size-1)/size+1), p.run.plan.Buffer))
	t.last, t.waiting, t.blocked = now, waiting, blocked
}
