// Package run carries out pipe run: it trains, tests and predicts in a run folder. It makes sure that the folder loses
// nothing, resumes from its checkpoints, runs the folds of a cross-validation, and writes the summary and the report.
package run

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/schema"
)

// Options say where a run goes, and which part of it to do. They are pipeline.RunOptions, which describes them.
type Options struct {
	Out      string
	Resume   bool
	Only     string
	Progress func(train.Status)
}

var phases = []string{step.Train, step.Test, step.Predict}

// Run runs a plan, as pipeline.Plan.Run describes.
func Run(ctx context.Context, p *spec.Plan, o Options) (*result.Summary, error) {
	switch {
	case o.Only != "" && !slices.Contains(phases, o.Only):
		return nil, usage.Errorf("--only %s names no phase%s", o.Only, schema.Suggest(o.Only, phases))
	case o.Only != "" && p.Data[o.Only] == nil:
		return nil, usage.Errorf("--only %s needs data.%[1]s, which the spec does not have", o.Only)
	case o.Resume && o.Out == "":
		return nil, usage.Errorf("--resume needs --out, to name the run's folder")
	case o.Resume && o.Only != "" && o.Only != step.Train:
		return nil, usage.Errorf("--resume carries on training, which --only %s leaves out; drop one of them", o.Only)
	}
	if err := usage.CheckLocal(cmp.Or(o.Out, p.Request.Options.Runs)); err != nil {
		return nil, err
	}
	world, err := devices.Join(p.Request.Options.Libraries)
	if err != nil {
		return nil, err
	}
	summary, err := runOn(ctx, world, p, o)
	if err == nil || train.Interrupted(err) {
		err = errors.Join(err, world.Leave())
	}
	return summary, err
}

func runOn(ctx context.Context, world *devices.World, p *spec.Plan, o Options) (*result.Summary, error) {
	dir, err := filepath.Abs(cmp.Or(o.Out, folder.New(p.Request.Options.Runs, p.Spec.Name)))
	if err != nil {
		return nil, err
	}
	if dir, err = world.Share(dir); err != nil { // The ranks' clocks may give different names.
		return nil, err
	}
	r := &runner{plan: p, options: o, world: world, folder: folder.Folder(dir)}
	if p.Spec.Train.Folds > 0 {
		return r.crossValidate(ctx)
	}
	return r.run(ctx)
}
