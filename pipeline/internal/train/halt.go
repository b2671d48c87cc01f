package train

import (
	"fmt"
	"math"

	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/stages"
)

// The places of the scalars that a check reads.
const (
	haltedAt = iota
	lossAt
	weightAt
)

// lateCheck is a read of the halt flag and the loss that the host has not waited for yet.
type lateCheck struct {
	pending  bool
	progress Progress // when it was queued
	entries  []*step.Entry
	values   [3]float64
}

// afterStep checks that training has not halted, if a check is due. A GPU is checked one interval late, so that it
// has the next step to work on while the host waits. That is safe because a halted device ignores all later updates.
func (r *Run) afterStep() error {
	switch {
	case r.Data[step.Train].Prefetch().To == stages.Nowhere: // The spec asks that input and training take turns.
		return r.wait()
	case r.Progress.EpochSteps%r.Spec.StepsPerExecution != 0:
		return nil
	case !r.Mesh.RunsAhead():
		return r.wait()
	}
	if err := r.finishCheck(); err != nil {
		return err
	}
	r.check.pending, r.check.progress = true, r.Progress
	return r.Mesh.StartRead(r.checkedEntries())
}

func (r *Run) checkedEntries() []*step.Entry {
	if phase := r.Programs.Phase(step.Train); r.check.entries == nil && r.Programs.Job.Model != nil {
		r.check.entries = []*step.Entry{haltedAt: r.Programs.State.Find(step.Halted), lossAt: phase.Totals[0].Sum, weightAt: phase.Totals[0].Weight}
	}
	return r.check.entries
}

// finishCheck waits for the late check, if there is one. If that finds a halt, the steps queued since then had no
// effect, so it takes them off the run's Progress.
func (r *Run) finishCheck() error {
	if !r.check.pending {
		return nil
	}
	r.check.pending = false
	if err := r.Mesh.FinishRead(r.check.values[:]); err != nil {
		return err
	}
	if r.check.values[haltedAt] != 0 {
		r.Progress = r.check.progress
	}
	return r.judge(r.check.progress.EpochSteps)
}

// wait lets the device catch up, and fails if a step met a value that is not finite.
func (r *Run) wait() (err error) {
	if err := r.finishCheck(); err != nil {
		return err
	}
	if err := r.Mesh.Wait(); err != nil {
		return err
	}
	for i, e := range r.checkedEntries() {
		if r.check.values[i], err = r.Mesh.Number(e.Name); err != nil {
			return err
		}
	}
	return r.judge(r.Progress.EpochSteps)
}

// judge fails if the values just read show a halt, and otherwise reports how far the epoch had come.
func (r *Run) judge(epochSteps int) error {
	values := &r.check.values
	if values[haltedAt] != 0 {
		return r.whyHalted()
	}
	if r.Report == nil {
		return nil
	}
	status := Status{
		Epoch: len(r.Progress.History) + 1, Epochs: r.Spec.Epochs, Loss: math.NaN(),
		Step: epochSteps, Steps: r.Spec.EpochSteps(r.Data[step.Train].Len(), r.Programs.Job.Settings.BatchesPerStep()),
	}
	if r.Programs.Job.Model != nil {
		status.Loss = values[lossAt] / values[weightAt]
	}
	r.Report(status)
	return nil
}

func (r *Run) whyHalted() error {
	updates, err := r.Mesh.Number(step.Updates)
	if err != nil {
		return err
	}
	skipped, err := r.Mesh.Number(step.Skipped)
	if err != nil {
		return err
	}
	number := int(updates+skipped) + 1
	if err := r.CheckNumerics(r.Programs.Phase(step.Train)); err != nil {
		return fmt.Errorf("step %d: %w", number, err)
	}
	what, advice := "the loss is NaN or infinite", "lower the learning rate, set clip_norm, or look for NaN in the data with pipe validate --data"
	if r.check.values[haltedAt] == step.BadGradient {
		what = "the loss is finite, but a gradient is NaN or infinite, so the weights were not updated"
		advice = "look for a sqrt, log, pow or division at 0, and add a small number there"
	}
	if !r.Programs.Job.Settings.CheckNumerics {
		advice += "; device.check_numerics: true finds the layer"
	}
	return fmt.Errorf("step %d: %s; %s", number, what, advice)
}
