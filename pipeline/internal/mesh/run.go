package mesh

import (
	"context"
	"errors"
	"time"

	"github.com/pipe/pipe/internal/device"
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
	for _, d := range m.devices {
		for _, sums := range [...]step.Extent{d.region.Pending, d.region.Scattered} {
			if sums.Size == 0 {
				continue
			}
			if err := d.stream.Fill(d.extent(sums), 0); err != nil {
				return 0, err
			}
		}
	}
	batches, err = m.run(ctx, m.programs.Phase(step.Train), number, next, nil)
	if err = m.Agree(err); errors.Is(err, context.Canceled) && m.programs.Buckets != nil { // Some rank may have started their sums.
		return 0, errors.Join(err, m.allReduce(context.WithoutCancel(ctx)))
	}
	if err != nil || batches == 0 || m.programs.Update == nil {
		return batches, err
	}
	ctx = context.WithoutCancel(ctx) // Every device must update, or none.
	if err := m.allReduce(ctx); err != nil {
		return 0, err
	}
	if m.direct() {
		err = m.devices[0].run(ctx, m.programs.Update[0].Forward, device.Span{})
	} else {
		err = m.updateParallel(ctx)
	}
	if err == nil && m.settings.Offload { // What is on its way to the host must be there before the next step asks for it.
		err = m.Wait()
	}
	return batches, err
}

// Run puts all the batches given through the model, without training. The sink is for predictions, and may be nil.
func (m *Mesh) Run(ctx context.Context, phase *step.Phase, next Batches, sink Sink) error {
	_, err := m.run(ctx, phase, 0, next, sink)
	return err
}

func (m *Mesh) run(ctx context.Context, phase *step.Phase, number int, next Batches, sink Sink) (batches int, err error) {
	if !m.direct() {
		return m.runParallel(ctx, phase, number, next, sink)
	}
	for at := (batchPosition{step: number}); ; at.batch++ {
		batch, err := next(ctx)
		if batch == nil {
			return at.batch, err
		}
		err = m.runOnOneDevice(ctx, phase, batch, at, sink)
		at.sample += batch.Size
		batch.Release()
		if err != nil {
			return 0, err
		}
	}
}

// runOnOneDevice runs a batch on the only device, straight from its slot.
func (m *Mesh) runOnOneDevice(ctx context.Context, phase *step.Phase, batch *stages.Batch, at batchPosition, sink Sink) error {
	d := m.devices[0]
	if m.programs.Job.Model == nil {
		return m.drain(ctx, batch)
	}
	if batch.Slot == nil { // It is another rank's.
		return nil
	}
	routine, err := m.programs.Routine(phase, step.BatchShape{Size: batch.Size, Length: batch.Length})
	if err != nil {
		return err
	}
	if err := d.prepare(routine[0]); err != nil {
		return err
	}
	d.offering = m.isLastOfStep(at)
	return batch.Slot.(*slot).use(d.stream, func(input device.Span) error {
		if err := d.setPosition(at); err != nil {
			return err
		}
		if err := d.run(ctx, routine[0].Forward, input); err != nil || sink == nil {
			return err
		}
		return d.deliver(routine[0].Forward.Outputs[0], input, batch.Indices, sink)
	})
}

// isLastOfStep reports whether no later batch of a full step goes to the same replica.
func (m *Mesh) isLastOfStep(at batchPosition) bool {
	return at.batch >= m.settings.BatchesPerStep()-m.settings.Replicas
}

// drain takes a batch that no model reads.
func (m *Mesh) drain(ctx context.Context, batch *stages.Batch) error {
	d := m.devices[0]
	hold := func(device.Span) error {
		if m.options.StepTime == 0 {
			return ctx.Err()
		}
		if err := d.stream.Sync(); err != nil {
			return err
		}
		return d.stream.timed("step_time", func() error {
			select {
			case <-time.After(m.options.StepTime):
			case <-ctx.Done():
			}
			return ctx.Err()
		})
	}
	if s, ok := batch.Slot.(*slot); ok {
		return s.use(d.stream, hold)
	}
	return hold(device.Span{})
}

// Received reads a batch's slot back from the first device. It gives nil for a sample that was never batched.
func (m *Mesh) Received(batch *stages.Batch) (data []byte, err error) {
	d := m.devices[0]
	s, ok := batch.Slot.(*slot)
	if !ok {
		return nil, nil
	}
	data = tensor.Alloc(s.memory.Size)
	if err := s.use(d.stream, func(input device.Span) error { return d.stream.Download(data, input) }); err != nil {
		return nil, err
	}
	return data, d.stream.finish()
}
