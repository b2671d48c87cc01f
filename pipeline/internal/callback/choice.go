package callback

import (
	"slices"

	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
)

// RestoresBest reports whether a callback ends training with the best epoch's weights.
func RestoresBest(c schema.Component[train.Callback]) bool {
	s, ok := c.Value.(*earlyStopping)
	return ok && s.RestoreBest
}

// Replay works out which weights some callbacks chose over a history. It is for the folders of the first release, whose
// summaries do not say.
func Replay(callbacks []schema.Component[train.Callback], metrics train.MetricSet, history []record.Epoch) train.Choice {
	choice := train.Choice{Weights: train.LastWeights, Epoch: len(history)}
	offer := func(weights string, m *monitoring, margin float64) {
		var best bestSoFar
		for _, epoch := range history {
			m.observe(&best, epoch, margin)
		}
		if best.Best != nil {
			choice.Offer(train.Choice{Weights: weights, Epoch: best.epoch(history)})
		}
	}
	for _, c := range callbacks {
		switch s := c.Value.(type) {
		case *checkpointer:
			s.Verify(metrics, new(schema.Faults))
			offer(train.BestWeights, &s.monitoring, 0)
		case *earlyStopping:
			if s.Verify(metrics, new(schema.Faults)); s.RestoreBest {
				offer(train.RestoredWeights, &s.monitoring, s.MinDelta)
			}
		}
	}
	return choice
}

// epoch gives the number of the best epoch, which is Wait measured epochs before the end of the history.
func (b *bestSoFar) epoch(history []record.Epoch) int {
	left := b.Wait
	for _, epoch := range slices.Backward(history) {
		if _, measured := epoch.Metrics.Get(b.Metric); measured {
			if left--; left < 0 {
				return epoch.Epoch
			}
		}
	}
	return 0
}
