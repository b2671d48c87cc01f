package generate

import (
	"cmp"
	"context"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/program/passes"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/model"
)

// layout gives the offset in State of each weight, and of each tensor of the cache.
type layout map[string]int

// runner runs a model's programs on one device, in float32. The device frees its memory.
type runner struct {
	model   *Model
	longest int // the most tokens that it is given at once

	device   device.Device
	stream   device.Stream
	layout   layout
	bindings device.Bindings
	input    []int32
	scores   []float32
}

// routine is a program that the device has loaded.
type routine struct {
	outputs    []program.Value
	executable device.Executable
}

func newRunner(d device.Device, m *Model, longest int) (_ *runner, err error) {
	r := &runner{model: m, longest: longest, device: d, layout: layout{}, scores: make([]float32, m.sample.net.Output().Shape.Last())}
	used := 0
	place := func(name string, values int) { r.layout[name], used = used, used+tensor.Align(4*values) }
	for _, w := range m.network.Weights {
		place(w.Name, w.Shape.Size())
	}
	if m.uncached == "" {
		for _, c := range m.sample.cached() {
			place(cacheName(c.Name), longest*c.Value.Shape[2:].Size())
		}
	} else {
		r.longest = m.fields[m.input].Shape[0]
	}
	if r.stream, err = d.NewStream(); err != nil {
		return nil, err
	}
	return r, cmp.Or(r.reserve(&r.bindings.Regions[program.State], used), r.reserve(&r.bindings.Regions[program.Input], tokensOffset+4*r.longest))
}

func (r *runner) reserve(span *device.Span, size int) error {
	return device.Reserve(r.device, r.stream, span, size)
}

func (r *runner) store(w *model.Weight, t tensor.Tensor) error {
	return r.stream.Upload(r.bindings.Regions[program.State].Slice(r.layout[w.Name], len(t.Data)), t.Data)
}

func (r *runner) load(g *graph, outputs ...*autodiff.Node) (*routine, error) {
	for i, output := range outputs {
		outputs[i] = output.Cast(tensor.Float32)
	}
	p := g.nodes.Lower("generate", outputs...)
	passes.Optimize(p, passes.Options{Target: r.device.Target()})
	executable, err := r.device.Load(p)
	if err != nil {
		return nil, err
	}
	err = cmp.Or(r.reserve(&r.bindings.Regions[program.Arena], p.ArenaBytes), r.reserve(&r.bindings.Scratch, executable.ScratchBytes()))
	return &routine{p.Outputs, executable}, err
}

// run queues a routine on tokens, of which the first is at the given place.
func (r *runner) run(ctx context.Context, routine *routine, place int, tokens []int32) error {
	r.input = append(append(r.input[:0], make([]int32, tokensOffset/4)...), tokens...)
	r.input[0] = int32(place)
	if err := r.stream.Upload(r.bindings.Regions[program.Input].Slice(0, 4*len(r.input)), tensor.Bytes(r.input)); err != nil {
		return err
	}
	return r.stream.Run(ctx, routine.executable, &r.bindings)
}

func (r *runner) span(v program.Value) device.Span {
	return r.bindings.Regions[v.Region].Slice(v.Offset, v.Bytes())
}

// row gives one position's scores from the model's output. They hold until the next call.
func (r *runner) row(output program.Value, position int) ([]float32, error) {
	data := tensor.Bytes(r.scores)
	if err := r.stream.Download(data, r.span(output).Slice(position*len(data), len(data))); err != nil {
		return nil, err
	}
	return r.scores, r.stream.Sync()
}
