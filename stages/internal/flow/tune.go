package flow

import (
	"math"
	"time"

	"github.com/pipe/pipe/internal/cores"
	"github.com/pipe/pipe/stages/internal/sample"
)

const (
	// budget is the memory that tuning may spend on slots, and again on each crew's extra workers.
	budget      = 128 << 20
	firstBuffer = 2
	maxBuffer   = 16
	maxWorkers  = 256
	// headroom is how many more workers there are than would just keep up on average.
	headroom = 1.5
	// The tuner looks often at first, and then less and less.
	firstLook, slowestLook = 5 * time.Millisecond, 200 * time.Millisecond
)

// AutoBuffer is the most elements of size samples each that a tuned buffer may hold.
func AutoBuffer(fields []sample.Field, size int) int {
	return min(max(budget/(size*sampleBytes(fields))-1, firstBuffer), maxBuffer)
}

// sampleBytes is the size of a sample, with a guess for fields whose size varies.
func sampleBytes(fields []sample.Field) int {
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

// load is what a crew's size follows from: times of late, over the same elements.
type load struct {
	busy, asleep float64 // of the crew's workers together
	consuming    float64 // of the consumer, outside Next; 0 where input cannot overlap with it
	cores        int
	room         int // workers beyond this would have no sample to work on, or no memory
}

// workers is the number that keeps up with the consumer. Workers that compute are held to the number of
// cores, which they share with the kernels; workers that sleep nine tenths of the time need a tenth of one each.
func (l load) workers() int {
	most := float64(l.cores)
	if asleep := l.asleep / l.busy; asleep > 0.25 {
		most /= max(1-asleep, 1e-3)
	}
	if l.consuming > 0 {
		most = min(most, math.Ceil(headroom*l.busy/l.consuming))
	}
	return max(min(int(most), l.room), 1)
}

// tuner sets the sizes that a spec leaves to it. It works them out from measured times and never searches,
// so it is settled within a batch or two, and noise does not lead it astray.
type tuner struct {
	it    *Iterator
	crews []crewHistory

	last                       time.Time // of the latest look that found progress
	elements                   int64
	waiting, consuming, blocks time.Duration // totals at that time
	recent                     float64       // the consumer's time of late
}

type crewHistory struct {
	busy, asleep time.Duration // totals
	load         load
}

func newTuner(it *Iterator) *tuner {
	return &tuner{it: it, crews: make([]crewHistory, len(it.run.crews)), last: time.Now()}
}

func (t *tuner) tune() {
	pause := firstLook
	timer := time.NewTimer(pause)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
			t.look()
		case <-t.it.run.ctx.Done():
			return
		}
		pause = min(pause+pause/4, slowestLook)
		timer.Reset(pause)
	}
}

// fade adds the latest stretch to a sum in which earlier ones count less and less.
func fade(sum float64, latest time.Duration) float64 { return 0.75*sum + latest.Seconds() }

func (t *tuner) look() {
	elements, consuming := t.it.elements.Load(), time.Duration(t.it.consuming.Load())
	if elements > 0 && elements == t.elements {
		return // The consumer is in the middle of something, and its time is not known yet.
	}
	if t.it.run.plan.Buffer > 0 {
		t.recent = fade(t.recent, consuming-t.consuming)
	}
	t.elements, t.consuming = elements, consuming
	for i, c := range t.it.run.crews {
		if c.recipe.workers == 0 {
			t.sizeCrew(c, &t.crews[i])
		}
	}
	if t.it.run.plan.Tuned {
		t.sizeBuffer()
	}
}

func (t *tuner) sizeCrew(c *crew, h *crewHistory) {
	c.meter.mu.Lock()
	busy, asleep, largestJob := c.meter.busy, c.meter.asleep, c.meter.largestJob
	c.meter.mu.Unlock()
	if busy == h.busy {
		return
	}
	cores, scratch := cores.Count(), sampleBytes(c.recipe.chain.In)+sampleBytes(c.recipe.chain.Out)
	depth := c.depth
	if t.elements < 2 { // Until the consumer's pace is known, aim no further than the first buffer.
		depth = min(depth, firstBuffer)
	}
	h.load = load{
		busy: fade(h.load.busy, busy-h.busy), asleep: fade(h.load.asleep, asleep-h.asleep), consuming: t.recent,
		cores: cores, room: min(largestJob*depth, max(budget/scratch, cores), max(maxWorkers, cores)),
	}
	h.busy, h.asleep = busy, asleep
	// Starting a worker costs memory, so a crew shrinks only when it is far too large, or crowds the cores.
	if want, size := h.load.workers(), int(c.size.Load()); want > size || want <= size/2 || want <= cores && size > cores {
		c.resize(want)
	}
}

// sizeBuffer keeps enough under way for every worker. It adds one if the consumer has waited although
// the buffer has also been full: the two sides then keep uneven pace, which a longer queue evens out.
func (t *tuner) sizeBuffer() {
	f, now := t.it.feeder, time.Now()
	m := &f.crew.meter
	m.mu.Lock()
	blocks := m.idleLocked() - m.starved
	m.mu.Unlock()
	waiting, notable := time.Duration(t.it.waiting.Load()), now.Sub(t.last)/20
	buffer := int(f.buffer.Load())
	if waiting-t.waiting > notable && blocks-t.blocks > notable {
		buffer++
	}
	size := max(f.run.plan.batchSize, 1)
	f.grow(min(max(buffer, (int(f.crew.size.Load())+size-1)/size+1), f.run.plan.Buffer))
	t.last, t.waiting, t.blocks = now, waiting, blocks
}
