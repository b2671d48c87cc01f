package run

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/callback"
	"github.com/pipe/pipe/pipeline/internal/checkpoint"
	"github.com/pipe/pipe/pipeline/internal/datacheck"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/infer"
	"github.com/pipe/pipe/pipeline/internal/report"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/session"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/pipeline/internal/warninglog"
	"github.com/pipe/pipe/stages"
)

// runner runs one plan in one folder. That of a cross-validation only guards the folder that holds the folds.
type runner struct {
	plan    *spec.Plan
	options Options
	world   *devices.World
	folder  folder.Folder
	parent  *runner // of a fold

	hadRun  bool            // whether the folder held a run before
	earlier *result.Summary // of that run, if it wrote one
	stored  *spec.Spec      // of that run
	unlock  func() error
	claimed bool // whether this runner has written to the folder

	length    spec.Length
	session   *session.Session
	predictor *infer.Predictor
	summary   *result.Summary

	identity stages.Identity // of the training set
	monitor  *datacheck.Monitor
}

func (r *runner) does(phase string) bool {
	return r.plan.Data[phase] != nil && (r.options.Only == "" || r.options.Only == phase)
}

// writes reports whether this rank is the one that writes files and predicts. The others only read the folder.
func (r *runner) writes() bool { return r.world.Rank == 0 }

func (r *runner) run(ctx context.Context) (_ *result.Summary, err error) {
	ctx, stop := r.plan.Log().Watch(ctx)
	defer stop()
	defer func() { err = errors.Join(r.plan.Log().Outcome(err), r.release()) }()
	if err := r.checkFolder(ctx); err != nil {
		return nil, err
	}
	if err := r.watchData(ctx); err != nil {
		return nil, err
	}
	r.recallChoice()
	if r.options.Resume && r.finished() {
		r.plan.Log().Info("the run has finished already", "out", string(r.folder))
		return r.earlier, nil
	}
	if r.does(step.Train) && r.length.ScheduleSteps == 0 {
		if r.length.PassBatches, err = countBatches(ctx, r.plan); err != nil {
			return nil, err
		}
	}
	datasets := slices.DeleteFunc(slices.Clone(spec.Datasets), func(name string) bool {
		return !r.does(name) && (name != step.Validation || !r.does(step.Train))
	})
	if r.session, err = session.Open(r.plan, session.Config{Datasets: datasets, World: r.world, Length: r.length}); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.session.Close()) }()
	r.session.Announce()
	r.session.Trainer.Observer = r.monitor.Observer
	if err := r.begin(ctx); err != nil {
		return nil, err
	}
	if err = r.end(ctx, r.phases(ctx)); err == nil || train.Interrupted(err) {
		err = errors.Join(err, r.session.Trainer.Mesh.Follow(ctx))
	}
	return r.summary, err
}

// finished reports whether the folder's run has done all that the spec asks.
func (r *runner) finished() bool {
	s := r.earlier
	return s != nil && s.Status == result.Completed && (s.Epochs >= r.plan.Spec.Train.Epochs || s.StoppedEarly || r.plan.Data[step.Train] == nil)
}

// countBatches makes a pass over the training set, if the schedule needs its length and nothing else can tell it.
// Otherwise it gives 0.
func countBatches(ctx context.Context, p *spec.Plan) (int, error) {
	data, kind := p.Data[step.Train], p.Spec.Optimizer.Value
	if kind == nil || !kind.Rule().Open() || data.Len() != stages.Unknown || p.Spec.Train.StepsPerEpoch > 0 {
		return 0, nil
	}
	p.Log().Info("counting the training set's batches, as the schedule has no decay_steps")
	if _, err := p.Measure(ctx); err != nil { // Open would otherwise measure, and write the values into the spec.
		return 0, err
	}
	it, err := data.Open(ctx, stages.Options{Passes: 1, Keep: func(int) bool { return false }})
	if err != nil {
		return 0, err
	}
	defer it.Close()
	for batches := 0; ; batches++ {
		if _, err := it.Next(ctx); errors.Is(err, io.EOF) {
			return batches, nil
		} else if err != nil {
			return 0, err
		}
	}
}

// begin writes the first files, and gives the trainer its folder and its callbacks.
func (r *runner) begin(ctx context.Context) error {
	measured, err := r.plan.Measure(ctx)
	if err != nil {
		return err
	}
	if _, err := r.world.Any(false); err != nil { // Every rank has now seen the folder as it was.
		return err
	}
	trainer, callbacks := r.session.Trainer, r.plan.Spec.Callbacks
	if !r.writes() {
		r.summary, trainer.Callbacks = new(result.Summary), slices.DeleteFunc(slices.Clone(callbacks), callback.OnlyObserves)
		return nil
	}
	if rule := trainer.Programs.Job.Optimizer; rule != nil {
		measured = append(measured, rule.Measured()...)
	}
	if err := r.claim(r.plan.Document.With(measured...)); err != nil {
		return err
	}
	trainer.Folder, trainer.Callbacks, trainer.Report = r.folder, callbacks, r.watched(trainer)
	if r.addsToRun() && r.earlier != nil {
		r.summary = r.earlier
		return nil
	}
	r.summary = newSummary(r.plan, r.session, r.folder)
	return result.WriteSummary(r.folder, r.summary)
}

