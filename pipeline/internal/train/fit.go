package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/checkpoint"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/stages"
)

// Fit trains to the end of the last epoch: from a checkpoint, or with nil from the weights that the mesh has.
// If ctx ends, it abandons the step in flight, and saves a checkpoint of the one before.
func (r *Run) Fit(ctx context.Context, from *checkpoint.Checkpoint) (err error) {
	defer r.closeHooks(&err)
	if err := r.start(from); err != nil {
		return err
	}
	if err = r.epochs(ctx); Interrupted(err) {
		return errors.Join(err, r.SaveInterrupted())
	} else if err != nil {
		return err
	}
	r.Choice = Choice{Weights: LastWeights, Epoch: len(r.Progress.History)}
	return r.each(func(h Hooks) error { return call(h.End) })
}

// Interrupted reports whether an error is that a context has ended, on this rank or another.
func Interrupted(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

func (r *Run) epochs(ctx context.Context) error {
	p := &r.Progress
	if len(p.History) >= r.Spec.Epochs || p.Stopped {
		return nil
	}
	options := stages.Options{Start: p.Position, FilesInOrder: !p.MixesFiles, Keep: r.keeps()}
	if r.Spec.StepsPerEpoch == 0 {
		options.Passes = r.Spec.Epochs - len(p.History)
	}
	reader, err := r.Read(ctx, step.Train, options)
	if err != nil {
		return err
	}
	reader.onFirst = func(batch *stages.Batch) {
		how, _ := r.Mesh.Arrival(step.Train)
		r.Log.Info("the first batch arrived", "samples", batch.Size, "how", how)
	}
	defer func() {
		r.Timing.Input = reader.batches.Stats()
		reader.Close()
	}()
	for warned := false; len(p.History) < r.Spec.Epochs && !p.Stopped; {
		warned = warned || r.warnOfZeroRate()
		if err := r.steps(ctx, reader); err != nil {
			return err
		}
		if err := r.endEpoch(ctx, reader); err != nil {
			return err
		}
	}
	return nil
}

// warnOfZeroRate warns if the schedule has fallen to 0 for good when an epoch starts, and reports whether it did. A rate
// that was 0 from the start is the user's own wish.
func (r *Run) warnOfZeroRate() bool {
	p, rule := &r.Progress, r.Programs.Job.Optimizer
	if r.Programs.Job.Model == nil || len(p.History) == 0 || p.History[len(p.History)-1].LearningRate != 0 {
		return false
	}
	if rule.RateAfter(math.MaxInt32) != 0 || rule.RateAfter(rule.Warmup()) == 0 {
		return false
	}
	r.Log.Warn(fmt.Sprintf("the learning rate's schedule has ended at 0, so from epoch %d on the model learns nothing; "+
		"start a new run whose decay lasts as long as it does, with model.weights if it should carry on from this one", len(p.History)+1),
		warning.Key, warning.ZeroRate)
	return true
}

// steps takes the steps that are left of an epoch.
func (r *Run) steps(ctx context.Context, reader *Reader) error {
	p, clock := &r.Progress, r.startClock(reader)
	for r.Spec.StepsPerEpoch == 0 || p.EpochSteps < r.Spec.StepsPerEpoch {
		if err := r.step(ctx, reader, clock); err != nil {
			return err
		}
		if reader.passEnd && r.Spec.StepsPerEpoch == 0 {
			break
		}
	}
	err := r.wait()
	r.LastEpoch = clock.stop()
	return err
}

// step takes one step, unless the pass ends first.
func (r *Run) step(ctx context.Context, reader *Reader, clock *clock) error {
	p, first := &r.Progress, reader.batches.Position().Element == 0
	reader.quota = r.Programs.Job.Settings.BatchesPerStep()
	switch batches, err := r.Mesh.Step(ctx, p.Steps, reader.next); {
	case err != nil: // If an earlier step has halted, that happened first.
		return cmp.Or(r.finishCheck(), err)
	case batches == 0 && first:
		return cmp.Or(r.finishCheck(), noBatches(step.Train))
	case batches == 0:
		return nil
	}
	p.Steps, p.EpochSteps, p.Position = p.Steps+1, p.EpochSteps+1, reader.position

	if err := r.afterStep(); err != nil {
		return err
	}
	if err := r.each(func(h Hooks) error { return call(h.Step) }); err != nil || r.keep == 0 {
		return err
	}
	if err := r.wait(); err != nil {
		return err
	}
	return clock.without(r.saveIfDue)
}

// endEpoch validates, reports, and calls the callbacks. Until validation is over, the run's state stays as it was.
func (r *Run) endEpoch(ctx context.Context, reader *Reader) (err error) {
	p := &r.Progress
	epoch := record.Epoch{Epoch: len(p.History) + 1, Step: p.Steps, LearningRate: math.NaN()}
	if r.Programs.Job.Model != nil {
		if err := r.measureEpoch(ctx, &epoch); err != nil {
			return err
		}
	}
	r.Log.Info(fmt.Sprintf("epoch %d/%d", epoch.Epoch, r.Spec.Epochs), append([]any{"step", epoch.Step}, epoch.Metrics.Pairs()...)...)
	if err := r.each(func(h Hooks) error { return callWith(h.Epoch, epoch) }); err != nil {
		return err
	}
	if p.Stopped, err = r.World.Any(p.Stopped); err != nil {
		return err
	}
	if epoch.LearningRate, err = r.Rate(); err != nil {
		return err
	}

	p.History, p.EpochSteps, p.Position = append(p.History, epoch), 0, reader.batches.Position()
	if r.Folder != "" {
		if err := folder.Append(r.Folder.Path(folder.Metrics), jsonLines(epoch)); err != nil {
			return err
		}
	}
	if err := r.each(func(h Hooks) error { return callWith(h.Written, epoch) }); err != nil {
		return err
	}
	return r.saveIfDue()
}

func (r *Run) measureEpoch(ctx context.Context, epoch *record.Epoch) (err error) {
	phase := r.Programs.Phase(step.Train)
	if epoch.LearningRate, err = r.Rate(); err != nil {
		return err
	}
	if epoch.Metrics, err = r.measures(phase, ""); err != nil {
		return err
	}
	if r.Data[step.Validation] != nil && (epoch.Epoch%r.Spec.ValidationEvery == 0 || epoch.Epoch == r.Spec.Epochs) {
		validation, err := r.Validate(ctx, epoch.Epoch)
		if err != nil {
			return err
		}
		epoch.Metrics.Merge(validation)
	}
	return r.clear(phase)
}

// Validate measures the model on the pass of data.validation that follows an epoch, which counts from 1.
func (r *Run) Validate(ctx context.Context, epoch int) (record.Values, error) {
	return r.Evaluate(ctx, step.Validation, "val_", stages.Options{Start: stages.Position{Pass: epoch - 1}, Limit: r.Spec.ValidationBatches})
}
