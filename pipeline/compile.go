// Package pipeline compiles specs, and runs them: it trains, tests and predicts, and compares variants.
//
// [Compile] finds every fault that can be found before a run, and gives a [Plan] whose methods do the rest.
package pipeline

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/pipeline/internal/callback"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/objective"
	"github.com/pipe/pipe/pipeline/internal/predict"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// Options hold what does not come from the spec. The zero value is ready to use.
type Options struct {
	// Set lists overrides, each PATH=VALUE.
	Set []string
	// Device is the kind of device, whatever the spec says, and DefaultDevice the kind if it says none.
	Device, DefaultDevice string
	Libraries             devices.Libraries
	// Runs is the folder in which runs get folders of their own. Default: runs.
	Runs   string
	Logger hclog.Logger
	// Kinds adds sources, ops and callbacks, from [stages.NewSource], [stages.NewOp] and [NewCallback].
	Kinds schema.Catalog
}

// SpecError lists what is wrong with a spec.
type SpecError struct{ Errors, Warnings []schema.Fault }

func (e *SpecError) Error() string {
	lines := make([]string, len(e.Errors))
	for i, fault := range e.Errors {
		lines[i] = fault.Error()
	}
	return strings.Join(lines, "\n")
}

func specError(faults *schema.Faults) error {
	if len(faults.Errors()) == 0 {
		return nil
	}
	return &SpecError{faults.Errors(), faults.Warnings()}
}

// ErrUsage matches the errors of calls that are wrong in themselves, as opposed to runs that fail.
var ErrUsage = errors.New("wrong call")

type usageError struct{ error }

func (usageError) Is(target error) bool { return target == ErrUsage }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Plan is a spec that has no faults. One goroutine uses it at a time.
type Plan struct {
	recipe
	spec     spec
	document *schema.Document
	warnings []schema.Fault

	data      map[string]*stages.Dataset // with nil for one that has faults
	trained   *stages.Dataset            // stands for the training set of the finished run, if there is one
	model     *model.Model
	objective *objective.Set
	predict   *predict.Job

	// These give a schedule with no length of its own the run's.
	passBatches    int // where they had to be counted
	inheritedSteps int // of the run that is resumed, so that more epochs do not move its steps along the curve
}

// recipe is all that a Plan is compiled from.
type recipe struct {
	path      string
	text      []byte // stands for the file, unless it is nil
	options   Options
	overrides []schema.Override
	prefetch  *stages.Prefetch // replaces the training set's
	fold      int
	world     *devices.World // has one rank until Run joins the others
	finished  folder.Folder  // a run that only one phase is added to
	only      string
	dataOnly  bool // leaves all but the datasets unchecked
}

// Compile reads and checks a spec. It reads only the headers of other files, and opens no device.
// If the spec is at fault, the error is a [*SpecError].
func Compile(path string, o Options) (*Plan, error) {
	r, err := newRecipe(path, o)
	if err != nil {
		return nil, err
	}
	return r.compile()
}

// CompileText is [Compile] for a spec in memory, in YAML or JSON. The path is where it is taken to lie: faults name it,
// and relative paths start at its folder.
func CompileText(path string, text []byte, o Options) (*Plan, error) {
	r, err := newRecipe(path, o)
	if err != nil {
		return nil, err
	}
	r.text = append([]byte{}, text...)
	return r.compile()
}

// CompileFor is [Compile] for one run. If that only adds a test or predictions to a finished run, what was measured on
// the training data comes from the run's folder, and the other datasets need not exist any more.
func CompileFor(path string, o Options, run RunOptions) (*Plan, error) {
	r, err := newRecipe(path, o)
	if err != nil {
		return nil, err
	}
	if run.Out != "" && (run.Only == step.Test || run.Only == step.Predict) {
		r.finished, r.only = folder.Folder(run.Out), run.Only
	}
	return r.compile()
}

func newRecipe(path string, o Options) (recipe, error) {
	if o.Logger == nil {
		o.Logger = hclog.NewNullLogger()
	}
	r := recipe{path: path, options: o, world: devices.Alone()}
	for _, kind := range []string{o.Device, o.DefaultDevice} {
		if kinds := []string{devices.Auto, devices.CPU, devices.CUDA}; kind != "" && !slices.Contains(kinds, kind) {
			return r, usagef("%q is not a kind of device%s", kind, schema.Suggest(kind, kinds))
		}
	}
	for _, arg := range o.Set {
		override, err := schema.ParseOverride(arg)
		if err != nil {
			return r, usageError{err}
		}
		r.overrides = append(r.overrides, override)
	}
	return r, nil
}

func (r recipe) catalog() schema.Catalog { return append(catalog(), r.options.Kinds...) }

// Warnings lists what is legal in the spec, but likely to be a mistake.
func (p *Plan) Warnings() []schema.Fault { return p.warnings }

func (r recipe) compile() (*Plan, error) {
	var faults schema.Faults
	p := &Plan{recipe: r}
	if p.document = schema.LoadText(r.path, r.text, &p.spec, r.catalog(), r.overrides, &faults); p.document == nil {
		return nil, specError(&faults)
	}
	s := &p.spec
	if s.Name == "" {
		s.Name = strings.TrimSuffix(filepath.Base(r.path), filepath.Ext(r.path))
	}
	s.Record("version", s.Version)
	s.Record("name", s.Name)

	if err := p.recall(); err != nil {
		return nil, err
	}
	p.compileData(&faults)
	if !r.dataOnly {
		s.checkSections(&faults)
		p.checkData(&faults)
		p.compileModel(&faults)
		p.checkCallbacks(&faults)
		s.Compare.check(p.testedOutline(), &faults)
	}
	if err := specError(&faults); err != nil {
		return nil, err
	}
	p.warnings = faults.Warnings()
	return p, nil
}

func (p *Plan) compileModel(faults *schema.Faults) {
	s := &p.spec
	if s.Model != nil {
		p.model = model.New(s.Model, s.Seed, faults)
		p.objective = objective.New(s.Loss, s.Metrics, faults)
	}
	var compiled *step.Compiled
	for _, kind := range s.Device.kinds(p.kind()) {
		options := s.Device.of(kind)
		options.check(p.model, faults)
		if s.Model != nil {
			job := p.stepJob(options, datasetNames, faults)
			job.CheckOnly = true
			compiled = step.Compile(job, faults)
		}
	}
	if s.Model == nil {
		return
	}
	if p.model.Whole() {
		if file := s.Model.Weights; file != nil && !file.Broken() && p.trained == nil {
			p.model.CheckFile(file, faults)
		}
	}
	if compiled != nil && s.Predict != nil {
		p.compilePredict(compiled, faults)
	}
}

func (p *Plan) outline() train.Outline {
	return train.NewOutline(p.objective, p.spec.Data.Has(step.Validation))
}

func (p *Plan) checkCallbacks(faults *schema.Faults) {
	if p.spec.Has("model") && (p.spec.At("loss").Broken() || p.spec.At("metrics").Broken() || len(p.spec.Loss) == 0) {
		return // What the run would report is not known.
	}
	for _, c := range p.spec.Callbacks {
		if verifier, ok := c.Value.(train.Verifier); ok && !c.Broken() {
			verifier.Verify(p.outline(), faults)
		}
	}
	callback.CheckOneBest(p.spec.Callbacks, faults)
}
