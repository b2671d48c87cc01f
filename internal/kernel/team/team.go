// Package team is the worker pool of the CPU kernels: the counterpart of PyTorch's intra-op thread pool.
//
// Kernels last from microseconds to milliseconds, which is too short to wake a thread for each. So workers spin
// between tasks, yielding to any goroutine that has work, and park only after a pause.
package team

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// Task is work in chunks that may run in any order, or at once.
type Task interface {
	// Do runs one chunk. No other call in progress has the same worker, a number below the team's size.
	Do(chunk, worker int)
}

// Team is a set of workers, of which the caller of Run is number 0.
//
// One goroutine uses a team at a time, except that a team of one holds no state and may be shared.
type Team struct {
	workers   []workerState
	rehearsal *rehearsal // or nil
	exited    sync.WaitGroup
	closed    atomic.Bool
	task      Task          // read only by a worker that holds one of its chunks
	round     atomic.Uint64 // counts the calls of Run and Close
	_         cacheLine
	pending   atomic.Int64 // chunks that have not finished
	_         cacheLine
}

// cacheLine keeps apart words that different cores write.
type cacheLine [128]byte

type workerState struct {
	chunks chunkRange
	waiter waiter
	_      cacheLine
}

// New starts a team of n workers, or of one if n is less. Close stops it.
func New(n int) *Team {
	t := &Team{}
	if n <= 1 {
		return t
	}
	t.workers = make([]workerState, n)
	if Rehearse != nil {
		t.rehearsal = &rehearsal{report: Rehearse}
		return t
	}
	for i := range t.workers {
		t.workers[i].waiter.wakeUp = make(chan struct{}, 1)
	}
	for worker := 1; worker < n; worker++ {
		t.exited.Go(func() { t.serve(worker) })
	}
	return t
}

// Size is the number of workers.
func (t *Team) Size() int { return max(len(t.workers), 1) }

// Close stops the workers and waits for them.
func (t *Team) Close() {
	if t.Size() > 1 {
		t.closed.Store(true)
		t.announce(t.Size())
		t.exited.Wait()
	}
}

// Run does chunks 0 to chunks-1 of task, and returns when all are done. It allocates nothing if task is a pointer.
//
// Each worker starts on its own consecutive share of the chunks, so that one kernel finds the last one's results
// in the same core's cache, and then steals what others have left. Run never waits for a worker that has not begun.
func (t *Team) Run(chunks int, task Task) {
	workers := min(t.Size(), chunks)
	if workers <= 1 {
		for chunk := range chunks {
			task.Do(chunk, 0)
		}
		return
	}
	if t.rehearsal != nil {
		t.rehearsal.run(chunks, workers, task)
		return
	}
	t.task = task
	t.pending.Store(int64(chunks))
	for i := range workers {
		t.workers[i].chunks.assign(i*chunks/workers, (i+1)*chunks/workers)
	}
	t.announce(workers)
	t.work(0)
	t.workers[0].waiter.await(func() bool { return t.pending.Load() == 0 })
}

// announce starts a round, and wakes the first workers if they are parked.
func (t *Team) announce(workers int) {
	t.round.Add(1)
	for i := 1; i < workers; i++ {
		t.workers[i].waiter.wake()
	}
}

func (t *Team) serve(worker int) {
	var seen uint64
	for {
		t.workers[worker].waiter.await(func() bool { return t.round.Load() != seen })
		if seen = t.round.Load(); t.closed.Load() {
			return
		}
		t.work(worker)
	}
}

// work does chunks until none is unclaimed.
func (t *Team) work(worker int) {
	var done int64
	for i := range t.workers {
		chunks, own := &t.workers[(worker+i)%len(t.workers)].chunks, i == 0
		for chunk, ok := chunks.claim(own); ok; chunk, ok = chunks.claim(own) {
			t.task.Do(chunk, worker)
			done++
		}
	}
	if done > 0 && t.pending.Add(-done) == 0 {
		t.workers[0].waiter.wake()
	}
}

// chunkRange is a range of unclaimed chunks, with both ends in one word.
type chunkRange struct{ ends atomic.Uint64 }

func (s *chunkRange) assign(from, to int) { s.ends.Store(uint64(from)<<32 | uint64(to)) }

// claim takes the first chunk for the range's owner, or the last for another worker.
func (s *chunkRange) claim(own bool) (chunk int, ok bool) {
	for {
		ends := s.ends.Load()
		from, to := int(ends>>32), int(uint32(ends))
		switch {
		case from == to:
			return 0, false
		case own && s.ends.CompareAndSwap(ends, ends+1<<32):
			return from, true
		case !own && s.ends.CompareAndSwap(ends, ends-1):
			return to - 1, true
		}
	}
}

// waiter lets one goroutine wait for a condition.
type waiter struct {
	parked atomic.Bool
	wakeUp chan struct{} // holds one signal, which may be stale
}

const (
	spinTime      = 300 * time.Microsecond // a few times the cost of parking and waking a thread
	pollsPerYield = 200                    // a few microseconds
)

// await returns once ready holds. Whoever makes it hold must then call wake.
func (s *waiter) await(ready func() bool) {
	if poll(ready) {
		return
	}
	for start := time.Now(); time.Since(start) < spinTime; {
		if runtime.Gosched(); poll(ready) {
			return
		}
	}
	for s.parked.Store(true); !ready(); s.parked.Store(true) {
		<-s.wakeUp
	}
	s.parked.Store(false)
}

func poll(ready func() bool) bool {
	for range pollsPerYield {
		if ready() {
			return true
		}
		pause()
	}
	return false
}

func (s *waiter) wake() {
	if s.parked.Load() && s.parked.Swap(false) {
		select {
		case s.wakeUp <- struct{}{}:
		default:
		}
	}
}
