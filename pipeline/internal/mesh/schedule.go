package mesh

import (
	"context"
	"errors"
	"iter"
	"slices"

	"golang.org/x/sync/errgroup"
)

// direction is which pass of a micro-batch a stage runs.
type direction int

const (
	forward direction = iota
	backward
)

// inFlight is the most micro-batches that a stage holds between their forward and backward passes.
//
// The interleaved schedule is 1F1B: a stage holds just enough to keep the later stages busy. The grouped schedule holds
// about twice as many, which takes more memory but evens out stages of unequal speed.
func (m *Mesh) inFlight(stage int) int {
	later := m.settings.Stages - 1 - stage
	switch {
	case m.direct():
		return 0
	case m.options.Grouped:
		return min(2*later+1, max(m.settings.Accumulate, later+1))
	}
	return later + 1
}

// schedule is the order of a stage's passes: the first ones once, and then the others over and over. When the micro-batches
// run out, the backward passes that are owed follow.
type schedule struct{ first, repeated []direction }

func (m *Mesh) scheduleOf(stage int) schedule {
	return schedule{slices.Repeat([]direction{forward}, m.inFlight(stage)), []direction{backward, forward}}
}

func (s schedule) passes() iter.Seq[direction] {
	return func(yield func(direction) bool) {
		for next := s.first; ; next = s.repeated {
			for _, pass := range next {
				if !yield(pass) {
					return
				}
			}
		}
	}
}

// withWorkers runs a worker for each device, for as long as deal hands them micro-batches and they have any left. The workers
// of the first stage are given by replica and shard. If deal fails, they stop at once; it may also stop them by ctx.
func (m *Mesh) withWorkers(ctx context.Context, deal func(ctx context.Context, first [][]*stageWorker) error) error {
	group, ctx := errgroup.WithContext(ctx)
	first := m.startWorkers(ctx, group)
	group.Go(func() error {
		if err := deal(ctx, first); err != nil {
			return err
		}
		for _, w := range slices.Concat(first...) {
			close(w.forwardQueue)
		}
		return nil
	})
	err := group.Wait()
	if errors.Is(err, context.Canceled) { // One stage may still be copying into the frame of another.
		return errors.Join(err, m.Wait())
	}
	return err
}

// updateParallel sends the optimizer's update through each replica's stages and back, like one more micro-batch.
func (m *Mesh) updateParallel(ctx context.Context) error {
	return m.withWorkers(ctx, func(ctx context.Context, first [][]*stageWorker) error {
		for _, w := range slices.Concat(first...) {
			if err := send(ctx, w.forwardQueue, &microBatch{routine: m.programs.Update}); err != nil {
				return err
			}
		}
		return nil
	})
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
