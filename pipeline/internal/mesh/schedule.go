package mesh

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/stages"
)

// inFlight is the most micro-batches that a stage holds between their forward and backward passes.
//
// The interleaved schedule is 1F1B: a stage holds just enough to keep the later stages busy. The grouped schedule holds
// about twice as many, which takes more memory but evens out stages of unequal speed.
func (m *Mesh) inFlight(stage int) int {
	later := m.settings.Stages - 1 - stage
	switch {
	case len(m.devices) == 1:
		return 0
	case m.options.Grouped:
		return min(2*later+1, max(m.settings.Accumulate, later+1))
	}
	return later + 1
}

// runParallel deals batches to the replicas in turn, and counts them.
func (m *Mesh) runParallel(ctx context.Context, phase *step.Phase, number int, next Batches, sink Sink) (batches int, err error) {
	group, ctx := errgroup.WithContext(ctx)
	firstStages := m.startWorkers(ctx, group)
	group.Go(func() error {
		previous := make(chan struct{})
		close(previous)
		for at := (batchPosition{step: number}); ; at.batch++ {
			batch, err := next(ctx)
			if err != nil {
				return err
			}
			if batches = at.batch; batch == nil {
				closeAll(firstStages)
				return nil
			}
			if batch.Slot != nil { // It is this rank's.
				b := &microBatch{at: at, sink: sink, previous: previous, delivered: make(chan struct{})}
				err = m.submit(ctx, b, phase, batch, firstStages[at.batch%len(firstStages)])
				previous = b.delivered
			}
			at.sample += batch.Size
			batch.Release()
			if err != nil {
				return err
			}
		}
	})
	err = group.Wait()
	return batches, err
}

// submit copies a batch out of its slot into a free frame of a replica's first stage, and hands it to that stage.
func (m *Mesh) submit(ctx context.Context, b *microBatch, phase *step.Phase, batch *stages.Batch, first *stageWorker) (err error) {
	if b.routine, err = m.programs.Routine(phase, step.BatchShape{Size: batch.Size, Length: batch.Length}); err != nil {
		return err
	}
	frame, err := receive(ctx, first.freeFrames)
	if err != nil {
		return err
	}
	b.indices, b.frames = slices.Clone(batch.Indices), []device.Span{frame}

	// The first device's own stream belongs to its worker, so the copy stream does this.
	err = m.copies.do(func(stream *timedStream) error {
		copyToFrame := func(input device.Span) error { return stream.Copy(frame.Slice(0, input.Size), input) }
		if err := batch.Slot.(*slot).use(stream, copyToFrame); err != nil {
			return err
		}
		return stream.finish()
	})
	if err != nil {
		return err
	}
	return send(ctx, first.forwardQueue, b)
}

// updateParallel sends the optimizer's update through each replica's stages and back, like one more micro-batch.
func (m *Mesh) updateParallel(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	firstStages := m.startWorkers(ctx, group)
	group.Go(func() error {
		for _, first := range firstStages {
			if err := send(ctx, first.forwardQueue, &microBatch{routine: m.programs.Update}); err != nil {
				return err
			}
		}
		closeAll(firstStages)
		return nil
	})
	return group.Wait()
}

func closeAll(firstStages []*stageWorker) {
	for _, first := range firstStages {
		close(first.forwardQueue)
	}
}

func send[T any](ctx context.Context, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// receive gives the zero value once the channel is closed.
func receive[T any](ctx context.Context, from <-chan T) (value T, err error) {
	select {
	case value = <-from:
		return value, nil
	case <-ctx.Done():
		return value, ctx.Err()
	}
}
