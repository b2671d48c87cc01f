package run

import (
	"context"
	"encoding/json"

	"github.com/pipe/pipe/pipeline/internal/callback"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
)

// choose settles which weights the rest of the run uses, once training is over and the final weights are saved.
func (r *runner) choose(ctx context.Context, trainer *train.Run) error {
	// Only rank 0 has the files of the callback checkpoint. Waiting for it here also keeps the others from reading a file too early.
	text, err := json.Marshal(trainer.Choice)
	if err != nil {
		return err
	}
	shared, err := r.world.Share(string(text))
	if err != nil {
		return err
	}
	var choice train.Choice
	if err := json.Unmarshal([]byte(shared), &choice); err != nil {
		return err
	}
	noteChoice(r.summary, choice, trainer.Progress.History)
	r.predictor.Model.Chosen = choice.Weights

	if _, validated := r.summary.ChosenMetrics.Get("val_loss"); validated || r.plan.Data[step.Validation] == nil {
		return nil
	}
	// validation_every passed over the chosen epoch.
	if err := r.predictor.LoadChosen(ctx); err != nil {
		return err
	}
	validation, err := trainer.Validate(ctx, max(choice.Epoch, 1))
	r.summary.ChosenMetrics.Merge(validation)
	return err
}

// recallChoice names the chosen weights in the summary of a finished run of the first release.
func (r *runner) recallChoice() {
	if s := r.earlier; s != nil && s.ChosenWeights == "" && s.Status == result.Completed && s.Epochs > 0 {
		history := train.ReadHistory(r.folder)
		noteChoice(s, callback.Replay(r.stored.Callbacks, r.plan.FinalMetrics(), history), history)
	}
}
