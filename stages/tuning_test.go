package stages

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// consume runs a dataset against a device that takes step over each batch. It needs the clock of a synctest bubble.
func consume(t *testing.T, d *Dataset, o Options, step, total time.Duration) Stats {
	t.Helper()
	it := open(t, d, o)
	defer it.Close()
	for start := time.Now(); time.Since(start) < total; time.Sleep(step) {
		readPass(t, it, 1)
	}
	return it.Stats()
}

func TestAutoWorkersKeepUpWithTheBestFixedCount(t *testing.T) {
	for _, c := range []struct {
		batch    int
		prefetch string
		step     time.Duration
	}{{16, ", prefetch", 10 * time.Millisecond}, {16, "", 10 * time.Millisecond}, {1, ", prefetch", time.Millisecond}} {
		synctest.Test(t, func(t *testing.T) {
			run := func(workers string) Stats {
				stages := fmt.Sprintf("repeat, map: {ops: [delay: 7ms], workers: %s}, batch: %d%s", workers, c.batch, c.prefetch)
				return consume(t, dataset(t, numbers(64), stages, true), Options{}, c.step, 4*time.Second)
			}
			best := max(run("16").Elements, run("64").Elements)
			if auto := run("auto"); float64(auto.Elements) < 0.95*float64(best) || !auto.Stages[0].Tuned {
				t.Errorf("%+v: auto gave %d batches and a fixed count %d: %+v", c, auto.Elements, best, auto)
			}
		})
	}
}

func TestPrefetchingOverlapsInputWithTheDevice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := load(t, spec(numbers(64), "repeat, map: {ops: [delay: 5ms], workers: 1}, prefetch: 9, batch: 4", true), nil)
		written := d.Train
		for p, want := range map[Prefetch]int{{}: 25, {To: Host, Buffer: 2}: 49, {To: Device, Pinned: true}: 49} {
			d.Train = written.WithPrefetch(p)
			train, _ := d.mustCompile(t, Part{})
			if got := consume(t, train, Options{}, 20*time.Millisecond, time.Second).Elements; got != want || train.Prefetch() != p {
				t.Errorf("%+v gave %d batches in a second, as %+v; want %d", p, got, train.Prefetch(), want)
			}
		}
	})
}

func TestStatsNameWhatIsSlow(t *testing.T) {
	for _, fuse := range []bool{true, false} {
		for _, c := range []struct{ read, delay, want string }{{"9ms", "1ms", "photos"}, {"1ms", "9ms", "delay"}} {
			synctest.Test(t, func(t *testing.T) {
				d := dataset(t, "{photos: {count: 64, takes: "+c.read+"}}",
					"repeat, map: {ops: [resize: 4, delay: "+c.delay+"], workers: 2}, batch: 4, prefetch: 2", fuse)
				stats := consume(t, d, Options{}, time.Millisecond, time.Second)
				stage, work := stats.Slowest()
				if work.Name != c.want || work.Source != (c.want == "photos") || stage.Asleep < stage.Busy*9/10 || stats.Waited < 900*time.Millisecond {
					t.Errorf("the slowest is %+v, want %s, in %+v", work, c.want, stats)
				}
				if last := stats.Stages[len(stats.Stages)-1]; !fuse && last.Starved < 800*time.Millisecond {
					t.Errorf("the stage after the slow one was not starved: %+v", last)
				}
			})
		}
	}
}

func TestSlowConsumerLeavesTheStagesBlocked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var traced time.Duration
		trace := func(s Span) {
			mu.Lock()
			defer mu.Unlock()
			traced += s.End.Sub(s.Start)
		}
		d := dataset(t, numbers(64), "repeat, map: [delay: 1ms], batch: 4, prefetch", true)
		stats := consume(t, d, Options{Trace: trace}, 100*time.Millisecond, 3*time.Second)
		stage := stats.Stages[0]
		if stats.Waited > 5*time.Millisecond || stage.Blocked < 2800*time.Millisecond || stage.Workers != 1 || traced != stage.Busy {
			t.Errorf("got %+v, with %v traced", stats, traced)
		}
	})
}
