package main

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
)

// scripted is a contender on a clock of its own, which notes the sizes it is run at.
type scripted struct {
	startUp, each time.Duration
	silent        bool // it writes no lines
	sizes         []int
}

func (s *scripted) run(size int) (trace, error) {
	s.sizes = append(s.sizes, size)
	t := trace{wall: s.startUp, peakMemory: int64(size)}
	if len(s.sizes) == 1 {
		t.peakMemory = 1 << 30 // a compiler's
	}
	for range size {
		t.wall += s.each
		if !s.silent {
			t.epochs = append(t.epochs, t.wall)
		}
	}
	return t, nil
}

func TestAMeasurementLeavesOutStartUpAndFillsTheSpan(t *testing.T) {
	for name, c := range map[string]struct {
		w      workload
		each   time.Duration
		silent bool
		sizes  []int // of the run that does not count, and two rounds
	}{
		"slow epochs":       {workload{}, 2 * time.Second, false, []int{2, 4, 4}},
		"quick epochs":      {workload{}, 125 * time.Millisecond, false, []int{2, 33, 33}},
		"the most epochs":   {workload{}, time.Millisecond, false, []int{2, 401, 1000, 1000}},
		"images":            {workload{images: 30}, time.Second, true, []int{2, 1, 5, 1, 5, 1}},
		"a peer's images":   {workload{images: 30}, time.Second, false, []int{2, 5, 5}},
		"the end of a file": {workload{images: 30}, 50 * time.Millisecond, true, []int{2, 1, 30, 1, 30, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			s, r := scripted{startUp: time.Minute, each: c.each, silent: c.silent}, result{samples: 10}
			for range 2 {
				if err := (method{span: 4 * time.Second}).measure(c.w, s.run, &r); err != nil {
					t.Fatal(err)
				}
			}
			if !slices.Equal(s.sizes, c.sizes) {
				t.Errorf("it ran at sizes %v, want %v", s.sizes, c.sizes)
			}
			if got, want := r.String(), formatNumber(10/c.each.Seconds())+" (0%)"; got != want {
				t.Errorf("the result is %s, want %s", got, want)
			}
			if want := int64(slices.Max(c.sizes)); r.peakMemory != want {
				t.Errorf("the peak is %d, want that of the longest run, %d", r.peakMemory, want)
			}
		})
	}
}

func TestAContenderThatDoesNotDoTheWorkHasNoFigure(t *testing.T) {
	for want, run := range map[string]runner{
		"took no time":  (&scripted{startUp: time.Minute}).run,
		"1 of 2 epochs": func(int) (trace, error) { return trace{epochs: []time.Duration{time.Second}}, nil },
		"out of memory": func(int) (trace, error) { return trace{}, errors.New("out of memory") },
	} {
		var r result
		err := method{span: time.Second}.measure(workload{}, run, &r)
		if err == nil || !strings.Contains(err.Error(), want) || r.rate() != 0 {
			t.Errorf("got a rate of %v and the error %v, want %q", r.rate(), err, want)
		}
	}
}
