package predict

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages"
)

// member is one model of an ensemble, which predicts a sample whenever it is asked for one.
type member struct {
	turn   chan struct{}
	sample chan memberOutput // closed at the end of the pass, once err is set
	err    error
}

type memberOutput struct {
	index   int
	outputs []tensor.Tensor
}

// Ensemble averages the outputs of several models for the same samples. They take turns, a sample at a time, so nothing
// has to be kept for a whole pass. Only the first is given the options.
func (j *Job) Ensemble(models []Outputs) Outputs {
	return func(ctx context.Context, o stages.Options, _ bool, to Sink) error {
		var running sync.WaitGroup
		defer running.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		members := make([]*member, len(models))
		for i, model := range models {
			m, options := &member{turn: make(chan struct{}, 1), sample: make(chan memberOutput, 1)}, o
			members[i], o = m, stages.Options{}
			running.Go(func() { m.run(ctx, model, options) })
		}
		for average := (mean{heads: j.heads}); ; {
			index, err := j.addTurns(members, &average)
			if err != nil || index < 0 {
				return err
			}
			if err := to(index, average.of(len(members))); err != nil {
				return err
			}
		}
	}
}

func (m *member) run(ctx context.Context, model Outputs, o stages.Options) {
	defer close(m.sample)
	await := func() error {
		select {
		case <-m.turn:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if m.err = await(); m.err != nil {
		return
	}
	m.err = model(ctx, o, true, func(index int, outputs []tensor.Tensor) error {
		m.sample <- memberOutput{index, outputs} // There is one for each turn, so this never blocks.
		return await()
	})
}

// addTurns adds each member's next outputs. It gives their sample, or -1 at the end of the pass.
func (j *Job) addTurns(members []*member, average *mean) (index int, _ error) {
	for i, m := range members {
		m.turn <- struct{}{}
		next, more := <-m.sample
		if !more {
			if next.index = -1; m.err != nil {
				return 0, fmt.Errorf("fold %d: %w", i, m.err)
			}
		}
		if i > 0 && next.index != index {
			return 0, errors.New("the folds leave out different samples, so their predictions cannot be averaged; list the classes, and give missing a number")
		}
		index = next.index
		for head, output := range next.outputs {
			average.add(head, output, i == 0)
		}
	}
	return index, nil
}
