// Package infer uses a trained model that is stored in a run's folder, with the preprocessing that the run measured on
// its training data. It chooses the best or the last weights, tests and predicts with them, and exports them to ONNX.
// It covers what load_state_dict, model.eval and torch.onnx.export are used for.
package infer

import (
	"slices"

	"github.com/pipe/pipe/pipeline/internal/callback"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/predict"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
)

// Model is the model of a run's folder.
type Model struct {
	Folder  folder.Folder
	Spec    *spec.Spec
	Network *model.Model
	Chosen  string     // the run's own choice of weights, as in its summary; empty if it has made none
	Plan    *spec.Plan // set if the model was read from the folder alone
}

// ChosenIn gives the weights that a stored run chose. The summary may be nil. One of the first release does not name
// them, so they follow from the run's callbacks.
func ChosenIn(summary *result.Summary, stored *spec.Spec) string {
	switch {
	case summary == nil:
		return ""
	case summary.ChosenWeights == "" && summary.Status == result.Completed && slices.ContainsFunc(stored.Callbacks, callback.RestoresBest):
		return train.RestoredWeights
	}
	return summary.ChosenWeights
}

// Origin says where a model's weights come from.
type Origin int

// The origins.
const (
	Named   Origin = iota // a file that predict.weights names
	Best                  // the run's best checkpoint
	Last                  // the run's final weights
	Initial               // the spec's model.weights, or else each layer's init: the folder has no trained weights
)

// Weights finds the weights that come nearest to a choice. The best fall back to the last, and those to the initial
// ones, whose file may be nil. The zero choice asks for the run's own, or for the best if it has made none.
func (m *Model) Weights(choice predict.Weights) (*model.WeightsFile, Origin) {
	if choice.Choice == "" && (m.Chosen == train.RestoredWeights || m.Chosen == train.LastWeights) {
		choice.Choice = predict.Last
	}
	stored := func(name string) *model.WeightsFile {
		return &model.WeightsFile{Path: schema.Path(m.Folder.Path(name))}
	}
	switch {
	case choice.Path != "":
		return &model.WeightsFile{Path: choice.Path}, Named
	case choice.Choice != predict.Last && m.Folder.Has(folder.Best):
		return stored(folder.Best), Best
	case m.Folder.Has(folder.Weights):
		return stored(folder.Weights), Last
	}
	return m.Network.Start(), Initial
}

// predictWeights is the spec's choice of weights for predicting and exporting.
func (m *Model) predictWeights() predict.Weights {
	if m.Spec.Predict == nil {
		return predict.Weights{}
	}
	return m.Spec.Predict.Weights
}
