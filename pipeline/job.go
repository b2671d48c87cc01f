package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/pipe/pipe/pipeline/internal/callback"
	"github.com/pipe/pipe/pipeline/internal/checkpoint"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/predict"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// job is the run of one plan in one folder.
type job struct {
	*Plan
	RunOptions
	folder folder.Folder
	parent *job // of a fold

	unlock  func() error
	revisit bool     // whether the folder held a run before
	earlier *Summary // of that run, if it wrote one
	claimed bool     // whether this job has written to the folder

	*session
	summary *Summary
}

func (j *job) does(phase string) bool {
	return j.data[phase] != nil && (j.Only == "" || j.Only == phase)
}

// writes reports whether this rank is the one that writes files and predicts. The others only read the folder.
func (j *job) writes() bool { return j.world.Rank == 0 }

func (j *job) run(ctx context.Context) (_ *Summary, err error) {
	defer func() { err = errors.Join(err, j.release()) }()
	if err := j.checkFolder(ctx); err != nil {
		return nil, err
	}
	if j.Resume && j.finished() {
		j.Plan.options.Logger.Info("the run has finished already", "out", string(j.folder))
		return j.earlier, nil
	}
	if j.does(step.Train) {
		if err := j.countBatches(ctx); err != nil {
			return nil, err
		}
	}
	datasets := slices.DeleteFunc(slices.Clone(datasetNames), func(name string) bool {
		return !j.does(name) && (name != step.Validation || !j.does(step.Train))
	})
	if j.session, err = j.open(datasets...); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, j.Close()) }()
	j.announce()
	if err := j.begin(ctx); err != nil {
		return nil, err
	}
	return j.summary, j.end(ctx, j.phases(ctx))
}

// finished reports whether the folder's run has done all that the spec asks.
func (j *job) finished() bool {
	s := j.earlier
	return s != nil && s.Status == Completed && (s.Epochs >= j.spec.Train.Epochs || s.StoppedEarly || j.data[step.Train] == nil)
}

// begin writes the first files.
func (j *job) begin(ctx context.Context) error {
	if err := j.measure(ctx); err != nil {
		return err
	}
	if _, err := j.world.Any(false); err != nil { // Every rank has now seen the folder as it was.
		return err
	}
	if !j.writes() {
		j.summary, j.Callbacks = new(Summary), slices.DeleteFunc(slices.Clone(j.spec.Callbacks), callback.OnlyWatches)
		return nil
	}
	if err := j.claim(); err != nil {
		return err
	}
	j.Folder, j.Callbacks, j.Report = j.folder, j.spec.Callbacks, j.Progress
	if j.summary = j.earlier; j.reusesRun() && j.earlier != nil {
		return nil
	}
	plan := j.describe(j.machine, j.Mesh)
	j.summary = &Summary{
		FormatVersion: folderVersion, Status: Running, Name: j.spec.Name, Dir: string(j.folder), Device: plan.Device,
		Parameters: plan.Parameters, BatchesPerStep: j.Mesh.BatchesPerStep(), PlannedDeviceBytes: plan.DeviceBytes,
		Model: j.signature(),
	}
	if j.parent != nil {
		j.summary.Fold = &j.fold
	}
	for _, phase := range j.Mesh.Phases {
		j.summary.Decoder = cmp.Or(j.summary.Decoder, j.data[phase.Name].Decoder())
	}
	return j.summary.write(j.folder)
}

// end writes the summary. Adding a test or predictions to an earlier run never changes how that one ended.
func (j *job) end(ctx context.Context, err error) error {
	s := j.summary
	if s != j.earlier {
		s.Status, s.PeakDeviceBytes = Completed, j.Mesh.Peak()
		if train.Interrupted(err) {
			s.Status = Interrupted
		} else if err != nil {
			s.Status, s.Error = Failed, err.Error()
		}
	}
	if !j.writes() {
		return err
	}
	return errors.Join(err, j.writeReport(ctx), s.write(j.folder))
}

