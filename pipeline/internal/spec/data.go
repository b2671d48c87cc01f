package spec

import (
	"cmp"
	"context"
	"slices"

	"github.com/pipe/pipe/internal/tokenizer"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

func (p *Plan) env(name string) stages.Env {
	return stages.Env{Name: name, Seed: p.Spec.Seed, Train: cmp.Or(p.trained, p.Data[step.Train]), RunFolder: p.Request.runFolder()}
}

func (p *Plan) compileData(faults *schema.Faults) {
	p.Data = map[string]*stages.Dataset{}
	for _, name := range Datasets {
		section, env, t := p.Spec.Data.Named(name), p.env(name), p.Spec.Train
		if section == nil || p.trained != nil && name != p.Request.Only {
			continue
		}
		if name == step.Validation && !section.Has("source") && (t.At("folds").Broken() || t.At("validation_split").Broken()) {
			p.Data[name] = nil
			continue
		}
		if name == step.Train && p.Request.Prefetch != nil {
			*section = section.WithPrefetch(*p.Request.Prefetch)
		}
		if p.Spec.splits() && (name == step.Train || name == step.Validation) {
			env.Part = stages.Part{Folds: t.Folds, Fold: p.Request.Fold, HeldOut: name == step.Validation, Group: t.Group, Place: t.At("folds")}
			if t.Folds == 0 {
				env.Part.Split, env.Part.Place = t.ValidationSplit, t.At("validation_split")
			}
		}
		p.Data[name] = stages.Compile(section, env, faults)
	}
}

func (s *Spec) checkGroup(faults *schema.Faults) {
	if t := s.Train; t.Has("group") && !t.Has("validation_split") && !t.Has("folds") {
		faults.Errorf(t.At("group"), "group keeps samples on one side of a split, but there is none; add validation_split or folds, or remove this")
	}
}

// checkData finds the datasets that are sound, but cannot serve their purpose.
func (p *Plan) checkData(faults *schema.Faults) {
	p.Spec.checkGroup(faults)
	for name, data := range p.Data {
		at, tiled := p.Spec.Data.At(name).At("stages"), name == step.Predict && p.Tile() != nil
		switch {
		case data == nil:
		case data.BatchSize() == 0 && p.Spec.Has("model") && !tiled:
			faults.Errorf(at, "data.%s gives single samples, but a model takes batches; add a stage such as batch: 32", name)
			p.Data[name] = nil
		case data.Len() == 0:
			faults.Errorf(at, "data.%s gives no batches; check its take, skip and drop_remainder", name)
			p.Data[name] = nil
		case data.Len() != stages.Endless:
		case name == step.Train && p.Spec.Train.StepsPerEpoch == 0:
			faults.Errorf(at, "data.train repeats for ever, so its first epoch would never end; set train.steps_per_epoch, or give repeat a count")
		case name == step.Validation && p.Spec.Train.ValidationBatches == 0:
			faults.Errorf(at, "data.validation repeats for ever; set train.validation_batches, or remove repeat")
		case name == step.Test || name == step.Predict:
			faults.Errorf(at, "data.%s repeats for ever; give repeat a count, or remove it", name)
		}
	}
}

// recall takes what was measured on the training set from a stored run, if the request names one.
func (p *Plan) recall() error {
	r := p.Request
	if r.Recall == nil || !p.Spec.Data.Has(step.Train) || !p.Spec.Data.Has(r.Only) {
		return nil
	}
	signature, err := r.Recall(r.Fold, p.Spec.Train.Folds > 0)
	if signature != nil {
		p.trained, p.trainedFields = signature.Train(), signature.Trained()
	}
	return err
}

// TrainedFields gives those of a stored run's training set, or nil unless the plan is Recalled.
func (p *Plan) TrainedFields() []result.FieldType { return p.trainedFields }

// Recalled reports whether the plan takes its measured values from a stored run, and so reads no training data.
func (p *Plan) Recalled() bool { return p.trained != nil }

// Measure finds the values that the spec leaves to the data, such as a mean or a list of classes. It reads the data
// only the first time, and leaves the Document as it is.
func (p *Plan) Measure(ctx context.Context) (measured []schema.Measured, err error) {
	for _, name := range Datasets {
		if data := p.Data[name]; data != nil {
			values, err := data.Measurements(ctx)
			if err != nil {
				return nil, err
			}
			measured = append(measured, values...)
		}
	}
	var faults schema.Faults
	if p.Objective != nil { // The classes may have names now.
		p.checkMonitors(true, &faults)
	}
	return measured, result.ErrorOf(&faults)
}

// Findings gives what was measured on the training set, with the names of the classes from any dataset that has them.
func (p *Plan) Findings() (f stages.Findings) {
	if data := cmp.Or(p.trained, p.Data[step.Train]); data != nil {
		f = data.Findings()
	}
	f.Classes = p.Classes()
	return f
}

// Tokenizers lists those that the datasets use, the training set's first.
func (p *Plan) Tokenizers() (all []tokenizer.Named) {
	for _, name := range Datasets {
		if p.Data[name] == nil {
			continue
		}
		for _, t := range p.Data[name].Tokenizers() {
			if !slices.ContainsFunc(all, func(other tokenizer.Named) bool { return other.Name == t.Name }) {
				all = append(all, t)
			}
		}
	}
	return all
}

// Classes gives the names of the classes, from the first dataset that has any.
func (p *Plan) Classes() []string {
	if p.trained != nil && p.trained.Classes() != nil {
		return p.trained.Classes()
	}
	for _, name := range Datasets {
		if data := p.Data[name]; data != nil && data.Classes() != nil {
			return data.Classes()
		}
	}
	return nil
}

// Reads reports whether any of a dataset's samples come from a kind of source.
func (s *Spec) Reads(dataset, kind string) bool {
	if dataset == step.Validation && s.splits() {
		dataset = step.Train
	}
	var reads func(section *stages.Spec) bool
	reads = func(section *stages.Spec) bool {
		return section != nil && (section.Source.Kind == kind || slices.ContainsFunc(section.Parts(), reads))
	}
	return reads(s.Data.Named(dataset))
}
