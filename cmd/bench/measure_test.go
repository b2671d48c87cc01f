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
	sizes         []int
}

func (s *scripted) run(size int) (trace, error) {
	s.sizes = append(s.sizes, size)
	t := trace{wall: s.startUp, peakMemory: int64(size)}
	for range size {
		t.wall += s.each
		t.epochs = append(t.epochs, t.wall)
	}
	return t, nil
}

func TestAMeasurementLeavesOutStartUpAndFillsTheSpan(t *testing.T) {
	for name, c := range map[string]struct {
		w     workload
		each  time.Duration
		sizes []int // of two rounds
	}{
		"slow epochs":       {workload{}, 2 * time.Second, []int{4, 4}},
		"quick epochs":      {workload{}, 125 * time.Millisecond, []int{4, 33, 33}},
		"the most epochs":   {workload{}, time.Millisecond, []int{4, 121, 1000, 1000}},
		"images":            {workload{predicts: true}, time.Second, []int{4, 1, 5, 1}},
		"the end of a file": {workload{predicts: true}, 50 * time.Millisecond, []int{4, 1, 30, 1, 30, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			s, r := scripted{startUp: time.Minute, each: c.each}, result{samples: 10}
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
		"1 of 4 epochs": func(int) (trace, error) { return trace{epochs: []time.Duration{time.Second}}, nil },
		"out of memory": func(int) (trace, error) { return trace{}, errors.New("out of memory") },
	} {
		var r result
		err := method{span: time.Second}.measure(workload{}, run, &r)
		if err == nil || !strings.Contains(err.Error(), want) || r.rate() != 0 {
			t.Errorf("got a rate of %v and the error %v, want %q", r.rate(), err, want)
		}
	}
}