func (j *job) phases(ctx context.Context) (err error) {
	if j.does(step.Train) {
		if err := j.train(ctx); err != nil {
			return err
		}
		defer func() {
			if train.Interrupted(err) && j.writes() { // Predicting may have put other weights in place.
				err = errors.Join(err, j.loadLast(), j.SaveInterrupted())
			}
		}()
	}
	if j.does(step.Test) {
		if err := j.test(ctx); err != nil {
			return err
		}
	}
	if j.does(step.Predict) && j.writes() {
		return j.predictAll(ctx)
	}
	return nil
}

func (j *job) train(ctx context.Context) (err error) {
	var from *checkpoint.Checkpoint
	if j.revisit {
		if from, err = checkpoint.Full(j.folder).Newest(j.Log); err != nil {
			return err
		}
	}
	if from == nil {
		if err := j.loadStart(); err != nil {
			return err
		}
	}
	err = j.Fit(ctx, from)
	j.summary.noteTraining(j.session)
	if err != nil {
		return err
	}
	if j.summary.Bottleneck != "" {
		j.Log.Info("bottleneck: "+j.summary.Bottleneck, "advice", j.summary.Suggestion)
	}
	if j.model == nil || !j.writes() {
		return nil
	}
	skipped, err := j.Mesh.Number(step.Skipped)
	if j.summary.SkippedSteps = int(skipped); 2*j.summary.SkippedSteps > j.summary.Steps {
		j.Log.Warn("most steps overflowed and were skipped; lower device.loss_scale", "skipped", j.summary.SkippedSteps, "steps", j.summary.Steps)
	}
	return errors.Join(err, j.SaveWeights(j.folder.Path(folder.Weights)))
}

func (j *job) test(ctx context.Context) error {
	if !j.does(step.Train) {
		if err := j.loadLast(); err != nil {
			return err
		}
	}
	metrics, err := j.Evaluate(ctx, step.Test, "test_", stages.Options{})
	if err == nil {
		j.Log.Info("test", metrics.Pairs()...)
		j.summary.Metrics.Merge(metrics)
	}
	return err
}

func (j *job) loadFile(path string) error {
	j.Log.Info("loading weights", "file", path)
	return j.LoadWeights(&model.WeightsFile{Path: schema.Path(path)})
}

// loadLast gives the model the run's final weights, or failing that the ones that it starts from.
func (j *job) loadLast() error {
	if j.folder.Has(folder.Weights) {
		return j.loadFile(j.folder.Path(folder.Weights))
	}
	if j.revisit && j.spec.Data.Has(step.Train) {
		return usagef("the run in %s has no final weights; finish it with --resume", j.folder)
	}
	if j.model.Start() == nil && (j.does(step.Test) || j.predict.Save != "") {
		j.Log.Warn("the model has not been trained, so it has its initial weights; set model.weights, or name a run with --out")
	}
	return j.loadStart()
}

func (j *job) predictAll(ctx context.Context) (err error) {
	switch w := j.predict.Weights; {
	case w.Path != "":
		err = j.loadFile(string(w.Path))
	case w.Choice != predict.Last && j.folder.Has(folder.Best):
		err = j.loadFile(j.folder.Path(folder.Best))
	case w.Choice == predict.Best:
		j.Log.Warn("there is no best checkpoint, so the last weights are used")
		fallthrough
	default:
		if !j.does(step.Train) && !j.does(step.Test) {
			err = j.loadLast()
		}
	}
	if err == nil && j.predict.Save != "" {
		err = j.savePredictions(ctx)
	}
	if err == nil && j.predict.Benchmark {
		j.summary.Benchmark, err = j.predict.Time(ctx, &j.session.Run)
	}
	return err
}

func (j *job) savePredictions(ctx context.Context) error {
	j.predict.Classes = j.classes()
	samples, err := j.predict.Write(ctx, &j.session.Run)
	if err == nil {
		j.summary.Predictions = j.predict.Path(j.folder)
		j.Log.Info("saved predictions", "samples", samples, "to", j.summary.Predictions)
	}
	return err
}
