package train

import (
	"slices"
	"time"

	"github.com/pipe/pipe/stages"
)

// Timing measures training, without validation and callbacks.
type Timing struct {
	Samples int
	Elapsed time.Duration
	Waited  time.Duration // by the device, for input
	Input   stages.Stats
}

// Rate is the samples in a second.
func (t Timing) Rate() float64 { return float64(t.Samples) / max(t.Elapsed.Seconds(), 1e-9) }

// WaitShare is the share of the time in which the device waited for input.
func (t Timing) WaitShare() float64 { return t.Waited.Seconds() / max(t.Elapsed.Seconds(), 1e-9) }

// Plus joins t and a later Timing, of another iterator over the same stages. The times of the stages and of their parts
// add up, and the numbers that were tuned are the later one's.
func (t Timing) Plus(later Timing) Timing {
	sum := Timing{Samples: t.Samples + later.Samples, Elapsed: t.Elapsed + later.Elapsed, Waited: t.Waited + later.Waited, Input: later.Input}
	sum.Input.Elements, sum.Input.Waited = t.Input.Elements+later.Input.Elements, t.Input.Waited+later.Input.Waited
	sum.Input.Stages = slices.Clone(later.Input.Stages)
	for i, earlier := range t.Input.Stages {
		s := &sum.Input.Stages[i]
		s.Samples, s.Busy, s.Asleep = s.Samples+earlier.Samples, s.Busy+earlier.Busy, s.Asleep+earlier.Asleep
		s.Starved, s.Blocked, s.Parts = s.Starved+earlier.Starved, s.Blocked+earlier.Blocked, slices.Clone(s.Parts)
		for j, part := range earlier.Parts {
			s.Parts[j].Busy += part.Busy
		}
	}
	return sum
}

// clock times a period of training.
type clock struct {
	run    *Run
	reader *Reader
	start  time.Time
	busy   time.Duration
}

func (r *Run) startClock(reader *Reader) *clock {
	reader.samples, reader.waited = 0, 0
	return &clock{r, reader, time.Now(), r.Mesh.Busy()}
}

// without leaves the time of f out.
func (c *clock) without(f func() error) error {
	start := time.Now()
	defer func() { c.start = c.start.Add(time.Since(start)) }()
	return f()
}

// stop adds the period to the run's Timing, and gives it. While the host waits for a batch, a GPU may still be at
// work on earlier ones, so the wait counts only as far as the device was idle.
func (c *clock) stop() Timing {
	t := Timing{Samples: c.reader.samples, Elapsed: time.Since(c.start)}
	t.Waited = max(min(c.reader.waited, t.Elapsed-(c.run.Mesh.Busy()-c.busy)), 0)
	total := &c.run.Timing
	total.Samples, total.Elapsed, total.Waited = total.Samples+t.Samples, total.Elapsed+t.Elapsed, total.Waited+t.Waited
	return t
}
