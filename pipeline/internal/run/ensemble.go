package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/pipe/pipe/pipeline/internal/infer"
	"github.com/pipe/pipe/pipeline/internal/predict"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/session"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/step"
)

// ensembles reports whether the runner of a cross-validation has yet to save the mean of its folds' predictions.
func (r *runner) ensembles() bool {
	if !r.does(step.Predict) || !r.plan.Spec.Predict.Ensemble || !r.writes() {
		return false
	}
	_, err := os.Lstat(r.plan.Predict.Paths(r.plan.Spec.Predict.Path(r.folder))[0])
	return err != nil || r.claimed || r.earlier == nil || r.earlier.Status != result.Completed
}

// saveEnsemble predicts with the models of all the folds, each with the preprocessing that it measured. It gives the path.
func (r *runner) saveEnsemble(ctx context.Context, folds []*result.Summary) (path string, err error) {
	var first *spec.Plan
	var models []predict.Outputs
	var sessions []*session.Session
	defer func() {
		for _, s := range sessions {
			err = errors.Join(err, s.Close())
		}
	}()
	for i, summary := range folds {
		request := r.plan.Request
		request.Fold = i
		p, err := infer.Compile(request, r.folder, step.Predict)
		if err == nil {
			_, err = p.Measure(ctx)
		}
		if err != nil {
			return "", err
		}
		if first == nil {
			first = p
		} else if !slices.Equal(p.Classes(), first.Classes()) {
			return "", fmt.Errorf("folds 0 and %d were trained on different classes, so their predictions cannot be averaged; list the classes in the spec", i)
		}
		s, err := session.Open(p, session.Config{Datasets: []string{step.Predict}, Alone: true})
		if err != nil {
			return "", err
		}
		sessions = append(sessions, s)
		model := &infer.Model{Folder: r.folder.Fold(i), Spec: p.Spec, Network: p.Model, Chosen: infer.ChosenIn(summary, p.Spec)}
		outputs, err := (&infer.Predictor{Model: model, Plan: p, Trainer: s.Trainer, NeedsTraining: true}).Outputs(ctx)
		if err != nil {
			return "", err
		}
		models = append(models, outputs)
	}
	path = first.Spec.Predict.Path(r.folder)
	samples, err := first.Predict.Write(ctx, first.Predict.Ensemble(models), path, first.Classes(), r.plan.Log())
	if err == nil {
		r.plan.Log().Info("saved the predictions of the ensemble", "samples", samples, "to", path)
	}
	return path, err
}
