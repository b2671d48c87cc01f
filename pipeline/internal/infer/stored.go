package infer

import (
	"context"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/dynamic"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/schema"
)

// open reads a run's model from its folder alone. The faults of its layers go to faults.
func open(dir folder.Folder, o spec.Options, faults *schema.Faults) (*Model, *result.Signature, error) {
	r, err := spec.NewRequest(dir.Path(folder.Spec), o)
	if err != nil {
		return nil, nil, err
	}
	summary, err := result.ReadSummary(dir)
	switch {
	case err != nil:
		return nil, nil, err
	case summary == nil:
		return nil, nil, usage.Errorf("%s holds no run; name a folder that pipe run wrote", dir)
	case dir.Has("fold-0"):
		return nil, nil, usage.Errorf("each fold has a model of its own; name one, such as %s", dir.Fold(0))
	}
	s, _ := r.Load(faults)
	if err := result.ErrorOf(faults); err != nil {
		return nil, nil, err
	}
	if s.Model == nil || summary.Model == nil {
		return nil, nil, usage.Errorf("the run in %s has no model", dir)
	}
	s.Model.LoRA = nil // The saved weights hold the sums.
	m := &Model{Folder: dir, Spec: s, Network: r.NewModel(s, faults), Chosen: ChosenIn(summary, s)}
	m.Plan = spec.Stored(r, s, m.Network, summary.Model, faults)
	dynamic.SizeWeights(m.Network, result.TypesOf(summary.Model.Trained()))
	return m, summary.Model, nil
}

// loadWeights hands each tensor of a model that has been built to store, and says where they came from.
func (m *Model) loadWeights(ctx context.Context, store func(*model.Weight, tensor.Tensor) error) (source string, err error) {
	file, origin := m.Weights(m.predictWeights())
	switch {
	case origin == Initial && len(m.Network.Weights) == 0:
		return "", nil
	case origin == Initial && (file == nil || m.Spec.Data.Train != nil):
		return "", usage.Errorf("the run in %s has no trained weights; finish it with pipe run --resume, or name some with --set predict.weights=FILE", m.Folder)
	}
	return string(file.Path), m.Network.Load(ctx, file, store)
}
