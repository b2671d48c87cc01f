package cuda_test

import (
	"slices"
	"testing"
)

// Whether work is done at once or as late as possible, the order in which it happens to run does not matter.
func TestStandInCatchesEachRemovedWait(t *testing.T) {
	for name, c := range map[string]struct {
		skip    int
		finding string
	}{
		"a step that does not wait for its batch":    {skipComputeWait, "neither waits for the other"},
		"an upload that does not wait for the step":  {skipCopyWait, "neither waits for the other"},
		"a refill that does not wait for its upload": {skipHostWait, "pinned memory is refilled"},
	} {
		for _, settings := range slices.Repeat([]string{"hold=0", "hold=1"}, 5) {
			t.Run(name, func(t *testing.T) {
				r := ownKernels(t, settings)
				r.Expect(c.finding)
				wantError(t, newFeed(t, r.open(0)).steps(4, c.skip), "CUDA_ERROR_LAUNCH_FAILED")
			})
		}
	}
}

func TestStepsAreQueuedWithoutWaiting(t *testing.T) {
	r := ownKernels(t, "hold=1")
	f := newFeed(t, r.open(0))
	check(t, f.step(0, keepAll), f.step(1, keepAll), f.step(2, keepAll))
	before := r.Count("kernel")
	check(t, f.compute.Sync())
	if after := r.Count("kernel"); before != 0 || after != 6 {
		t.Errorf("%d kernels had run before Sync and %d after, want 0 and 6", before, after)
	}
}
