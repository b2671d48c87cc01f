package run

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/report"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/pipeline/internal/warninglog"
)

// crossValidate runs each fold in a folder of its own, inside the runner's.
func (r *runner) crossValidate(ctx context.Context) (summary *result.Summary, err error) {
	// All are compiled now, so that editing the spec during the run changes none of them.
	plans := make([]*spec.Plan, r.plan.Spec.Train.Folds)
	for i := range plans {
		request := r.plan.Request
		request.Fold = i
		if plans[i], err = request.Compile(); err != nil {
			return nil, err
		}
	}
	defer func() { err = errors.Join(err, r.release()) }()
	if err := r.checkFolder(ctx); err != nil {
		return nil, err
	}

	var done []*result.Summary
	for i := range plans {
		r.plan.Log().Info("fold", "number", i, "of", len(plans))
		fold := &runner{plan: plans[i], options: r.options, world: r.world, folder: r.folder.Fold(i), parent: r}
		plans[i] = nil // Its caches are freed when it ends.
		foldSummary, err := fold.run(ctx)
		if foldSummary == nil {
			return summary, err
		}
		done = append(done, foldSummary)
		last := i == len(plans)-1
		summary = summarizeFolds(done)
		if summary.Dir = string(r.folder); err == nil && !last {
			summary.Status = result.Running
		}
		if err == nil && last && r.plan.Spec.Predict != nil && r.plan.Spec.Predict.Ensemble {
			err = r.addEnsemble(ctx, summary, done)
		}
		// If every fold had finished before, only a summary that does not say so yet is written again.
		if r.claimed || r.writes() && last && (r.earlier == nil || r.earlier.Status != result.Completed) {
			err = errors.Join(err, report.WriteFolds(r.folder, summary, done), result.WriteSummary(r.folder, summary))
		}
		if err != nil {
			return summary, err
		}
	}
	return summary, nil
}

// addEnsemble saves the mean of the folds' predictions, unless an earlier run has, and names it in the summary.
func (r *runner) addEnsemble(ctx context.Context, summary *result.Summary, folds []*result.Summary) (err error) {
	if !r.ensembles() {
		if r.earlier != nil {
			summary.Predictions = r.earlier.Predictions
		}
		return nil
	}
	r.claimed = true
	if summary.Predictions, err = r.saveEnsemble(ctx, folds); train.Interrupted(err) {
		summary.Status = result.Interrupted
	} else if err != nil {
		summary.Status, summary.Error = result.Failed, err.Error()
	}
	return err
}

// summarizeFolds joins the summaries of the folds so far. What cannot be added or averaged is the last fold's.
func summarizeFolds(folds []*result.Summary) *result.Summary {
	s := *folds[len(folds)-1]
	s.Fold, s.Epochs, s.Steps, s.SkippedSteps, s.BestEpoch, s.StoppedEarly, s.Warnings = nil, 0, 0, 0, 0, true, nil
	s.Predictions = strings.Replace(s.Predictions, s.Dir, filepath.Join(filepath.Dir(s.Dir), "fold-*"), 1)
	var chosen []result.Metrics
	for _, fold := range folds {
		s.Epochs, s.Steps, s.SkippedSteps = s.Epochs+fold.Epochs, s.Steps+fold.Steps, s.SkippedSteps+fold.SkippedSteps
		s.StoppedEarly, s.Warnings = s.StoppedEarly && fold.StoppedEarly, warninglog.Join(s.Warnings, fold.Warnings)
		s.PlannedDeviceBytes, s.PeakDeviceBytes = max(s.PlannedDeviceBytes, fold.PlannedDeviceBytes), max(s.PeakDeviceBytes, fold.PeakDeviceBytes)
		if fold.Status == result.Completed {
			s.Folds, chosen = append(s.Folds, fold.Metrics), append(chosen, fold.ChosenMetrics)
		}
	}
	s.Metrics, s.MetricsStd = record.Means(s.Folds)
	s.ChosenMetrics, _ = record.Means(chosen)
	addUpSpeed(&s, folds)
	return &s
}

// addUpSpeed gives a summary the samples of all the folds over the time of all of them.
func addUpSpeed(s *result.Summary, folds []*result.Summary) {
	var seconds, samples, waited float64
	for _, fold := range folds {
		own := fold.TrainingSeconds
		seconds, samples, waited = seconds+own, samples+own*fold.SamplesPerSecond, waited+own*fold.InputWaitShare
	}
	if seconds > 0 { // The summaries of the first release have no time.
		s.TrainingSeconds, s.SamplesPerSecond, s.InputWaitShare = seconds, samples/seconds, waited/seconds
	}
}
