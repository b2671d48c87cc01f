// Package train is the training loop: it feeds a dataset's batches to a mesh epoch after epoch, validates, calls the
// callbacks, and saves and restores checkpoints. It plays the part of Lightning's Trainer, or of Keras's fit and evaluate.
package train

import (
	"time"

	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// Spec is the train section.
type Spec struct {
	schema.Place
	Epochs            int           `spec:"epochs" default:"1" min:"1" resume:"free" doc:"An epoch is one pass over the data, or steps_per_epoch steps."`
	StepsPerEpoch     int           `spec:"steps_per_epoch" min:"1" doc:"Makes an epoch this many steps. The data carries on from one epoch to the next."`
	Accumulate        int           `spec:"accumulate" default:"1" min:"1" max:"65536" resume:"step" doc:"Gradient accumulation: how many batches each replica adds to one step."`
	StepsPerExecution int           `spec:"steps_per_execution" default:"1" min:"1" doc:"The steps between checks of the loss, which also move the progress bar. It never changes results."`
	ValidationEvery   int           `spec:"validation_every" default:"1" min:"1" doc:"The epochs between validations. The last is always validated."`
	ValidationBatches int           `spec:"validation_batches" min:"1" doc:"Validates on only the first this many batches."`
	ValidationSplit   float64       `spec:"validation_split" above:"0" below:"1" doc:"Holds out this share of the train source for validation."`
	Folds             int           `spec:"folds" min:"2" max:"1000" doc:"Cross-validates over the train source."`
	Group             *stages.Group `spec:"group" doc:"Keeps related samples on one side of validation_split and folds: those that share a file, the value of a field, or the part of their name that a pattern finds."`
	StepTime          time.Duration `spec:"step_time" doc:"With no model, simulates an accelerator that takes this long for each batch."`
}

// Shorthand gives none: a bare number could mean steps as well as epochs.
func (Spec) Shorthand() string { return "" }

// EpochSteps is the number of steps in each epoch, or 0 if that is not known. passBatches is the number of batches in a
// pass over the data, and is negative if that is not known.
func (s Spec) EpochSteps(passBatches, batchesPerStep int) int {
	if s.StepsPerEpoch > 0 || passBatches < 0 {
		return s.StepsPerEpoch
	}
	return (passBatches + batchesPerStep - 1) / batchesPerStep
}
