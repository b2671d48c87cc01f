package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
)

// RunOptions say where a run goes, and which part of it to do.
type RunOptions struct {
	// Out is the run's folder. Default: a new one, named after the spec and the time.
	Out string
	// Resume carries on from the newest checkpoint in Out.
	Resume bool
	// Only is train, test or predict. The last two use the weights of the run in Out, if there is one.
	Only string
	// Progress is called as training goes on, as often as after every step.
	Progress func(Progress)
}

// Progress says how far an epoch has come.
type Progress = train.Status

var phases = []string{step.Train, step.Test, step.Predict}

// Run trains, tests and predicts, as far as the spec has datasets for each. If ctx ends, it saves a checkpoint and
// returns ctx's error. Once a run has started, it gives a summary even with an error.
//
// Under mpirun, each rank must call it, once; after an error, the process must exit.
func (p *Plan) Run(ctx context.Context, o RunOptions) (*Summary, error) {
	switch {
	case o.Only != "" && !slices.Contains(phases, o.Only):
		return nil, usagef("--only %s names no phase%s", o.Only, schema.Suggest(o.Only, phases))
	case o.Only != "" && p.data[o.Only] == nil:
		return nil, usagef("--only %s needs data.%[1]s, which the spec does not have", o.Only)
	case o.Resume && o.Out == "":
		return nil, usagef("--resume needs --out, to name the run's folder")
	case o.Resume && o.Only != "" && o.Only != step.Train:
		return nil, usagef("--resume carries on training, which --only %s leaves out; drop one of them", o.Only)
	}
	world, err := devices.Join(p.options.Libraries)
	if err != nil {
		return nil, err
	}
	p.world = world
	summary, err := p.runIn(ctx, cmp.Or(o.Out, p.newFolder()), o)
	if err == nil || train.Interrupted(err) {
		err = errors.Join(err, world.Leave())
	}
	return summary, err
}

func (p *Plan) runIn(ctx context.Context, dir string, o RunOptions) (_ *Summary, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if dir, err = p.world.Share(dir); err != nil {
		return nil, err
	}
	if p.spec.Train.Folds > 0 {
		return p.runFolds(ctx, folder.Folder(dir), o)
	}
	return (&job{Plan: p, RunOptions: o, folder: folder.Folder(dir)}).run(ctx)
}

// newFolder names a folder that does not exist yet.
func (p *Plan) newFolder() string {
	name := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' {
			return r
		}
		return '-'
	}, p.spec.Name)
	stem := filepath.Join(cmp.Or(p.options.Runs, "runs"), name+time.Now().Format("-20060102-150405"))
	dir := stem
	for n := 2; ; n++ {
		if _, err := os.Lstat(dir); err != nil {
			return dir
		}
		dir = fmt.Sprint(stem, "-", n)
	}
}

// runFolds runs each fold in a folder of its own.
func (p *Plan) runFolds(ctx context.Context, dir folder.Folder, o RunOptions) (summary *Summary, err error) {
	// All are compiled now, so that editing the spec during the run changes none of them.
	folds := make([]*Plan, p.spec.Train.Folds)
	for i := range folds {
		r := p.recipe
		r.fold = i
		if folds[i], err = r.compile(); err != nil {
			return nil, err
		}
	}
	whole := &job{Plan: p, RunOptions: o, folder: dir}
	if err := whole.checkFolder(ctx); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, whole.release()) }()

	var done []*Summary
	for i := range folds {
		p.options.Logger.Info("fold", "number", i, "of", len(folds))
		fold := &job{Plan: folds[i], RunOptions: o, folder: dir.Fold(i), parent: whole}
		folds[i] = nil // Its caches go when it ends.
		result, err := fold.run(ctx)
		if result == nil {
			return summary, err
		}
		done = append(done, result)
		summary = summarizeFolds(done)
		if summary.Dir = string(dir); err == nil && i < len(folds)-1 {
			summary.Status = Running
		}
		if whole.claimed || whole.writes() && i == len(folds)-1 && (whole.earlier == nil || whole.earlier.Status != Completed) {
			err = errors.Join(err, writeFoldsReport(dir, summary, done), summary.write(dir))
		}
		if err != nil {
			return summary, err
		}
	}
	return summary, nil
}
