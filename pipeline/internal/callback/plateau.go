package callback

import (
	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
)

// plateau is reduce_lr_on_plateau. It scales the whole of a schedule, which then carries on from the lower rate.
type plateau struct {
	Monitor  string  `spec:"monitor" default:"val_loss" doc:"The metric to follow."`
	Factor   float64 `spec:"factor" default:"0.1" above:"0" below:"1" doc:"What the rate is multiplied by."`
	Patience int     `spec:"patience" default:"10" min:"0" doc:"Acts after this many evaluated epochs in a row without improvement. 0 acts as 1."`
	MinDelta float64 `spec:"min_delta" default:"1e-4" min:"0" doc:"An improvement must be larger than this."`
	MinRate  float64 `spec:"min_lr" min:"0" doc:"It never lowers the rate below this."`
	monitoring
}

func (p *plateau) Verify(metrics train.MetricSet, faults *schema.Faults) {
	p.follow("reduce_lr_on_plateau", p.Monitor, metrics, faults)
}

func (p *plateau) Start(run *train.Run) (train.Hooks, error) {
	var best bestSoFar
	return train.Hooks{State: &best, Epoch: func(e record.Epoch) error {
		measured, better := p.observe(&best, e, p.MinDelta)
		if !measured || better || best.Wait < p.Patience || float32(e.LearningRate) <= float32(p.MinRate) {
			return nil
		}
		rate := max(e.LearningRate*p.Factor, p.MinRate)
		run.Log.Info("lowering the learning rate", "monitor", p.metric, "learning_rate", record.Float(rate))
		best.Wait = 0
		return run.ScaleRate(rate / e.LearningRate)
	}}, nil
}
