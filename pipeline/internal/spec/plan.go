package spec

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/pipeline/internal/datacheck"
	"github.com/pipe/pipe/pipeline/internal/dynamic"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/objective"
	"github.com/pipe/pipe/pipeline/internal/predict"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/pipeline/internal/warninglog"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// Plan is a spec that has no faults, with the parts that were built to check it. One goroutine uses it at a time.
type Plan struct {
	Request  Request
	Spec     *Spec
	Document *schema.Document // the spec as it was written, with names and paths resolved; nothing changes it
	Warnings []schema.Fault

	Data      map[string]*stages.Dataset // while compiling, nil stands for a dataset that has faults
	Model     *model.Model               // nil if the spec has none, as is Objective
	Objective *objective.Set
	Checked   []datacheck.Dataset // Data in the order of Datasets, with the fields that the model reads
	Predict   *predict.Job        // nil if nothing is predicted

	log           *warninglog.Logger
	trained       *stages.Dataset // stands for the training set of a stored run
	trainedFields []result.FieldType
}

// Compile checks the spec at a path. It reads only the headers of other files. If the spec is at fault, the error is a
// *result.SpecError.
func Compile(path string, o Options) (*Plan, error) {
	r, err := NewRequest(path, o)
	if err != nil {
		return nil, err
	}
	return r.Compile()
}

// Compile is the function Compile for any request.
func (r Request) Compile() (*Plan, error) {
	var faults schema.Faults
	s, document := r.Load(&faults)
	if s == nil {
		return nil, result.ErrorOf(&faults)
	}
	if s.Name == "" {
		s.Name = strings.TrimSuffix(filepath.Base(r.Path), filepath.Ext(r.Path))
	}
	s.Record("version", s.Version)
	s.Record("name", s.Name)

	p := &Plan{Request: r, Spec: s, Document: document, log: warninglog.New(r.Options.Logger, s.Allow, r.Options.Strict)}
	if err := p.recall(); err != nil {
		return nil, err
	}
	p.compileData(&faults)
	switch r.Scope {
	case WholeSpec:
		s.checkSections(&faults)
		p.checkData(&faults)
		p.compileModel(&faults)
		p.checkMonitors(false, &faults)
	case DataAndSplit:
		s.checkValidation(&faults)
		s.checkGroup(&faults)
	case DataOnly:
	}
	s.checkAllow(&faults)
	var err error
	if p.Warnings, err = p.Sift(&faults); err != nil {
		return nil, err
	}
	return p, nil
}

// Stored gives the plan of a stored run, whose model has been expanded. It has no datasets, and recalls what was measured on them.
func Stored(r Request, s *Spec, m *model.Model, signature *result.Signature, faults *schema.Faults) *Plan {
	return &Plan{
		Request: r, Spec: s, Model: m, Objective: objective.New(s.Loss, s.Metrics, faults),
		log: warninglog.New(r.Options.Logger, s.Allow, false), trained: signature.Train(), trainedFields: signature.Trained(),
	}
}

// WithPredict gives a copy of the plan with another predict section.
func (p *Plan) WithPredict(section predict.Spec) *Plan {
	changed, s := *p, *p.Spec
	changed.Spec, s.Predict = &s, &section
	return &changed
}

// Log is where the plan's runs log. It keeps their warnings.
func (p *Plan) Log() *warninglog.Logger { return p.log }

// compileModel builds the model for each kind of device that a run may get, which finds the faults in its shapes.
func (p *Plan) compileModel(faults *schema.Faults) {
	s := p.Spec
	if s.Model != nil {
		p.Model = p.Request.NewModel(s, faults)
		p.Objective = objective.New(s.Loss, s.Metrics, faults)
		dynamic.SizeWeights(p.Model, result.TypesOf(p.trainedFields))
	}
	var compiled *step.Compiled
	for _, kind := range s.Device.Kinds(p.DeviceKind()) {
		options := s.Device.For(kind)
		options.check(p.DeviceKind() == devices.CPU, p.Model, faults)
		if s.Model != nil {
			job := p.StepJob(options, p.Inputs(p.Data, Datasets, faults), Length{}, faults)
			job.CheckOnly = true
			compiled = step.Compile(job, faults)
		}
	}
	if p.compareData(compiled, faults); s.Model == nil {
		return
	}
	if p.Model.Whole() {
		p.Model.CheckPretrained(faults)
		p.Model.CheckLoRA(faults)
		if file := s.Model.Weights; file != nil && !file.Broken() && p.trained == nil {
			p.Model.CheckFile(file, faults)
		}
	}
	if compiled != nil && s.Predict != nil && p.Data[step.Predict] != nil {
		p.compilePredict(compiled, faults)
	}
}

// checkMonitors checks that the run reports what its callbacks and its sweep watch.
func (p *Plan) checkMonitors(measured bool, faults *schema.Faults) {
	if p.Objective != nil {
		p.Objective.NameClasses(p.Classes(), measured, faults)
	}
	p.checkCallbacks(faults)
	p.Spec.Compare.check(p.FinalMetrics(), faults)
}

// Caches reports whether a dataset, or a part of its source, has a cache stage.
func (p *Plan) Caches(dataset string) bool { return caches(p.Spec.Data.Named(dataset)) }

func caches(section *stages.Spec) bool {
	if section == nil {
		return false
	}
	for _, stage := range section.Stages {
		if stage.Kind == "cache" {
			return true
		}
	}
	return slices.ContainsFunc(section.Parts(), caches)
}

// epochMetrics lists what a validated epoch reports.
func (p *Plan) epochMetrics() train.MetricSet {
	return train.NewMetricSet(p.Objective, p.Spec.Data.Has(step.Validation))
}

// FinalMetrics lists what a finished run reports: an epoch's metrics, and the test set's.
func (p *Plan) FinalMetrics() train.MetricSet {
	metrics := p.epochMetrics()
	if p.Spec.Data.Has(step.Test) {
		metrics.Add("test_", p.Objective)
	}
	return metrics
}
