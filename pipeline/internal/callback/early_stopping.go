package callback

import (
	"github.com/pipe/pipe/internal/format/safetensors"
	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
)

type earlyStopping struct {
	Monitor     string  `spec:"monitor" default:"val_loss" doc:"The metric to follow."`
	Patience    int     `spec:"patience" min:"0" doc:"Stops after this many evaluated epochs in a row without improvement. 0 acts as 1."`
	MinDelta    float64 `spec:"min_delta" min:"0" doc:"An improvement must be larger than this."`
	RestoreBest bool    `spec:"restore_best" doc:"Ends with the best epoch's weights, whether it stops early or not."`
	monitoring
}

func (s *earlyStopping) Verify(metrics train.MetricSet, faults *schema.Faults) {
	s.follow("early_stopping", s.Monitor, metrics, faults)
}

func (s *earlyStopping) Start(run *train.Run) (train.Hooks, error) {
	var best bestSoFar
	var weights []safetensors.Named
	hooks := train.Hooks{State: &best}
	hooks.Epoch = func(e record.Epoch) (err error) {
		switch measured, better := s.observe(&best, e, s.MinDelta); {
		case better && s.RestoreBest:
			weights, err = run.Weights()
			for i := range weights {
				weights[i].Tensor = weights[i].Clone()
			}
		case measured && !better && best.Wait >= s.Patience:
			run.Log.Info("stopping early", "monitor", s.metric, "epochs_without_improvement", best.Wait)
			run.Stop()
		}
		return err
	}
	if s.RestoreBest {
		hooks.Tensors, hooks.End = &weights, func() error {
			if best.Best == nil || weights == nil { // No epoch was measured, or a resumed run had no restore_best at the best one.
				return nil
			}
			run.Choice.Offer(train.Choice{Weights: train.RestoredWeights, Epoch: best.epoch(run.Progress.History)})
			return run.SetWeights(weights)
		}
	}
	return hooks, nil
}
