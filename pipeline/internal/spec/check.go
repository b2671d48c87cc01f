package spec

import (
	"slices"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/callback"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
)

// checkSections finds the sections that are missing, and those that nothing would use.
func (s *Spec) checkSections(faults *schema.Faults) {
	if s.Version > version {
		faults.Errorf(s.At("version"), "this release reads specs of version %d; a later one needs a newer pipe", version)
	}
	has := func(dataset string) bool { return s.Data.Has(dataset) }
	if !s.Has("data") || s.Data.Broken() && !slices.ContainsFunc(Datasets, has) {
		return
	}

	if !s.Has("model") {
		if !has(step.Train) {
			faults.Errorf(s.Data.Place, "with no model, a run drains data.train, but there is none; add one or the other")
		}
		const why = "there is no model; add one, or remove this"
		refuse(faults, s.Place, why, "loss", "metrics", "optimizer", "predict")
		refuse(faults, s.Data.Place, why, step.Validation, step.Test, step.Predict)
		refuse(faults, s.Train.Place, why, "validation_every", "validation_batches", "validation_split", "folds")
		return
	}
	refuse(faults, s.Train.Place, "the model takes the device's time; remove one or the other", "step_time")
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
		refuse(faults, s.Place, "there is no data.predict; add it, or remove this", "predict")
	}
	s.checkValidation(faults)
}

// refuse reports whichever of some keys are set, although nothing would use them.
func refuse(faults *schema.Faults, in schema.Place, why string, keys ...string) {
	for _, key := range keys {
		if in.Has(key) {
			faults.Errorf(in.At(key), "%s is not used, as %s", key, why)
		}
	}
}

func (s *Spec) checkValidation(faults *schema.Faults) {
	if !s.Data.Has(step.Train) {
		const why = "there is no data.train; add it, or remove this"
		refuse(faults, s.Data.Place, why, step.Validation)
		refuse(faults, s.Train.Place, why, "validation_split", "folds")
	}
	t, validation := s.Train, s.Data.Validation
	switch {
	case t.ValidationSplit > 0 && t.Folds > 0:
		faults.Errorf(t.At("folds"), "folds and validation_split both hold samples out; keep one")
	case s.splits() && validation != nil && validation.Has("source"):
		faults.Errorf(validation.At("source"), "validation uses held-out samples of the train source; remove this, and keep only stages")
	case s.splits() && validation == nil:
		faults.Errorf(s.Data.Place, "the held-out samples need stages of their own; add validation: {stages: [...]} under data")
	case validation != nil && t.ValidationEvery > t.Epochs:
		faults.NamedWarnf(warning.NoEffect, t.At("validation_every"), "validation_every is above the %d epochs, so only the last is validated", t.Epochs)
	case validation == nil:
		for _, key := range []string{"validation_every", "validation_batches"} {
			if t.Has(key) {
				faults.NamedWarnf(warning.NoEffect, t.At(key), "%s has no effect, as there is no data.validation", key)
			}
		}
	}
}

func (p *Plan) checkCallbacks(faults *schema.Faults) {
	if p.Spec.Has("model") && (p.Spec.At("loss").Broken() || p.Spec.At("metrics").Broken() || len(p.Spec.Loss) == 0) {
		return // What the run would report is not known.
	}
	for _, c := range p.Spec.Callbacks {
		if verifier, ok := c.Value.(train.Verifier); ok && !c.Broken() {
			verifier.Verify(p.epochMetrics(), faults)
		}
	}
	callback.CheckOneBest(p.Spec.Callbacks, faults)
}
