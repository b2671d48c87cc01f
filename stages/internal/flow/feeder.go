package flow

import (
	"sync"
	"sync/atomic"
)

// feeder is a plan's last stage. Its goroutine takes each element, finds it a slot, and has a crew fill that.
//
// Starting an element costs a credit. The consumer gives one whenever it asks for an element, and there are
// as many to begin with as are to be made ahead. That bounds the queue and the slots, and with no buffer
// nothing starts before it is asked for.
type feeder struct {
	run       *run
	in        stream
	crew      *crew
	receiver  Receiver
	keep      func(element int) bool
	fields    []Field
	slotBytes int
	latest    [1]element

	credits    chan struct{}
	results    chan result // in order, finished or not
	free       chan *order // longest free first: its slot is the likeliest to have been read
	held       *order      // by the consumer
	buffer     atomic.Int64
	publishing sync.Mutex
}

// result is an order, or what took its place: the end of a pass, or a failure.
type result struct {
	order *order
	err   error
	after Position
}

func newFeeder(r *run, o Options) *feeder {
	p, slots := r.plan, r.plan.Buffer+1
	f := &feeder{run: r, in: r.build(o.Limit), receiver: o.Receiver, keep: o.Keep}
	f.credits, f.results, f.free = make(chan struct{}, slots), make(chan result, slots), make(chan *order, slots)
	f.fields, f.slotBytes = p.Layout()
	f.crew = r.newCrew(p.lastName(), p.recipe, max(p.Buffer, 1))
	if f.receiver == nil {
		f.receiver = hostReceiver{}
	}
	if p.Tuned {
		f.grow(min(firstBuffer, p.Buffer))
	} else {
		f.grow(p.Buffer)
	}
	r.goroutines.Go(func() { f.feed(o.Start, o.Passes) })
	return f
}

// grow raises the number of elements that are made ahead.
func (f *feeder) grow(buffer int) {
	for f.buffer.Load() < int64(buffer) {
		f.buffer.Add(1)
		f.credits <- struct{}{}
	}
}

func (f *feeder) release(o *order) {
	if o != nil && o == f.held {
		f.held = nil
		f.free <- o
	}
}

// feed runs until the last pass ends, or something fails. Neither channel that it fills can be full: credits see to that.
func (f *feeder) feed(at Position, passes int) {
	defer close(f.results)
	defer f.in.stop()
	for end, fresh := at.Pass+passes, true; passes == 0 || at.Pass < end; {
		select {
		case <-f.credits:
		case <-f.run.ctx.Done():
			return
		}
		o, err := f.next(at, fresh)
		if fresh = endOfPass(err); fresh {
			at = Position{Pass: at.Pass + 1}
		} else {
			at.Element++
		}
		f.results <- result{o, err, at}
		if err != nil && !fresh {
			return
		}
	}
}

// next sets the crew to work on the element at a position, which follows the last one unless it is fresh.
func (f *feeder) next(at Position, fresh bool) (*order, error) {
	if fresh {
		if err := f.seek(at); err != nil {
			return nil, err
		}
	}
	if _, err := f.crew.meter.read(f.in, f.latest[:]); err != nil {
		return nil, err
	}
	o, err := f.takeOrder()
	if err != nil {
		return nil, err
	}
	if o.accept(f.latest[0]); f.keep != nil && !f.keep(at.Element) {
		o.end(nil)
		return o, nil
	}
	if err := o.layOut(); err != nil {
		return nil, err
	}
	if err := f.crew.submit(&o.job, len(o.samples)); err != nil {
		return nil, err
	}
	return o, nil
}

// seek replays the order of a pass up to a position. In a fused plan that makes no values but those a filter needs.
func (f *feeder) seek(at Position) error {
	f.in.start(at.Pass)
	if at.Element == 0 {
		return nil
	}
	return discard(f.in, at.Element, make([]element, 256))
}

func (f *feeder) takeOrder() (*order, error) {
	select {
	case o := <-f.free:
		return o, nil
	default:
		return f.newOrder()
	}
}
