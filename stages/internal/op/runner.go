package op

import (
	"context"
	"fmt"
	"time"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Runner applies a chain to one sample after another, on one goroutine.
type Runner struct {
	kinds  []string
	eager  bool
	inputs []Value
	steps  []runningStep
	fields []*Value // each field's latest value
	sample *sample.Sample
	watch  stopwatch
	joint  []tensor.Tensor // the results of the latest jointOp
}

type runningStep struct {
	step   step
	node   node
	bypass bypass
	inType tensor.Type // the type of the latest input, from which outType was computed
	out    Value
	// outType is kept apart from out because a node may set the length of an axis that is unknown in outType.
	outType tensor.Type
	earlier sample.BySize[[2]tensor.Type] // inType and outType
}

// follow sets the step's types for an input of another type than the last.
func (s *runningStep) follow(in tensor.Type) (err error) {
	types := s.earlier.Get(in.Shape.Size())
	if !in.Equal(types[0]) {
		if types[1], err = s.step.op.output(sample.Field{Name: s.step.in.Name, Type: in, Volume: s.step.in.Volume}); err != nil {
			return err
		}
		types[0] = in
		s.earlier.Put(in.Shape.Size(), types)
	}
	s.inType, s.outType = types[0], types[1]
	return nil
}

// NewRunner prepares to run c. An eager runner finishes each op before it starts the next, with the same result.
func (c Chain) NewRunner(eager bool) *Runner {
	r := &Runner{kinds: c.Kinds, eager: eager, inputs: make([]Value, len(c.In)), fields: make([]*Value, len(c.Out))}
	for _, s := range c.steps {
		r.steps = append(r.steps, runningStep{step: s, node: s.op.newNode(s.in), out: Value{watch: &r.watch, op: s.number}})
	}
	return r
}

// Bind starts on a sample, whose random numbers are drawn from key. The values are valid until the next Bind.
func (r *Runner) Bind(ctx context.Context, s *sample.Sample, key random.Key) ([]*Value, error) {
	r.sample = s
	for i := range r.inputs {
		in := &r.inputs[i]
		in.Type, in.data, in.row = s.Fields[i].Type, s.Fields[i].Data, 1
		r.fields[i] = in
	}
	for i := range r.steps {
		if err := r.bindStep(ctx, i, key); err != nil {
			return nil, fmt.Errorf("%s of field %q %w", r.kinds[r.steps[i].step.number], r.steps[i].step.in.Name, err)
		}
	}
	return r.fields, nil
}

func (r *Runner) bindStep(ctx context.Context, i int, key random.Key) error {
	s := &r.steps[i]
	if r.watch.running {
		defer r.watch.switchTo(r.watch.switchTo(s.step.number))
	}
	in := r.fields[s.step.source]
	if s.step.source != s.step.field {
		in.materialize() // Two fields now depend on it, and it would be computed for each.
	}
	if len(s.step.inputs) == 1 && s.step.inputs[0] == s.step.source && !in.Equal(s.inType) {
		if err := s.follow(in.Type); err != nil {
			return err
		}
	}
	if i > 0 && s.step.op.traits()&needsSameSize != 0 && r.steps[i-1].step.number == s.step.number {
		if err := checkSameSize(in.Type, r.steps[i-1].inType, axes(s.step.in)); err != nil {
			return err
		}
	}
	if s.step.checkFirst != nil {
		s.step.checkFirst(in.materialize(), r.sample)
		s.step.checkFirst = nil
	}
	s.out.Type, s.out.data, s.out.granularity, s.out.row = s.outType, nil, 1, 1
	if s.out.node = s.node; !s.step.acts(key) {
		s.out.node = s.bypass.standIn(in, &s.out)
	}
	if err := s.out.node.bind(binding{ctx: ctx, in: in, out: &s.out, key: key.With(s.step.randomIndex), volume: s.step.in.Volume, runner: r}); err != nil {
		return err
	}
	if r.eager {
		s.out.materialize()
	}
	r.fields[s.step.field] = &s.out
	return nil
}

// StartTiming has the runner add the time that each op takes to spent.
// That slows a chain down, so use it only for an occasional sample.
func (r *Runner) StartTiming(spent []time.Duration) {
	r.watch = stopwatch{running: true, spent: spent, current: noOp}
}

// StopTiming says how often the clock was read.
func (r *Runner) StopTiming() int {
	r.watch.running = false
	return r.watch.readings
}

const noOp = -1

// stopwatch divides time among ops that call each other.
type stopwatch struct {
	running  bool
	spent    []time.Duration
	current  int
	since    time.Time
	readings int
}

// switchTo charges the time so far to the current op, which it returns.
func (w *stopwatch) switchTo(op int) int {
	now, previous := time.Now(), w.current
	if previous != noOp {
		w.spent[previous] += now.Sub(w.since)
	}
	w.current, w.since, w.readings = op, now, w.readings+1
	return previous
}
