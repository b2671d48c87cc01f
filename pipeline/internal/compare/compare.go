// Package compare carries out pipe compare. It checks that the variants of a spec feed the device the same batches, and
// then either benchmarks them against each other, with confidence intervals, or trains each in full and compares a
// metric, as a hyperparameter sweep does. It also compares finished runs, and lists them for pipe runs.
package compare

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/report"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/pipeline/internal/warninglog"
)

// Options say what to compare, and how closely. They are pipeline.CompareOptions, which describes them.
type Options struct {
	Prefetch  []string
	Trials    int
	TrialTime time.Duration
	Out       string
	Progress  func(done, total int)

	Resume        bool
	Monitor, Mode string
}

const comparisonFile = "comparison.json"

// Compare measures the variants of one spec, several specs, or finished runs. It checks them all before it runs any.
func Compare(ctx context.Context, paths []string, o spec.Options, c Options) (r *result.Comparison, err error) {
	if len(paths) == 0 || c.Trials < 0 || c.Trials == 1 || c.TrialTime < 0 {
		return nil, usage.Errorf("a comparison needs a spec, and 2 or more --trials for an interval")
	}
	if err := usage.CheckLocal(cmp.Or(c.Out, o.Runs)); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(paths, isFolder) {
		r, err = compareRuns(paths, o, c)
	} else {
		r, err = compareSpecs(ctx, paths, o, c)
	}
	if err != nil {
		return nil, err
	}
	if r.Dir == "" {
		return r, nil
	}
	return r, errors.Join(folder.WriteJSON(filepath.Join(r.Dir, comparisonFile), r), report.WriteComparison(filepath.Join(r.Dir, folder.Report), r))
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func compareSpecs(ctx context.Context, paths []string, o spec.Options, c Options) (*result.Comparison, error) {
	if c.Monitor != "" || c.Mode != "" {
		return nil, usage.Errorf("--monitor and --mode are for finished runs; a spec has compare.monitor and compare.mode")
	}
	variants, err := variantsOf(paths, o, c.Prefetch)
	if err != nil {
		return nil, err
	}
	first := variants[0].plan
	for _, fault := range warningsOf(variants) {
		first.Request.Options.Logger.Warn(fault.Error(), warning.Key, fault.Name)
	}
	sweeps := first.Spec.Compare.Sweeps()
	switch {
	case sweeps && (c.Trials > 0 || c.TrialTime > 0):
		return nil, usage.Errorf("with compare.monitor each variant trains once, in full, so there are no trials to set")
	case c.Resume && !sweeps:
		return nil, usage.Errorf("--resume carries on a sweep, but this comparison is of speed; run it again with another --out")
	case c.Resume && c.Out == "":
		return nil, usage.Errorf("--resume needs --out, to name the sweep's folder")
	}
	r := &result.Comparison{Dir: c.Out}
	for _, v := range variants {
		r.Variants = append(r.Variants, result.VariantResult{Name: v.name, Settings: v.settings, Warnings: warninglog.Join(v.plan.Warnings)})
		if r.Dir == "" && (sweeps || v.profile() != nil) {
			r.Dir = folder.New(o.Runs, first.Spec.Name)
		}
	}
	if sweeps {
		return r, sweepVariants(ctx, r, variants, c.Resume)
	}
	if r.Dir != "" {
		dirs := []string{r.Dir}
		for _, v := range variants {
			dirs = append(dirs, v.folder(r.Dir)) // for its trace
		}
		for _, dir := range dirs {
			if err := checkFolder(folder.Folder(dir), nil, false); err != nil {
				return nil, err
			}
		}
	}
	if err := compareBatches(ctx, r, variants); err != nil {
		return nil, err
	}
	return r, timeVariants(ctx, r, variants, c)
}

// checkFolder makes sure that nothing in a comparison's folder would be lost. Only a sweep has jobs.
func checkFolder(dir folder.Folder, jobs []job, resume bool) error {
	if err := folder.CheckParents(dir.Path(comparisonFile)); err != nil {
		return usage.Errorf("%w; choose another --out", err)
	}
	started := slices.ContainsFunc(jobs, func(j job) bool { return folder.Folder(j.dir).ExistingFile() != "" })
	switch used := dir.ExistingFile() != "" || dir.Has(comparisonFile); {
	case dir.IsRun() || dir.Has(folder.Spec), used && !started:
		return usage.Errorf("%s holds results already; choose another --out", dir)
	case started && !resume:
		return usage.Errorf("%s holds results already; carry the sweep on with --resume, or choose another --out", dir)
	}
	return nil
}
