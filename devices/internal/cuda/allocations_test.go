//go:build !race && !cu

package cuda_test

import "testing"

func TestSteadyStepAllocatesNothing(t *testing.T) {
	f := newFeed(t, ownKernels(t, "").open(0))
	check(t, f.steps(2, keepAll))
	if n := testing.AllocsPerRun(10, func() { check(t, f.steps(2, keepAll)) }); n != 0 {
		t.Errorf("two steps make %v allocations", n)
	}
}
