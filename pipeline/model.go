package pipeline

import (
	"context"

	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/infer"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
)

// Model is a trained model that is ready to predict. Any number of goroutines may use it, and calls that arrive together run
// as one batch.
type Model struct{ loaded *infer.Loaded }

// Load reads the run in dir, with the weights that it would predict with. It needs none of the run's data, and changes nothing
// in the folder. A cross-validation gives the ensemble of its folds.
func Load(ctx context.Context, dir string, o Options) (*Model, error) {
	loaded, err := infer.Load(ctx, folder.Folder(dir), spec.Options(o), infer.Limits{})
	if err != nil {
		return nil, err
	}
	return &Model{loaded}, nil
}

// Close frees the model's device. Calls that are still waiting fail.
func (m *Model) Close() error { return m.loaded.Close() }

// Inputs are what to predict for. Set one of Paths, Texts and Data.
type Inputs struct {
	// Paths are files, folders or globs: of images, tables, volumes, arrays or JSON rows. If the model reads several fields
	// from files of their own, each is FIELD=PATH.
	Paths []string
	// Texts are for a model that reads text alone.
	Texts []string
	// Data is the contents of one such file. It may come from a stranger, so it can name no other file.
	Data []byte

	// Top asks for so many of the likeliest classes.
	Top int
	// Save is where the predictions are also written, as predict.save would. Large outputs are then left out of the result.
	Save string
}

// Predict reads inputs as the run's validation data was read, with no target needed, and applies its predict section.
// An error that the inputs cause matches [ErrUsage].
func (m *Model) Predict(ctx context.Context, in Inputs) (*Predictions, error) {
	return m.loaded.Predict(ctx, infer.Inputs(in))
}

// Infer runs the model alone on a batch of its own inputs, with the samples along each one's first axis.
func (m *Model) Infer(ctx context.Context, inputs ...Field) (outputs []Field, _ error) {
	return m.loaded.Infer(ctx, inputs)
}

type (
	// Predictions has one of its Predictions for each sample, and lists the files that were Saved.
	Predictions = result.Predictions
	// Prediction is a Sample's Output, and for a classifier its Class and that one's Probability. [result.Prediction] lists
	// every field.
	Prediction = result.Prediction
)
