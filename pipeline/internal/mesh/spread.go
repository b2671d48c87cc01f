package mesh

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/stages"
)

// window is the number of batches that a stage holds at once, between their forward and backward passes.
//
// Interleaved, a stage holds just enough to keep the later ones busy when each turns a batch back at once. Grouped, it
// holds enough for a batch to spend a whole cycle of forward and backward work on each stage, each way: that takes
// more memory, and rides out uneven stages.
func (m *Mesh) window(stage int) int {
	later := m.Stages - 1 - stage
	switch {
	case len(m.units) == 1:
		return 0
	case m.Grouped:
		return min(2*later+1, max(m.Accumulate, later+1))
	}
	return later + 1
}

// spread deals batches to the replicas in turn.
func (m *Mesh) spread(ctx context.Context, phase *step.Phase, number int, next Batches, sink Sink) (batches int, err error) {
	group, ctx := errgroup.WithContext(ctx)
	firsts := m.startPipelines(ctx, group)
	group.Go(func() error {
		turn := make(chan struct{})
		close(turn)
		for at := (place{step: number}); ; at.batch++ {
			batch, err := next(ctx)
			if err != nil {
				return err
			}
			if batches = at.batch; batch == nil {
				closeAll(firsts)
				return nil
			}
			if batch.Slot != nil { // It is this rank's.
				t := &trip{at: at, sink: sink, turn: turn, delivered: make(chan struct{})}
				err = m.admit(ctx, t, phase, batch, firsts[at.batch%len(firsts)])
				turn = t.delivered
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

// admit copies a batch out of its slot into a free frame of a first stage, and starts it on its trip.
func (m *Mesh) admit(ctx context.Context, t *trip, phase *step.Phase, batch *stages.Batch, first *worker) (err error) {
	if t.routine, err = m.Routine(phase, batch.Size); err != nil {
		return err
	}
	frame, err := receive(ctx, first.free)
	if err != nil {
		return err
	}
	t.indices, t.frames = slices.Clone(batch.Indices), []device.Span{frame}

	// The first device's own lane is busy with its stage, so this is work for the lane of copies.
	m.copies.Lock()
	err = batch.Slot.(*slot).use(m.copies.lane, func(input device.Span) error {
		return m.copies.Copy(frame.Slice(0, input.Size), input)
	})
	if err == nil {
		err = m.copies.settle()
	}
	m.copies.Unlock()
	if err != nil {
		return err
	}
	return send(ctx, first.forward, t)
}

// update sends the update down each replica's stages and back, like one more batch.
func (m *Mesh) update(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	firsts := m.startPipelines(ctx, group)
	group.Go(func() error {
		for _, first := range firsts {
			if err := send(ctx, first.forward, &trip{routine: m.Update}); err != nil {
				return err
			}
		}
		closeAll(firsts)
		return nil
	})
	return group.Wait()
}

func closeAll(firsts []*worker) {
	for _, first := range firsts {
		close(first.forward)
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
