package main

import (
	"slices"
	"testing"
	"time"
)

func TestALoopEndsWithItsBusiestCore(t *testing.T) {
	const ms = time.Millisecond
	if got, want := newLoop(20*ms, slices.Repeat([]time.Duration{ms}, 17)), (loop{3 * ms, 17 * ms, 0, 2*ms + handOver}); got != want {
		t.Errorf("17 pieces give %+v, want %+v", got, want)
	}
	if got, want := newLoop(6*ms, []time.Duration{ms, 5 * ms}), (loop{0, 6 * ms, 6 * ms, 5*ms + handOver}); got != want {
		t.Errorf("2 pieces give %+v, want %+v", got, want)
	}
}

func TestARehearsalSeesTheLoopsOfAWorkload(t *testing.T) {
	b := &bench{dir: t.TempDir()}
	if err := b.unpack(t.Context()); err != nil {
		t.Fatal(err)
	}
	loops, err := b.rehearse(t.Context(), workload{name: "resnet-infer", images: 3})
	if sum := sumLoops(loops); err != nil || len(loops) < 3*18 || sum.span >= sum.work {
		t.Errorf("it saw %d loops, which come to %+v, and the error %v", len(loops), sum, err)
	}
}
