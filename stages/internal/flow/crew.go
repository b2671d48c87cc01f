package flow

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipe/pipe/internal/cores"
	"github.com/pipe/pipe/stages/internal/sample"
)

const (
	// taskTime is about how long a task should take: enough to dwarf the cost of waking a worker and of timing it.
	taskTime   = 200 * time.Microsecond
	probePause = 5 * time.Millisecond // the least between a worker's probes
	clockCost  = 50 * time.Nanosecond
)

// job is some samples for a crew to make, in any order.
type job struct {
	do     func(m *maker, i int) error
	finish func() // called by the worker that ends the last task
	errs   []error
	left   atomic.Int64
}

// firstError does not depend on which worker was fastest.
func (j *job) firstError() error {
	for _, err := range j.errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// task is a range of a job's samples.
type task struct {
	job      *job
	from, to int
}

// crew is the workers that follow one recipe. Jobs share a single queue of tasks, so a worker runs on into the next
// job while another is held up by a slow sample.
type crew struct {
	run    *run
	name   string
	recipe recipe
	depth  int // the most jobs that it can have at once
	tasks  chan task
	meter  meter

	size  atomic.Int64 // workers numbered from here on retire
	mu    sync.Mutex
	alive []bool
}

func (r *run) newCrew(name string, recipe recipe, depth int) *crew {
	c := &crew{run: r, name: name, recipe: recipe, depth: depth, tasks: make(chan task, 256)}
	c.meter.init(len(recipe.chain.Kinds))
	r.crews = append(r.crews, c)
	if recipe.workers > 0 {
		c.resize(recipe.workers)
	} else {
		c.resize(cores.Count())
	}
	return c
}

func (c *crew) resize(size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.size.Store(int64(size))
	c.alive = append(c.alive, make([]bool, max(size-len(c.alive), 0))...)
	for id := range size {
		if !c.alive[id] {
			c.alive[id] = true
			c.run.goroutines.Go(func() { c.work(id) })
		}
	}
}

// retires reports whether a worker is no longer wanted, and if so strikes it off.
func (c *crew) retires(id int) bool {
	if int64(id) < c.size.Load() {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.alive[id] = int64(id) < c.size.Load()
	return !c.alive[id]
}

// submit queues the n samples of a job.
func (c *crew) submit(j *job, n int) error {
	j.errs = sample.Zeroed(j.errs, n)
	j.left.Store(int64(n))
	step := 1
	if each := c.meter.begin(n); each > 0 {
		step = max(int(taskTime/each), 1)
	}
	for from := 0; from < n; from += step {
		select {
		case c.tasks <- task{j, from, min(from+step, n)}:
		case <-c.run.ctx.Done():
			return c.run.ctx.Err()
		}
	}
	return nil
}

func (c *crew) work(id int) {
	w := worker{crew: c, track: fmt.Sprintf("%s, worker %d", c.name, id), spent: make([]time.Duration, len(c.recipe.chain.Kinds))}
	defer w.close()
	for !c.retires(id) {
		select {
		case t := <-c.tasks:
			w.perform(t)
			if t.job.left.Add(int64(t.from-t.to)) == 0 {
				c.meter.end()
				t.job.finish()
			}
		case <-c.run.ctx.Done():
			return
		}
	}
}

// worker is the state of one of a crew's goroutines.
type worker struct {
	*crew
	track     string
	maker     *maker // made for the first task
	spent     []time.Duration
	nextProbe time.Time
}

func (w *worker) perform(t task) {
	if err := w.prepare(); err != nil {
		t.job.errs[t.from] = err
		return
	}
	start, n := time.Now(), t.to-t.from
	w.maker.timed, w.maker.loading = true, 0
	for i := t.from; i < t.to; i++ {
		if t.job.errs[i] = w.run.ctx.Err(); t.job.errs[i] != nil {
			return
		}
		if i == t.from && start.After(w.nextProbe) {
			t.job.errs[i] = w.probe(t.job, i)
		} else {
			t.job.errs[i] = t.job.do(w.maker, i)
		}
	}
	end := time.Now()
	busy := end.Sub(start)
	w.meter.count(n, busy, min(w.maker.loading*time.Duration(n), busy), w.maker.takeWaited())
	w.run.trace(Span{Track: w.track, Name: w.name, Start: start, End: end})
}

func (w *worker) prepare() (err error) {
	if w.maker == nil {
		w.maker, err = w.recipe.newMaker(w.run)
	}
	return err
}

// probe makes a sample while timing each op. Probes are spaced so that reading the clock takes a 200th of the time at most.
func (w *worker) probe(j *job, i int) error {
	clear(w.spent)
	start := time.Now()
	w.maker.runner.StartTiming(w.spent)
	err := j.do(w.maker, i)
	readings := w.maker.runner.StopTiming()
	w.meter.countProbe(w.spent, time.Since(start)-w.maker.loading)
	w.nextProbe = start.Add(probePause + 200*time.Duration(readings)*clockCost)
	return err
}

func (w *worker) close() {
	if w.maker == nil {
		return
	}
	if err := w.maker.loader.close(); err != nil {
		w.run.logger.Warn("could not close the source", "dataset", w.run.plan.Name, "error", err)
	}
}
