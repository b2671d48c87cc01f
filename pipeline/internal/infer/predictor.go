package infer

import (
	"context"
	"strings"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/predict"
	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/stages"
)

// Predictor is a Model on devices.
type Predictor struct {
	Model   *Model
	Plan    *spec.Plan
	Trainer *train.Run
	// NeedsTraining says that the folder holds an earlier run which trains, so that initial weights would be a mistake.
	NeedsTraining bool
	// HasLast says that the devices hold the last weights already, as they do after training.
	HasLast bool

	loaded *model.WeightsFile // by the last load, which may have left nil for the initial weights
}

// Test measures the chosen weights on data.test.
func (p *Predictor) Test(ctx context.Context) (record.Values, error) {
	if err := p.LoadChosen(ctx); err != nil {
		return nil, err
	}
	return p.Trainer.Evaluate(ctx, step.Test, "test_", stages.Options{})
}

// Predict runs data.predict through the weights that the predict section chooses. It saves the outputs and measures
// their speed, as far as the section asks for each, and gives where they went.
func (p *Predictor) Predict(ctx context.Context) (saved string, speed *predict.Speed, err error) {
	section := p.Model.Spec.Predict
	if err := p.load(ctx, section.Weights, section.Save != ""); err != nil {
		return "", nil, err
	}
	if section.Save != "" {
		job, path := p.Plan.Predict, section.Path(p.Model.Folder)
		samples, err := job.Write(ctx, job.On(p.Trainer), path, p.Plan.Classes(), p.Trainer.Log)
		if err != nil {
			return "", nil, err
		}
		p.Trainer.Log.Info("saved predictions", "samples", samples, "to", strings.Join(job.Paths(path), ", "))
		saved = path
	}
	if section.Benchmark {
		speed, err = p.Plan.Predict.Time(ctx, p.Trainer)
	}
	return saved, speed, err
}

// Outputs loads the weights that the predict section chooses, and gives their outputs for data.predict.
func (p *Predictor) Outputs(ctx context.Context) (predict.Outputs, error) {
	return p.Plan.Predict.On(p.Trainer), p.load(ctx, p.Model.Spec.Predict.Weights, true)
}

// LoadChosen puts the weights that the run chose on the devices.
func (p *Predictor) LoadChosen(ctx context.Context) error {
	return p.load(ctx, predict.Weights{}, true)
}

// LoadLast puts the run's final weights on the devices, or failing that the ones that it starts from.
func (p *Predictor) LoadLast(ctx context.Context) error {
	return p.load(ctx, predict.Weights{Choice: predict.Last}, true)
}

// load puts weights on the devices. If the outputs matter, as they do not in a benchmark, it warns of untrained ones.
func (p *Predictor) load(ctx context.Context, choice predict.Weights, outputsMatter bool) error {
	file, origin := p.Model.Weights(choice)
	log, last := p.Trainer.Log, origin == Last || origin == Initial
	if choice.Choice == predict.Best && last {
		log.Warn("there is no best checkpoint, so the last weights are used", warning.Key, warning.NoBestCheckpoint)
	}
	switch {
	case last && p.HasLast, file != nil && p.loaded != nil && file.Path == p.loaded.Path:
		return nil
	case origin != Initial:
		log.Info("loading weights", "file", string(file.Path))
	case p.NeedsTraining:
		return usage.Errorf("the run in %s has no final weights; finish it with --resume", p.Model.Folder)
	case file == nil && outputsMatter && !p.Model.Network.AllPretrained():
		log.Warn("the model has not been trained, so it has its initial weights; set model.weights, or name a run with --out", warning.Key, warning.Untrained)
	}
	p.HasLast, p.loaded = last, file
	return p.Trainer.LoadWeights(ctx, file)
}
