package flow

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipe/pipe/internal/cores"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/stages/internal/sample"
)

const (
	// taskTime is about how long a task should take. It is long enough that waking a worker and timing it cost little.
	taskTime        = 200 * time.Microsecond
	profileInterval = 5 * time.Millisecond // the shortest time between two samples that a worker profiles
	clockCost       = 50 * time.Nanosecond
)

// job is a set of samples for a pool to build, in any order.
type job struct {
	do     func(b *sampleBuilder, i int) error
	finish func() // called by the worker that ends the last task
	paired bool   // whether samples 2i and 2i+1 must go to one worker
	errs   []error
	left   atomic.Int64
}

// firstError returns the error of the lowest-numbered sample, so that it does not depend on which worker was fastest.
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

// workerPool is the goroutines that carry out one mapPlan. All jobs share one queue of tasks, so a worker moves on to
// the next job while another is held up by a slow sample.
type workerPool struct {
	run     *run
	name    string
	mapPlan mapPlan
	maxJobs int // the most jobs that it can have at once
	tasks   chan task
	metrics poolMetrics

	ahead atomic.Int64 // the samples that are downloaded before a worker needs them; 0 if none is remote
	size  atomic.Int64 // the wanted number of workers; those with a higher id exit
	mu    sync.Mutex
	alive []bool
}

func (r *run) newWorkerPool(name string, plan mapPlan, maxJobs int) *workerPool {
	p := &workerPool{run: r, name: name, mapPlan: plan, maxJobs: maxJobs, tasks: make(chan task, 256)}
	p.metrics.init(plan.ops())
	r.pools = append(r.pools, p)
	if plan.workers > 0 {
		p.resize(plan.workers)
	} else {
		p.resize(cores.Count())
	}
	return p
}

func (p *workerPool) resize(size int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.size.Store(int64(size))
	p.alive = append(p.alive, make([]bool, max(size-len(p.alive), 0))...)
	for id := range size {
		if !p.alive[id] {
			p.alive[id] = true
			p.run.goroutines.Go(func() { p.work(id) })
		}
	}
}

// shouldExit reports whether a worker is no longer wanted, and if so marks it as gone.
func (p *workerPool) shouldExit(id int) bool {
	if int64(id) < p.size.Load() {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.alive[id] = int64(id) < p.size.Load()
	return !p.alive[id]
}

// submit queues the n samples of a job.
func (p *workerPool) submit(j *job, n int) error {
	j.errs = sample.Zeroed(j.errs, n)
	j.left.Store(int64(n))
	step := 1
	if each := p.metrics.begin(n); each > 0 {
		step = max(int(taskTime/each), 1)
	}
	if j.paired {
		step += step % 2
	}
	for from := 0; from < n; from += step {
		select {
		case p.tasks <- task{j, from, min(from+step, n)}:
		case <-p.run.ctx.Done():
			return p.run.ctx.Err()
		}
	}
	return nil
}

func (p *workerPool) work(id int) {
	w := worker{pool: p, track: fmt.Sprintf("%s, worker %d", p.name, id), spent: make([]time.Duration, p.mapPlan.ops())}
	defer w.close()
	for !p.shouldExit(id) {
		select {
		case t := <-p.tasks:
			w.perform(t)
			if t.job.left.Add(int64(t.from-t.to)) == 0 {
				p.metrics.end()
				t.job.finish()
			}
		case <-p.run.ctx.Done():
			return
		}
	}
}

// worker is the state of one of a pool's goroutines.
type worker struct {
	pool        *workerPool
	track       string
	builder     *sampleBuilder // made for the first task
	spent       []time.Duration
	nextProfile time.Time
}

func (w *worker) perform(t task) {
	if err := w.prepare(); err != nil {
		t.job.errs[t.from] = err
		return
	}
	if w.pool.run.timeline.Active() {
		w.performRecorded(t)
		return
	}
	start := time.Now()
	w.builder.timed, w.builder.loading = true, 0
	for i := t.from; i < t.to; i++ {
		if t.job.errs[i] = w.pool.run.ctx.Err(); t.job.errs[i] != nil {
			return
		}
		if i == t.from && start.After(w.nextProfile) {
			t.job.errs[i] = w.profile(t.job, i)
		} else {
			t.job.errs[i] = t.job.do(w.builder, i)
		}
	}
	loading := w.builder.loading
	if w.builder.inner == nil { // It has timed only the first sample.
		loading *= time.Duration(t.to - t.from)
	}
	w.account(t, start, time.Now(), loading)
}

// account reports a task that has ended, of which about so much was spent on loading samples.
func (w *worker) account(t task, start, end time.Time, loading time.Duration) {
	busy := end.Sub(start)
	w.pool.metrics.count(t.to-t.from, busy, min(loading, busy), w.builder.takeWaited())
	w.pool.run.span(w.track, w.pool.name, start, end)
}

func (w *worker) prepare() (err error) {
	if w.builder == nil {
		w.builder, err = w.pool.mapPlan.newBuilder(w.pool.run)
	}
	return err
}

// profile builds a sample while timing each op.
// It spaces such samples so that reading the clock takes at most 0.5% of the time.
func (w *worker) profile(j *job, i int) error {
	clear(w.spent)
	start := time.Now()
	w.builder.startTiming(w.spent)
	err := j.do(w.builder, i)
	readings := w.builder.stopTiming()
	w.pool.metrics.countProfile(w.spent, time.Since(start)-w.builder.loading)
	w.nextProfile = start.Add(profileInterval + 200*time.Duration(readings)*clockCost)
	return err
}

func (w *worker) close() {
	if w.builder == nil {
		return
	}
	if err := w.builder.loader.close(); err != nil {
		w.pool.run.logger.Warn("could not close the source", "dataset", w.pool.run.plan.Name, "error", err, warning.Key, warning.SourceClose)
	}
}
