package flow

import (
	"testing"
	"time"
)

// BenchmarkCounters does all the counting of a batch that is one task. Compare it with a batch of BenchmarkDrain.
func BenchmarkCounters(b *testing.B) {
	var m poolMetrics
	m.init(0)
	in, dst := &indexStream{run: &run{runState: &runState{ctx: b.Context()}}, size: 1 << 62}, make([]element, 1)
	timed := func() time.Duration { return time.Since(time.Now()) }
	for b.Loop() {
		_, _ = m.read(in, dst)
		m.begin(1)
		m.count(1, timed(), timed(), 0) // the task, and its first sample's loading
		m.end()
		timed() // Next
	}
}
