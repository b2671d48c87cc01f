package team

import (
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// tally counts the visits to each chunk without synchronising, so the race detector checks Run's ordering.
type tally struct {
	visits  []int
	busy    []atomic.Bool
	clashes atomic.Int32
	delay   time.Duration
}

func (c *tally) Do(chunk, worker int) {
	if c.busy[worker].Swap(true) {
		c.clashes.Add(1)
	}
	time.Sleep(c.delay)
	c.visits[chunk]++
	c.busy[worker].Store(false)
}

func TestEveryChunkRunsOnce(t *testing.T) {
	for _, size := range []int{0, 1, 2, 3, 7} {
		team := New(size)
		for round := range 400 {
			task := &tally{visits: make([]int, round%23), busy: make([]atomic.Bool, team.Size())}
			switch round % 100 {
			case 10:
				time.Sleep(3 * spinTime) // the workers park
			case 26:
				task.delay = 3 * spinTime // the caller may park
			}
			team.Run(len(task.visits), task)
			for chunk, visits := range task.visits {
				if visits != 1 {
					t.Fatalf("team of %d: chunk %d of %d ran %d times", size, chunk, len(task.visits), visits)
				}
			}
			if task.clashes.Load() > 0 {
				t.Fatalf("team of %d: two chunks ran at once as one worker", size)
			}
		}
		team.Close()
	}
}

type idle struct{}

func (idle) Do(int, int) {}

func TestRunAllocatesNothing(t *testing.T) {
	team := New(2)
	defer team.Close()
	if allocs := testing.AllocsPerRun(100, func() { team.Run(8, idle{}) }); allocs > 0 {
		t.Errorf("Run makes %v allocations", allocs)
	}
}

func BenchmarkRun(b *testing.B) {
	team := New(2)
	defer team.Close()
	for b.Loop() {
		team.Run(8, idle{})
	}
}
