// Package pipeline compiles specs, and runs them: it trains, tests and predicts, and compares variants.
//
// [Compile] finds every fault that can be found before a run, and gives a [Plan] whose methods do the rest. Each of the
// pipe program's commands is a call of this package:
//
//	pipe validate   Validate, ValidateData
//	pipe run        CompileFor, Plan.Run
//	pipe predict    Load, Model.Predict
//	pipe serve      Serve
//	pipe runs       ListRuns
//	pipe plan       Compile, Plan.Explain, Plan.SaveKernels, Plan.Verify
//	pipe compare    Compare
//	pipe peek       Peek, SaveElements
//	pipe export     Export, ExportWithPreprocessing
//	pipe schema     Schema
//
// [Plan.Batches] gives a dataset's batches to a training loop of your own, and [CompileData] compiles a spec that
// is only for that.
//
// The types of the commands' results are declared in package [result], whose page lists all their fields.
package pipeline

import (
	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/pipeline/internal/compare"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/infer"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/schema"
)

// Options hold what does not come from the spec. The zero value is ready to use.
type Options struct {
	// Set lists overrides, each PATH=VALUE.
	Set []string
	// Device is the kind of device, whatever the spec says, and DefaultDevice the kind if it says none.
	Device, DefaultDevice string
	Libraries             devices.Libraries
	// Runs is the folder in which runs get folders of their own. Default: runs.
	Runs string
	// CacheDir is the folder that keeps remote files and tokenized texts, and CacheSize bounds the former. They hold for the
	// whole process, from the latest call on. Defaults: $PIPE_CACHE_DIR or pipe in [os.UserCacheDir], and 50GB.
	CacheDir  string
	CacheSize schema.Bytes
	Logger    hclog.Logger
	// Kinds adds sources, ops and callbacks, from [stages.NewSource], [stages.NewOp] and [NewCallback].
	Kinds schema.Catalog
	// Strict makes an error of each warning that the spec does not allow. One that is found during a run stops that run.
	Strict bool
}

// SpecError lists what is wrong with a spec, in its fields Errors and Warnings.
type SpecError = result.SpecError

// ErrUsage matches the errors of calls that are wrong in themselves, as opposed to runs that fail.
var ErrUsage = usage.Err

// Plan is a spec that has no faults. One goroutine uses it at a time.
type Plan struct{ plan *spec.Plan }

func newPlan(p *spec.Plan, err error) (*Plan, error) {
	if err != nil {
		return nil, err
	}
	return &Plan{p}, nil
}

// Warnings lists what is legal in the spec, but likely to be a mistake.
func (p *Plan) Warnings() []schema.Fault { return p.plan.Warnings }

// Compile reads and checks a spec. It reads only the headers of other files, and opens no device.
// If the spec is at fault, the error is a [*SpecError].
func Compile(path string, o Options) (*Plan, error) {
	return newPlan(spec.Compile(path, spec.Options(o)))
}

// CompileText is [Compile] for a spec in memory, in YAML or JSON. The path is where it is taken to lie: faults name it,
// and relative paths start at its folder.
func CompileText(path string, text []byte, o Options) (*Plan, error) {
	r, err := spec.NewRequest(path, spec.Options(o))
	if err != nil {
		return nil, err
	}
	r.Text = append([]byte{}, text...)
	return newPlan(r.Compile())
}

// CompileFor is [Compile] for one run. If that only adds a test or predictions to a finished run, what was measured on
// the training data comes from the run's folder, and the other datasets need not exist any more.
// A run that is resumed or added to uses its folder's copy of each tokenizer.
func CompileFor(path string, o Options, run RunOptions) (*Plan, error) {
	r, err := spec.NewRequest(path, spec.Options(o))
	if err != nil {
		return nil, err
	}
	if r.RunFolder = run.Out; run.Out == "" || run.Only != step.Test && run.Only != step.Predict {
		return newPlan(r.Compile())
	}
	return newPlan(infer.Compile(r, folder.Folder(run.Out), run.Only))
}

// Validate is [Compile] for the spec and each of its variants. It gives the warnings.
func Validate(path string, o Options) ([]schema.Fault, error) {
	p, err := Compile(path, o)
	if err != nil {
		return nil, err
	}
	return compare.CheckVariants(p.plan)
}

// Schema gives the JSON Schema of a spec, with which editors complete and check one.
func Schema() []byte { return schema.JSONSchema(new(spec.Spec), spec.Catalog()) }
