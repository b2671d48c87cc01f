package pipeline

import (
	"slices"

	"github.com/pipe/pipe/pipeline/internal/callback"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/objective"
	"github.com/pipe/pipe/pipeline/internal/optimizer"
	"github.com/pipe/pipe/pipeline/internal/predict"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// specVersion is the version of the spec's format.
const specVersion = 1

// spec is a whole spec.
type spec struct {
	schema.Place
	Version   int                                             `spec:"version" default:"1" min:"1" doc:"The version of this format."`
	Name      string                                          `spec:"name" doc:"Names the run's folder. Default: the file's stem."`
	Seed      int64                                           `spec:"seed" doc:"Decides every random number."`
	Data      datasets                                        `spec:"data,required" doc:"The datasets."`
	Model     *model.Spec                                     `spec:"model" doc:"Without one, a run only drains data.train, to measure the input side."`
	Loss      schema.List[schema.Component[objective.Loss]]   `spec:"loss" doc:"What training minimises. Several are summed."`
	Metrics   schema.List[schema.Component[objective.Metric]] `spec:"metrics" doc:"What else is reported for each epoch."`
	Optimizer schema.Component[optimizer.Kind]                `spec:"optimizer" doc:"How the weights are updated."`
	Train     train.Spec                                      `spec:"train" doc:"How long to train, and how to validate."`
	Callbacks schema.List[schema.Component[train.Callback]]   `spec:"callbacks" doc:"What watches or steers training."`
	Predict   *predict.Spec                                   `spec:"predict" doc:"What to do with the model's outputs for data.predict."`
	Device    deviceSpec                                      `spec:"device" doc:"Where and how the model runs."`
	Compare   compareSpec                                     `spec:"compare" doc:"What pipe compare compares."`
}

func (spec) Shorthand() string { return "" }

type datasets struct {
	schema.Place
	Train      *stages.Spec `spec:"train" doc:"Trains the model."`
	Validation *stages.Spec `spec:"validation" doc:"Measures it after epochs."`
	Test       *stages.Spec `spec:"test" doc:"Measures it once, at the end."`
	Predict    *stages.Spec `spec:"predict" doc:"Is run through it, as the predict section says."`
}

func (datasets) Shorthand() string { return "" }

var datasetNames = []string{step.Train, step.Validation, step.Test, step.Predict}

func (d *datasets) named(name string) *stages.Spec {
	return []*stages.Spec{d.Train, d.Validation, d.Test, d.Predict}[slices.Index(datasetNames, name)]
}

func catalog() schema.Catalog {
	return append(stages.Catalog(),
		model.Kinds, objective.Losses, objective.Metrics, optimizer.Kinds, optimizer.Schedules, callback.Kinds)
}

// Schema gives the JSON Schema of a spec, with which editors complete and check one.
func Schema() []byte { return schema.JSONSchema(new(spec), catalog()) }

// splits reports whether validation uses samples of the training source.
func (s *spec) splits() bool { return s.Train.ValidationSplit > 0 || s.Train.Folds > 0 }

// checkSections finds the sections that are missing, and those that nothing would use.
func (s *spec) checkSections(faults *schema.Faults) {
	if s.Version > specVersion {
		faults.Errorf(s.At("version"), "this release reads specs of version %d; a later one needs a newer pipe", specVersion)
	}
	has := func(dataset string) bool { return s.Data.Has(dataset) }
	refuse := func(in schema.Place, why string, keys ...string) {
		for _, key := range keys {
			if in.Has(key) {
				faults.Errorf(in.At(key), "%s is not used, as %s", key, why)
			}
		}
	}
	if !s.Has("data") || s.Data.Broken() && !slices.ContainsFunc(datasetNames, has) {
		return
	}

	if !s.Has("model") {
		if !has(step.Train) {
			faults.Errorf(s.Data.Place, "with no model, a run drains data.train, but there is none; add one or the other")
		}
		const why = "there is no model; add one, or remove this"
		refuse(s.Place, why, "loss", "metrics", "optimizer", "predict")
		refuse(s.Data.Place, why, step.Validation, step.Test, step.Predict)
		refuse(s.Train.Place, why, "validation_every", "validation_batches", "validation_split", "folds")
		return
	}
	refuse(s.Train.Place, "the model takes the device's time; remove one or the other", "step_time")
	if !slices.ContainsFunc([]string{step.Train, step.Test, step.Predict}, has) {
		faults.Errorf(s.Data.Place, "there is nothing to run; add data.train, data.test or data.predict")
	}
	if (has(step.Train) || has(step.Test)) && len(s.Loss) == 0 && !s.At("loss").Broken() {
		faults.Errorf(s.At("model"), "the spec has no loss; add one, such as loss: cross_entropy")
	}
	if has(step.Train) && !s.Has("optimizer") {
		faults.Errorf(s.At("model"), "the spec has no optimizer; add one, such as optimizer: adam")
	}
	if has(step.Predict) && (s.Predict == nil || s.Predict.Save == "" && !s.Predict.Benchmark) && !s.At("predict").Broken() {
		faults.Errorf(s.Data.At("predict"), "nothing says where the predictions go; add predict: {save: predictions.npy}")
	}
	if !has(step.Predict) {
		refuse(s.Place, "there is no data.predict; add it, or remove this", "predict")
	}
	if !has(step.Train) {
		const why = "there is no data.train; add it, or remove this"
		refuse(s.Data.Place, why, step.Validation)
		refuse(s.Train.Place, why, "validation_split", "folds")
	}
	s.checkValidation(faults)
}

func (s *spec) checkValidation(faults *schema.Faults) {
	t, validation := s.Train, s.Data.Validation
	switch {
	case t.ValidationSplit > 0 && t.Folds > 0:
		faults.Errorf(t.At("folds"), "folds and validation_split both hold samples out; keep one")
	case s.splits() && validation != nil && validation.Has("source"):
		faults.Errorf(validation.At("source"), "validation uses held-out samples of the train source; remove this, and keep only stages")
	case s.splits() && validation == nil:
		faults.Errorf(s.Data.Place, "the held-out samples need stages of their own; add validation: {stages: [...]} under data")
	case validation != nil && t.ValidationEvery > t.Epochs:
		faults.Warnf(t.At("validation_every"), "validation_every is above the %d epochs, so only the last is validated", t.Epochs)
	case validation == nil:
		for _, key := range []string{"validation_every", "validation_batches"} {
			if t.Has(key) {
				faults.Warnf(t.At(key), "%s has no effect, as there is no data.validation", key)
			}
		}
	}
}
