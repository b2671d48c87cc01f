package cuda

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/pipe/pipe/devices/internal/cuda/driver"
	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/internal/program"
)

// profiler times every launch of a run, for a trace or for a CSV file, which gains the times when the device closes.
// Such a run goes outside its graph, with an event after each launch, and the host waits for it. The device's mu guards it.
type profiler struct {
	file     *os.File // if it is set, which is only while the device opens, every run is timed
	events   []driver.Event
	launches map[run][]timedLaunch
	timings  map[place]*timing
	order    []*timing // of their first runs
}

// place is a launch's position in a program. Runs on different memory share it.
type place struct {
	exe   *executable
	index int
}

// timedLaunch is an own kernel or a library's call.
type timedLaunch struct {
	queue  func(*stream) error
	timing *timing
}

// timing is a row of the file.
type timing struct {
	program, implementation string
	instrs                  []program.Instr // a generated kernel may do the work of many
	bytes, flops            int
	runs                    int
	microseconds            float64 // of the quickest run, since the card may have waited for the host in the others
}

var timingColumns = []string{"device", "program", "layer", "op", "implementation", "bytes", "flops", "runs", "microseconds"}

// openKernelTimes appends to the file, so that all the devices of a run can share it.
func openKernelTimes(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, fmt.Errorf("%w; set libraries.kernel_times to a file that can be written", err)
	}
	info, err := file.Stat()
	if err == nil && info.Size() == 0 {
		err = csv.NewWriter(file).WriteAll([][]string{timingColumns})
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// runTimed takes the place of launching a run's graph. It then shows visit, which may be nil, each launch with the
// events around it. It needs the card's context.
func (s *stream) runTimed(ctx context.Context, r run, visit func(t *timing, start, end driver.Event) error) error {
	if _, err := s.graph(ctx, r); err != nil { // which checks the libraries' plans, and loads the kernels
		return err
	}
	d := s.gpu
	d.mu.Lock()
	defer d.mu.Unlock()
	launches, err := d.profiler.launchesOf(r)
	if err != nil {
		return err
	}
	events, err := d.profilerEvents(len(launches) + 1)
	if err != nil {
		return err
	}
	for i, l := range launches {
		if err := cmp.Or(d.driver.Record(s.handle, events[i]), l.queue(s)); err != nil {
			return err
		}
	}
	if err := cmp.Or(d.driver.Record(s.handle, events[len(launches)]), d.driver.SyncStream(s.handle)); err != nil {
		return err
	}
	for i, l := range launches {
		milliseconds, err := d.driver.Milliseconds(events[i], events[i+1])
		if err == nil && visit != nil {
			err = visit(l.timing, events[i], events[i+1])
		}
		if err != nil {
			return err
		}
		l.timing.add(1000 * milliseconds)
	}
	return nil
}

func (d *gpu) profilerEvents(count int) ([]driver.Event, error) {
	p := &d.profiler
	for len(p.events) < count {
		event, err := d.driver.NewEvent()
		if err != nil {
			return nil, err
		}
		p.events, d.events = append(p.events, event), append(d.events, event)
	}
	return p.events, nil
}

// launchesOf lists what a run's graph does, in order.
func (p *profiler) launchesOf(r run) ([]timedLaunch, error) {
	if launches, known := p.launches[r]; known {
		return launches, nil
	}
	a, err := r.exe.bind(r.bindings)
	if err != nil {
		return nil, err
	}
	var launches []timedLaunch
	add := func(t *timing, queue func(*stream) error) {
		at := place{r.exe, len(launches)}
		if p.timings[at] == nil {
			t.program, p.timings[at], p.order = r.exe.name, t, append(p.order, t)
		}
		launches = append(launches, timedLaunch{queue, p.timings[at]})
	}
	for _, s := range r.exe.schedule(a) {
		for _, l := range s.launches {
			add(r.exe.describe(l), func(on *stream) error { return on.launch([]kernels.Launch{l}) })
		}
		if s.library != nil {
			t := &timing{implementation: s.library.delegation.product.routes[0].plan.Name(), bytes: s.library.instr.Bytes(), flops: s.library.instr.FLOPs()}
			t.instrs = []program.Instr{s.library.instr}
			add(t, stage{library: s.library, call: s.call}.queue)
		}
	}
	p.launches[r] = launches
	return launches, nil
}

// describe gives a launch's row, with no time yet. FLOPs count only for a product, and are shared evenly where it takes
// several launches.
func (e *executable) describe(l kernels.Launch) *timing {
	t := &timing{implementation: l.Kernel}
	var seen []int
	for _, task := range l.Tasks {
		s := e.steps[task.Instr]
		if !slices.Contains(seen, task.Instr) {
			seen, t.instrs = append(seen, task.Instr), append(t.instrs, s.instr)
		}
		if t.bytes += task.BytesMoved(); !l.Generated {
			t.bytes, t.flops = s.instr.Bytes()/e.ownProducts(s), s.instr.FLOPs()/e.ownProducts(s)
		}
	}
	return t
}

// ownProducts counts the launches that multiply in a step, such as one for each phase of a strided input's gradient.
func (e *executable) ownProducts(s step) (count int) {
	plan, _ := e.call(s.instr, apart).Plan() // Load has planned it already
	for _, l := range e.gpu.merge(plan.Tasks) {
		if !l.Generated {
			count++
		}
	}
	return count
}

// names lists the layers and the ops of a launch, each once.
func (t *timing) names() (layers, ops []string) {
	for _, instr := range t.instrs {
		if !slices.Contains(layers, instr.Layer) {
			layers = append(layers, instr.Layer)
		}
		if op := fmt.Sprint(instr.Op, " ", instr.Out[0].Shape); !slices.Contains(ops, op) {
			ops = append(ops, op)
		}
	}
	return layers, ops
}

func (t *timing) add(microseconds float64) {
	if t.runs++; t.runs == 1 || microseconds < t.microseconds {
		t.microseconds = microseconds
	}
}

func (p *profiler) close(device string) error {
	var records [][]string
	for _, t := range p.order {
		layers, ops := t.names()
		records = append(records, []string{
			device, t.program, firstFew(layers), firstFew(ops), t.implementation,
			fmt.Sprint(t.bytes), fmt.Sprint(t.flops), fmt.Sprint(t.runs), fmt.Sprintf("%.1f", t.microseconds),
		})
	}
	var text bytes.Buffer // for one write, since other processes may share the file
	err := csv.NewWriter(&text).WriteAll(records)
	if err == nil {
		_, err = text.WriteTo(p.file)
	}
	return errors.Join(err, p.file.Close())
}

func firstFew(names []string) string {
	const most = 3
	if len(names) <= most {
		return strings.Join(names, "; ")
	}
	return fmt.Sprintf("%s; and %d more", strings.Join(names[:most], "; "), len(names)-most)
}
