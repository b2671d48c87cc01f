package mesh

import (
	"context"
	"time"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/stages"
)

// Batches gives the next batch, or nil after the last. The mesh releases each before it asks for another.
type Batches func(ctx context.Context) (*stages.Batch, error)

// Sink takes a batch's predictions, in the order of the batches. The output is valid during the call.
type Sink func(indices []int, output tensor.Tensor) error

// Step queues one step of training on all the batches given, and counts them. If there are none, or if it fails or ctx
// ends, the step has no effect.
func (m *Mesh) Step(ctx context.Context, number int, next Batches) (batches int, err error) {
	for _, u := range m.units {
		if pending := u.pending(); pending.Size > 0 {
			if err := u.Fill(pending, 0); err != nil {
				return 0, err
			}
		}
	}
	batches, err = m.run(ctx, m.Phase(step.Train), number, next, nil)
	if err = m.Agree(err); err != nil || batches == 0 || m.Update == nil {
		return batches, err
	}
	if err := m.addReplicas(); err != nil {
		return 0, err
	}
	ctx = context.WithoutCancel(ctx) // Every device must update, or none.
	if len(m.units) == 1 {
		return batches, m.units[0].run(ctx, m.Update[0].Forward, device.Span{})
	}
	return batches, m.update(ctx)
}

// Run puts all the batches given through the model, without training. The sink is for predictions, and may be nil.
func (m *Mesh) Run(ctx context.Context, phase *step.Phase, next Batches, sink Sink) error {
	_, err := m.run(ctx, phase, 0, next, sink)
	return err
}

func (m *Mesh) run(ctx context.Context, phase *step.Phase, number int, next Batches, sink Sink) (batches int, err error) {
	if len(m.units) > 1 {
		return m.spread(ctx, phase, number, next, sink)
	}
	for at := (place{step: number}); ; at.batch++ {
		batch, err := next(ctx)
		if batch == nil {
			return at.batch, err
		}
		err = m.runAlone(ctx, phase, batch, at, sink)
		at.sample += batch.Size
		batch.Release()
		if err != nil {
			return 0, err
		}
	}
}

// runAlone runs a batch on the only device, straight from its slot.
func (m *Mesh) runAlone(ctx context.Context, phase *step.Phase, batch *stages.Batch, at place, sink Sink) error {
	u := m.units[0]
	if m.Model == nil {
		return m.drain(ctx, batch)
	}
	if batch.Slot == nil { // It is another rank's.
		return nil
	}
	routine, err := m.Routine(phase, batch.Size)
	if err != nil {
		return err
	}
	if err := u.prepare(routine[0]); err != nil {
		return err
	}
	return batch.Slot.(*slot).use(u.lane, func(input device.Span) error {
		if err := u.announce(at); err != nil {
			return err
		}
		if err := u.run(ctx, routine[0].Forward, input); err != nil || sink == nil {
			return err
		}
		return u.deliver(routine[0].Forward.Outputs[0], input, batch.Indices, sink)
	})
}

// deliver hands a program's output to a sink.
func (u *unit) deliver(output program.Value, input device.Span, indices []int, sink Sink) error {
	data, err := u.fetch(u.find(output.Buffer, input), &u.staging)
	if err != nil {
		return err
	}
	return sink(indices, tensor.Tensor{Type: output.Type(), Data: data})
}

// drain takes a batch that no model reads.
func (m *Mesh) drain(ctx context.Context, batch *stages.Batch) error {
	u := m.units[0]
	hold := func(device.Span) error {
		if m.StepTime == 0 {
			return ctx.Err()
		}
		if err := u.Sync(); err != nil {
			return err
		}
		return u.timed("step_time", func() error {
			select {
			case <-time.After(m.StepTime):
			case <-ctx.Done():
			}
			return ctx.Err()
		})
	}
	if s, ok := batch.Slot.(*slot); ok {
		return s.use(u.lane, hold)
	}
	return hold(device.Span{})
}

// Received reads a batch's slot back from the first device. It gives nil for a sample that was never batched.
func (m *Mesh) Received(batch *stages.Batch) (data []byte, err error) {
	u := m.units[0]
	s, ok := batch.Slot.(*slot)
	if !ok {
		return nil, nil
	}
	data = tensor.Alloc(s.memory.Size)
	if err := s.use(u.lane, func(input device.Span) error { return u.Download(data, input) }); err != nil {
		return nil, err
	}
	return data, u.settle()
}
