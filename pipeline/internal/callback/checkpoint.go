package callback

import (
	"cmp"
	"slices"

	"github.com/pipe/pipe/pipeline/internal/checkpoint"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
)

// checkpointer is the checkpoint callback.
type checkpointer struct {
	Monitor     string `spec:"monitor" doc:"The metric that decides which weights are best. Default: val_loss, else loss."`
	BestOnly    bool   `spec:"best_only" doc:"Saves only after the epochs that improve on the best."`
	WeightsOnly bool   `spec:"weights_only" doc:"Saves the weights alone, which a run cannot resume from."`
	EverySteps  int    `spec:"every_steps" min:"1" doc:"Also saves every this many steps."`
	Keep        int    `spec:"keep" default:"3" min:"1" doc:"How many of the newest checkpoints to keep."`
	monitoring
}

func (s *checkpointer) Verify(metrics train.MetricSet, faults *schema.Faults) {
	metric := "loss"
	if slices.Contains(metrics.Names, "val_loss") {
		metric = "val_loss"
	}
	s.follow("checkpoint", cmp.Or(s.Monitor, metric), metrics, faults)
}

func (s *checkpointer) Start(run *train.Run) (train.Hooks, error) {
	save := func() error {
		if !s.WeightsOnly {
			run.Checkpoint(s.Keep)
			return nil
		}
		series := checkpoint.WeightsOnly(run.Folder)
		if err := run.SaveWeights(series.Path(run.Progress.Steps)); err != nil || !run.Writes() {
			return err
		}
		return series.Prune(run.Progress.Steps, s.Keep)
	}

	var best bestSoFar
	hooks := train.Hooks{State: &best}
	hooks.Epoch = func(e record.Epoch) error {
		_, better := s.observe(&best, e, 0)
		if better {
			run.Log.Debug("saving the best weights so far", s.metric, *best.Best)
			if err := run.SaveWeights(run.Folder.Path(folder.Best)); err != nil {
				return err
			}
		}
		if s.BestOnly && (!better || s.WeightsOnly) {
			return nil
		}
		return save()
	}
	hooks.End = func() error {
		if best.Best != nil && run.Folder.Has(folder.Best) {
			run.Choice.Offer(train.Choice{Weights: train.BestWeights, Epoch: best.epoch(run.Progress.History)})
		}
		return nil
	}
	if s.EverySteps > 0 {
		hooks.Step = func() error {
			if run.Progress.Steps%s.EverySteps != 0 {
				return nil
			}
			return save()
		}
	}
	return hooks, nil
}

// SavesBest reports whether a callback writes the best weights.
func SavesBest(c schema.Component[train.Callback]) bool {
	_, ok := c.Value.(*checkpointer)
	return ok
}

// CheckOneBest refuses callbacks that would write the best weights by different measures.
func CheckOneBest(callbacks []schema.Component[train.Callback], faults *schema.Faults) {
	var first *checkpointer
	for _, c := range callbacks {
		s, ok := c.Value.(*checkpointer)
		if first = cmp.Or(first, s); ok && (s.metric != first.metric || s.goal != first.goal) {
			faults.Errorf(c.Place, "a run has one best.safetensors, which an earlier checkpoint chooses by %s; monitor the same", first.metric)
		}
	}
}
