package train

import (
	"errors"
	"fmt"
	"math"

	"github.com/pipe/pipe/pipeline/internal/step"
)

// wait lets the device catch up, and fails if a step met a value that is not finite.
func (r *Run) wait() error {
	if err := r.Mesh.Wait(); err != nil {
		return err
	}
	if halted, err := r.Mesh.Number(step.Halted); err != nil {
		return err
	} else if halted != 0 {
		return r.whyHalted()
	}
	if r.Report == nil {
		return nil
	}
	status := Status{
		Epoch: len(r.Progress.History) + 1, Epochs: r.Spec.Epochs, Loss: math.NaN(),
		Step: r.Progress.EpochSteps, Steps: r.Spec.EpochSteps(r.Data[step.Train].Len(), r.Mesh.BatchesPerStep()),
	}
	if phase := r.Mesh.Phase(step.Train); r.Mesh.Model != nil {
		sum, sumErr := r.Mesh.Number(phase.Totals[0].Name)
		samples, err := r.Mesh.Number(phase.Samples.Name)
		if err = errors.Join(sumErr, err); err != nil {
			return err
		}
		status.Loss = sum / samples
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
	if err := r.CheckNumerics(r.Mesh.Phase(step.Train)); err != nil {
		return fmt.Errorf("step %d: %w", number, err)
	}
	advice := "lower the learning rate, set clip_norm, or look for NaN in the data"
	if !r.Mesh.CheckNumerics {
		advice += "; device.check_numerics: true finds the layer"
	}
	return fmt.Errorf("step %d: the loss is NaN or infinite; %s", number, advice)
}
