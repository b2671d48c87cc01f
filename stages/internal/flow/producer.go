package flow

import (
	"sync"
	"sync/atomic"
)

// producer is a plan's last stage. Its goroutine takes each element, finds it a slot, and has a pool fill the slot.
//
// Starting an element costs one credit. The producer begins with one credit for each element to be prefetched, and
// the consumer adds one whenever it asks for an element. That bounds the queue and the number of slots. Without
// prefetching, nothing starts before it is asked for.
type producer struct {
	run       *run
	in        stream
	pool      *workerPool
	receiver  Receiver
	keep      func(element int) bool
	fields    []Field
	layouts   []batchLayout
	slotBytes int
	latest    [1]element

	credits    chan struct{}
	results    chan result    // in order, finished or not
	free       chan *batchJob // oldest first, since the device is likeliest to have read that slot
	held       *batchJob      // the job whose batch the consumer is using
	buffer     atomic.Int64
	publishing sync.Mutex
}

// result is a batchJob, or else the end of a pass or a failure.
type result struct {
	job   *batchJob
	err   error
	after Position
}

func newProducer(r *run, o Options) *producer {
	plan, slots := r.plan, r.plan.Buffer+1
	p := &producer{run: r, in: r.build(o.Limit), receiver: o.Receiver, keep: o.Keep}
	p.credits, p.results, p.free = make(chan struct{}, slots), make(chan result, slots), make(chan *batchJob, slots)
	p.fields, p.slotBytes = plan.Layout()
	p.layouts = plan.batchLayouts()
	p.pool = r.newWorkerPool(plan.finalStageName(), plan.pending, max(plan.Buffer, 1))
	p.in = p.pool.fetchingAhead(p.in, func(at Position) bool {
		return (at.Pass > o.Start.Pass || at.Element >= o.Start.Element) && (o.Keep == nil || o.Keep(at.Element))
	})
	if p.receiver == nil {
		p.receiver = hostReceiver{}
	}
	r.count(bufferDepth, 0)
	if plan.Tuned {
		p.grow(min(initialBuffer, plan.Buffer))
	} else {
		p.grow(plan.Buffer)
	}
	r.goroutines.Go(func() { p.produce(o.Start, o.Passes) })
	return p
}

// grow raises the number of elements that are made ahead.
func (p *producer) grow(buffer int) {
	for p.buffer.Load() < int64(buffer) {
		p.buffer.Add(1)
		p.run.count(bufferSize, 1)
		p.credits <- struct{}{}
	}
}

func (p *producer) release(j *batchJob) {
	if j != nil && j == p.held {
		p.held = nil
		p.free <- j
	}
}

// produce runs until the last pass ends, or something fails. The credits ensure that its sends never block.
func (p *producer) produce(at Position, passes int) {
	defer close(p.results)
	defer p.in.stop()
	for end, fresh := at.Pass+passes, true; passes == 0 || at.Pass < end; {
		select {
		case <-p.credits:
		case <-p.run.ctx.Done():
			return
		}
		j, err := p.next(at, fresh)
		if fresh = endOfPass(err); fresh {
			at = Position{Pass: at.Pass + 1}
		} else {
			at.Element++
		}
		p.results <- result{j, err, at}
		if err != nil && !fresh {
			return
		}
	}
}

// next starts the pool on the element at a position. It seeks there first if fresh is set.
func (p *producer) next(at Position, fresh bool) (*batchJob, error) {
	if fresh {
		if err := p.seek(at); err != nil {
			return nil, err
		}
	}
	if _, err := p.pool.metrics.read(p.in, p.latest[:]); err != nil {
		return nil, err
	}
	j, err := p.takeJob()
	if err != nil {
		return nil, err
	}
	if j.accept(p.latest[0]); p.keep != nil && !p.keep(at.Element) {
		j.end(nil)
		return j, nil
	}
	if err := j.reclaim(); err != nil {
		return nil, err
	}
	if err := p.pool.submit(&j.job, len(j.samples)); err != nil {
		return nil, err
	}
	return j, nil
}

// seek replays the order of a pass up to a position. In a fused plan, that computes only the values that a filter needs.
func (p *producer) seek(at Position) error {
	p.in.start(at.Pass)
	if at.Element == 0 {
		return nil
	}
	return discard(p.in, at.Element, make([]element, 256))
}

func (p *producer) takeJob() (*batchJob, error) {
	select {
	case j := <-p.free:
		return j, nil
	default:
		return p.newJob()
	}
}
