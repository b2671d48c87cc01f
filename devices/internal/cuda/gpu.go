package cuda

import (
	"cmp"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/pipe/pipe/devices/internal/cuda/driver"
	"github.com/pipe/pipe/devices/internal/cuda/library"
	"github.com/pipe/pipe/internal/device"
)

var errClosed = errors.New("the CUDA device is closed")

// gpu is a device.Device. Those on one card share its primary context, and nothing else.
type gpu struct {
	system
	index   int
	policy  library.Policy
	context driver.Context
	setup   driver.Stream // zeroes new memory and captures graphs, under mu
	ready   func() error  // does what must precede the first allocation
	closed  atomic.Bool

	mu         sync.Mutex
	modules    map[string]driver.Module // by their text
	functions  map[kernel]driver.Function
	streams    []driver.Stream
	events     []driver.Event
	memories   map[*memory]struct{}
	graphs     map[run]driver.Graph
	products   map[string]*product
	members    []*member // of groups
	profiler   profiler
	held, peak int
}

func newGPU(s system, index int, policy library.Policy) (*gpu, error) {
	context, err := s.driver.Retain(index)
	if err != nil {
		return nil, err
	}
	d := &gpu{
		system: s, index: index, policy: policy, context: context,
		ready:     func() error { return nil },
		profiler:  profiler{launches: map[run][]timedLaunch{}, timings: map[place]*timing{}},
		modules:   map[string]driver.Module{},
		functions: map[kernel]driver.Function{},
		memories:  map[*memory]struct{}{},
		graphs:    map[run]driver.Graph{},
		products:  map[string]*product{},
	}
	if err := d.change(d.start); err != nil {
		_ = d.Close() // its error would only repeat the cause
		return nil, err
	}
	return d, nil
}

func (d *gpu) start() (err error) {
	if err := d.startLibraries(); err != nil {
		return err
	}
	d.setup, err = d.addStream()
	return err
}

// call runs f with the card's context. A context belongs to an OS thread, so the goroutine keeps to one meanwhile.
// A single thread for the whole device would make the copy stream wait for each Sync of the compute stream.
func (d *gpu) call(f func() error) error {
	if d.closed.Load() {
		return errClosed
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := d.driver.SetContext(d.context); err != nil {
		return err
	}
	return f()
}

// change is call for what changes the device's own records.
func (d *gpu) change(f func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.call(f)
}

func (d *gpu) Info() device.Info {
	info := d.info(d.index)
	if d.policy.HalfPartials && len(d.libraries) > 0 {
		info.Features = append(info.Features, device.HalfPartials)
	}
	return info
}

func (d *gpu) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed.Load() {
		return nil
	}
	err := d.call(d.destroy)
	d.closed.Store(true)
	if d.profiler.file != nil {
		err = cmp.Or(err, d.profiler.close(d.Info().Name))
	}
	return cmp.Or(err, d.driver.Release(d.index))
}

// destroy goes on after an error, and gives the first: once a kernel has failed, every call repeats that failure.
func (d *gpu) destroy() (err error) {
	for _, s := range d.streams {
		err = cmp.Or(err, d.driver.SyncStream(s))
	}
	for _, m := range d.members {
		err = cmp.Or(err, m.leave())
	}
	for _, graph := range d.graphs {
		err = cmp.Or(err, d.driver.DestroyGraph(graph))
	}
	clear(d.graphs)
	for _, l := range d.libraries {
		l.Stop()
	}
	for m := range d.memories {
		err = cmp.Or(err, m.free())
	}
	for _, e := range d.events {
		err = cmp.Or(err, d.driver.DestroyEvent(e))
	}
	for _, s := range d.streams {
		err = cmp.Or(err, d.driver.DestroyStream(s))
	}
	for _, m := range d.modules {
		err = cmp.Or(err, d.driver.UnloadModule(m))
	}
	return err
}
