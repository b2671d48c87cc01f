package cuda

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pipe/pipe/devices/internal/cuda/driver"
	"github.com/pipe/pipe/internal/device"
)

// run is what one graph does.
type run struct {
	exe      *executable
	bindings device.Bindings
}

// graph gives the graph of a run, which it captures the first time.
func (s *stream) graph(ctx context.Context, r run) (driver.Graph, error) {
	d := s.gpu
	d.mu.Lock()
	defer d.mu.Unlock()
	if graph, known := d.graphs[r]; known {
		return graph, nil
	}
	graph, err := s.prepare(ctx, r)
	if err != nil {
		return 0, fmt.Errorf("running %s on cuda:%d: %w", r.exe.name, d.index, err)
	}
	d.graphs[r] = graph
	return graph, nil
}

func (s *stream) prepare(ctx context.Context, r run) (driver.Graph, error) {
	a, err := r.exe.bind(r.bindings)
	if err != nil {
		return 0, err
	}
	for _, step := range r.exe.steps {
		if step.delegation.needsCheck() {
			if err := cmp.Or(s.check(step, r.exe.call(step.instr, a)), ctx.Err()); err != nil {
				return 0, err
			}
		}
	}
	stages := r.exe.schedule(a)
	for _, stage := range stages {
		if err := s.gpu.load(stage.launches); err != nil {
			return 0, err
		}
	}
	return s.gpu.capture(func(on *stream) error {
		for _, stage := range stages {
			if err := stage.queue(on); err != nil {
				return err
			}
		}
		return nil
	})
}

// capture makes a graph of the work that queue puts on a stream.
func (d *gpu) capture(queue func(*stream) error) (driver.Graph, error) {
	if err := d.driver.BeginCapture(d.setup); err != nil {
		return 0, err
	}
	queueErr := queue(&stream{gpu: d, handle: d.setup})
	graph, err := d.driver.EndCapture(d.setup)
	if queueErr != nil && err == nil {
		err = d.driver.DestroyGraph(graph)
	}
	return graph, cmp.Or(queueErr, err)
}

// dropGraphs destroys the graphs that hold addresses in m.
func (d *gpu) dropGraphs(m device.Memory) (err error) {
	in := func(s device.Span) bool { return s.Memory == m }
	for r, graph := range d.graphs {
		if in(r.bindings.Scratch) || slices.ContainsFunc(r.bindings.Regions[:], in) {
			err = cmp.Or(err, d.driver.DestroyGraph(graph))
			delete(d.graphs, r)
		}
	}
	return err
}
