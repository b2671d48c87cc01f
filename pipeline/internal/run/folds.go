package run

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/pipe/pipe/pipeline/internal/report"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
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

// summarizeFolds joins the summaries of the folds so far. What cannot be added or averaged is the last fold's.
func summarizeFolds(folds []*result.Summary) *result.Summary {
	s := *folds[len(folds)-1]
	s.Fold, s.Epochs, s.Steps, s.SkippedSteps, s.Metrics, s.StoppedEarly = nil, 0, 0, 0, nil, true
	s.Predictions = strings.Replace(s.Predictions, s.Dir, filepath.Join(filepath.Dir(s.Dir), "fold-*"), 1)
	for _, fold := range folds {
		s.Epochs, s.Steps, s.SkippedSteps = s.Epochs+fold.Epochs, s.Steps+fold.Steps, s.SkippedSteps+fold.SkippedSteps
		s.StoppedEarly, s.Warnings = s.StoppedEarly && fold.StoppedEarly, joinWarnings(s.Warnings, fold.Warnings)
		if fold.Status == result.Completed {
			s.Folds = append(s.Folds, fold.Metrics)
		}
	}
	for _, metric := range folds[0].Metrics {
		var values []float64
		for _, fold := range s.Folds {
			if value, ok := fold.Get(metric.Name); ok {
				values = append(values, value)
			}
		}
		if len(values) > 0 {
			mean, deviation := stat.MeanStdDev(values, nil)
			s.Metrics.Set(metric.Name, mean)
			s.MetricsStd.Set(metric.Name, deviation)
		}
	}
	return &s
}