// end writes the report and the summary. Adding a test or predictions to an earlier run never changes how that one ended.
func (r *runner) end(ctx context.Context, err error) error {
	err = r.plan.Log().Outcome(err)
	r.summary.Warnings = warninglog.Join(r.summary.Warnings, r.plan.Warnings, r.plan.Log().Warnings())
	if s := r.summary; s != r.earlier {
		s.Status, s.PeakDeviceBytes = result.Completed, r.session.Trainer.Mesh.Peak()
		if train.Interrupted(err) {
			s.Status = result.Interrupted
		} else if err != nil {
			s.Status, s.Error = result.Failed, err.Error()
		}
	}
	if !r.writes() {
		return err
	}
	return errors.Join(err, r.writeReport(ctx), result.WriteSummary(r.folder, r.summary))
}

func (r *runner) phases(ctx context.Context) (err error) {
	trainer := r.session.Trainer
	predictor := &infer.Predictor{
		Model: &infer.Model{Folder: r.folder, Spec: r.plan.Spec, Network: r.plan.Model}, Plan: r.plan, Trainer: trainer,
		NeedsTraining: r.hadRun && r.plan.Spec.Data.Has(step.Train), HasLast: r.does(step.Train),
	}
	if r.predictor = predictor; r.addsToRun() {
		predictor.Model.Chosen = infer.ChosenIn(r.earlier, r.stored)
	}
	if r.does(step.Train) {
		if err := r.train(ctx, trainer); err != nil {
			return err
		}
		defer func() {
			if trainer.Mesh.Lead(); train.Interrupted(err) && r.writes() { // The devices may hold other weights by now.
				err = errors.Join(err, predictor.LoadLast(context.WithoutCancel(ctx)), trainer.SaveInterrupted())
			}
		}()
		if r.plan.Model != nil {
			if err := r.choose(ctx, trainer); err != nil {
				return err
			}
		}
	}
	if r.does(step.Test) {
		metrics, err := predictor.Test(ctx)
		if err != nil {
			return err
		}
		trainer.Log.Info("test", metrics.Pairs()...)
		r.summary.Metrics.Merge(metrics)
		if r.summary.ChosenWeights != "" {
			r.summary.ChosenMetrics.Merge(metrics)
		}
	}
	if trainer.Mesh.Lead(); r.does(step.Predict) && r.writes() {
		saved, speed, err := predictor.Predict(ctx)
		r.summary.Predictions, r.summary.Benchmark = cmp.Or(saved, r.summary.Predictions), cmp.Or(speed, r.summary.Benchmark)
		if err != nil {
			return err
		}
	}
	return r.keepPublishedWeights(trainer)
}

// keepPublishedWeights saves the weights of a spec that uses a published model without training it. Export and generate
// then need only the run's folder.
func (r *runner) keepPublishedWeights(trainer *train.Run) error {
	if r.plan.Spec.Data.Has(step.Train) || !r.predictor.HasLast || !r.writes() || !r.folder.Has(folder.Pretrained) || r.folder.Has(folder.Weights) {
		return nil
	}
	return trainer.SaveWeights(r.folder.Path(folder.Weights))
}

func (r *runner) train(ctx context.Context, trainer *train.Run) (err error) {
	var from *checkpoint.Checkpoint
	if r.hadRun {
		if from, err = checkpoint.Full(r.folder).Newest(trainer.Log); err != nil {
			return err
		}
	}
	if from == nil {
		if err := trainer.LoadInitialWeights(ctx); err != nil {
			return err
		}
	}
	s := r.summary
	if err := r.saveTrainingData(); err != nil {
		return err
	}
	err = errors.Join(trainer.Fit(ctx, from), r.saveTrainingData())
	if noteTraining(s, trainer); err != nil {
		return err
	}
	if s.Bottleneck != "" {
		trainer.Log.Info("bottleneck: "+s.Bottleneck, "advice", s.Suggestion)
	}
	if r.plan.Model == nil {
		return nil
	}
	skipped, err := trainer.Mesh.Number(step.Skipped)
	if s.SkippedSteps = int(skipped); 2*s.SkippedSteps > s.Steps {
		trainer.Log.Warn("most steps overflowed and were skipped; lower device.loss_scale", "skipped", s.SkippedSteps, "steps", s.Steps, warning.Key, warning.ManyOverflows)
	}
	return errors.Join(err, trainer.SaveWeights(r.folder.Path(folder.Weights)))
}

// writeReport needs the summary to be complete. Predictions that are added to a run change nothing on its page.
func (r *runner) writeReport(ctx context.Context) (err error) {
	plan := r.session.Describe()
	if r.addsToRun() {
		if r.options.Only == step.Predict && r.folder.Has(folder.Report) {
			return nil
		}
		// The page describes the whole run, of which the session holds only a part.
		if plan, err = r.session.DescribeAll(); err != nil {
			return err
		}
	}
	var samples *report.Samples
	if r.summary.Status == result.Completed && ctx.Err() == nil {
		samples = r.sampleSome(ctx)
	}
	return report.WriteRun(r.folder, r.summary, plan, samples)
}
