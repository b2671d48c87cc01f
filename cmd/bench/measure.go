package main

import (
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	minExtraEpochs = 3                     // the fewest epochs that a measurement runs after the first
	pollPeriod     = 10 * time.Millisecond // rare enough to take no time from the contender
	minSpan        = 10 * pollPeriod       // below this, polling would decide the figure
)

// A method says how long, and how often, to measure.
type method struct {
	rounds int
	span   time.Duration
}

// A runner runs one contender on one workload, at a size.
type runner func(size int) (trace, error)

// measure takes one more measurement for r: the time that epochs after the first add to a run.
// It makes the run longer until they fill half the span.
func (m method) measure(w workload, run runner, r *result) error {
	each, err := estimate(w, run, r)
	if err != nil {
		return err
	}
	most := w.maxSize() - 1
	extra := min(max(minExtraEpochs, int(math.Round(m.span.Seconds()/each))), most)
	for {
		took, t, err := timeExtra(w, run, extra)
		switch {
		case err != nil:
			return err
		case took < max(m.span/2, minSpan) && extra < most:
			growth := float64(max(m.span, 2*minSpan)) / float64(max(took, minSpan))
			extra = min(int(math.Ceil(float64(extra)*growth)), most)
		case took < minSpan:
			return fmt.Errorf("%d more epochs took no time; are its lines written as epochs end?", extra)
		default:
			r.seconds = append(r.seconds, took.Seconds()/float64(extra))
			r.peakMemory, r.loss = max(r.peakMemory, t.peakMemory), t.loss
			return nil
		}
	}
}

// estimate is roughly the seconds of one more epoch or image. Before the first measurement it makes a short run to
// find out. That run also fills the caches of compiled code and exported models, so that the memory of a C++ compiler
// or of an exporter is in no peak.
func estimate(w workload, run runner, r *result) (float64, error) {
	if n := len(r.seconds); n > 0 {
		return r.seconds[n-1], nil
	}
	took, _, err := timeExtra(w, run, 1)
	return max(took, pollPeriod).Seconds(), err
}

// timeExtra is the time that extra epochs or images take, with the trace of the run that had them.
func timeExtra(w workload, run runner, extra int) (time.Duration, trace, error) {
	long, err := run(1 + extra)
	switch {
	case err != nil:
		return 0, long, err
	case w.predicts() && len(long.epochs) == 0: // pipe writes no line for an image
		short, err := run(1)
		return long.wall - short.wall, long, err
	case len(long.epochs) != 1+extra:
		return 0, long, fmt.Errorf("it reported %d of %d epochs", len(long.epochs), 1+extra)
	}
	return long.epochs[extra] - long.epochs[0], long, nil
}

// A result is one contender's measurements on one workload. It is zero if the contender did not run.
type result struct {
	samples    int
	seconds    []float64 // the time for that many samples, in each round
	peakMemory int64
	loss       *float64
	failed     bool
}

// rate is the median of the samples a second, or 0 if there is none.
func (r result) rate() float64 {
	if len(r.seconds) == 0 {
		return 0
	}
	return float64(r.samples) / median(r.seconds)
}

// String gives the rate, and its spread if there were several rounds.
func (r result) String() string {
	if r.failed {
		return "failed"
	}
	return formatNumber(r.rate()) + spread(r.seconds)
}

func median(values []float64) float64 {
	sorted, n := slices.Sorted(slices.Values(values)), len(values)
	return (sorted[(n-1)/2] + sorted[n/2]) / 2
}
