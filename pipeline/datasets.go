package pipeline

import (
	"cmp"
	"context"

	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

func (p *Plan) env(name string) stages.Env {
	return stages.Env{Name: name, Seed: p.spec.Seed, Train: cmp.Or(p.trained, p.data[step.Train])}
}

func (p *Plan) compileData(faults *schema.Faults) {
	p.data = map[string]*stages.Dataset{}
	for _, name := range datasetNames {
		spec, env, t := p.spec.Data.named(name), p.env(name), p.spec.Train
		if spec == nil || p.trained != nil && name != p.only {
			continue
		}
		if name == step.Validation && !spec.Has("source") && (t.At("folds").Broken() || t.At("validation_split").Broken()) {
			p.data[name] = nil
			continue
		}
		if name == step.Train && p.prefetch != nil {
			*spec = spec.WithPrefetch(*p.prefetch)
		}
		if p.spec.splits() && (name == step.Train || name == step.Validation) {
			env.Part = stages.Part{Folds: t.Folds, Fold: p.fold, HeldOut: name == step.Validation, Place: t.At("folds")}
			if t.Folds == 0 {
				env.Part.Split, env.Part.Place = t.ValidationSplit, t.At("validation_split")
			}
		}
		p.data[name] = stages.Compile(spec, env, faults)
	}
}

// checkData finds the datasets that are sound, but cannot serve their purpose.
func (p *Plan) checkData(faults *schema.Faults) {
	for name, data := range p.data {
		at, tiled := p.spec.Data.At(name).At("stages"), name == step.Predict && p.tile() != nil
		switch {
		case data == nil:
		case data.BatchSize() == 0 && p.spec.Has("model") && !tiled:
			faults.Errorf(at, "data.%s gives single samples, but a model takes batches; add a stage such as batch: 32", name)
			p.data[name] = nil
		case data.Len() == 0:
			faults.Errorf(at, "data.%s gives no batches; check its take, skip and drop_remainder", name)
			p.data[name] = nil
		case data.Len() != stages.Endless:
		case name == step.Train && p.spec.Train.StepsPerEpoch == 0:
			faults.Errorf(at, "data.train repeats for ever, so its first epoch would never end; set train.steps_per_epoch, or give repeat a count")
		case name == step.Validation && p.spec.Train.ValidationBatches == 0:
			faults.Errorf(at, "data.validation repeats for ever; set train.validation_batches, or remove repeat")
		case name == step.Test || name == step.Predict:
			faults.Errorf(at, "data.%s repeats for ever; give repeat a count, or remove it", name)
		}
	}
}

// recall takes what was measured on the training set from the finished run, if there is one.
func (p *Plan) recall() error {
	dir := p.finished
	if dir == "" || !p.spec.Data.Has(step.Train) || !p.spec.Data.Has(p.only) {
		return nil
	}
	if p.spec.Train.Folds > 0 {
		dir = dir.Fold(p.fold)
	}
	summary, err := readSummary(dir)
	if summary != nil && summary.Model != nil {
		p.trained = summary.Model.Train()
	}
	return err
}

// measure finds the values that the spec leaves to the data.
func (p *Plan) measure(ctx context.Context) error {
	for _, name := range datasetNames {
		if data := p.data[name]; data != nil {
			if err := data.Measure(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}
