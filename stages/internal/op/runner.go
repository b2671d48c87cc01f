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
}

type runningStep struct {
	step
	node   node
	inType tensor.Type // the latest input's, which outType is for
	out    Value
	// outType is kept apart from out because a node may settle an axis that it leaves unknown.
	outType tensor.Type
}

// NewRunner prepares to run c. An eager runner finishes each op before it starts the next, with the same result.
func (c Chain) NewRunner(eager bool) *Runner {
	r := &Runner{kinds: c.Kinds, eager: eager, inputs: make([]Value, len(c.In)), fields: make([]*Value, len(c.Out))}
	for _, s := range c.steps {
		node := s.op.newNode(s.in)
		r.steps = append(r.steps, runningStep{step: s, node: node, out: Value{node: node, watch: &r.watch, op: s.number}})
	}
	return r
}

// Bind starts on a sample, whose key its random draws come from. The values are valid until the next Bind.
func (r *Runner) Bind(ctx context.Context, s *sample.Sample, key random.Key) ([]*Value, error) {
	r.sample = s
	for i := range r.inputs {
		in := &r.inputs[i]
		in.Type, in.data, in.row = s.Fields[i].Type, s.Fields[i].Data, 1
		r.fields[i] = in
	}
	for i := range r.steps {
		if err := r.bindStep(ctx, i, key); err != nil {
			return nil, fmt.Errorf("%s of field %q %w", r.kinds[r.steps[i].number], r.steps[i].in.Name, err)
		}
	}
	return r.fields, nil
}

func (r *Runner) bindStep(ctx context.Context, i int, key random.Key) (err error) {
	s := &r.steps[i]
	if r.watch.running {
		defer r.watch.switchTo(r.watch.switchTo(s.number))
	}
	in := r.fields[s.field]
	if len(s.inputs) == 1 && s.inputs[0] == s.field && !in.Equal(s.inType) {
		if s.outType, err = s.op.output(sample.Field{Name: s.in.Name, Type: in.Type}); err != nil {
			return err
		}
		s.inType = in.Type
	}
	if i > 0 && s.op.traits()&inPixels != 0 && r.steps[i-1].number == s.number {
		if err := checkSameSize(in.Type, r.steps[i-1].inType); err != nil {
			return err
		}
	}
	s.out.Type, s.out.data, s.out.grain, s.out.row = s.outType, nil, 1, 1
	if err := s.node.bind(binding{ctx: ctx, in: in, out: &s.out, key: key.With(s.draw), runner: r}); err != nil {
		return err
	}
	if r.eager {
		s.out.whole()
	}
	r.fields[s.field] = &s.out
	return nil
}

// StartTiming has the runner add the time that each op takes to spent.
// That slows a chain down, so it is for the odd sample only.
func (r *Runner) StartTiming(spent []time.Duration) {
	r.watch = stopwatch{running: true, spent: spent, current: noOp}
}

// StopTiming says how often the clock was read.
func (r *Runner) StopTiming() int {
	r.watch.running = false
	return r.watch.readings
}

const noOp = -1

// stopwatch shares out time among ops that call each other.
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
