// Package compare carries out pipe compare. It checks that the variants of a spec feed the device the same batches, and
// then either benchmarks them against each other, with confidence intervals, or trains each in full and compares a
// metric, as a hyperparameter sweep does.
package compare

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/report"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/run"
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
}

const comparisonFile = "comparison.json"

// Compare measures the variants of one spec, or several specs, against the first. It checks them all before it runs any.
func Compare(ctx context.Context, paths []string, o spec.Options, c Options) (*result.Comparison, error) {
	if len(paths) == 0 || c.Trials < 0 || c.Trials == 1 || c.TrialTime < 0 {
		return nil, usage.Errorf("a comparison needs a spec, and 2 or more --trials for an interval")
	}
	if err := usage.CheckLocal(cmp.Or(c.Out, o.Runs)); err != nil {
		return nil, err
	}
	variants, err := variantsOf(paths, o, c.Prefetch)
	if err != nil {
		return nil, err
	}
	first := variants[0].plan
	for _, fault := range warningsOf(variants) {
		first.Request.Options.Logger.Warn(fault.Error(), warning.Key, fault.Name)
	}
	r := &result.Comparison{Monitor: first.Spec.Compare.Monitor, Dir: c.Out}
	if r.Monitor != "" && (c.Trials > 0 || c.TrialTime > 0) {
		return nil, usage.Errorf("with compare.monitor each variant trains once, in full, so there are no trials to set")
	}
	for _, v := range variants {
		r.Variants = append(r.Variants, result.VariantResult{Name: v.name, Warnings: warninglog.Join(v.plan.Warnings)})
		if r.Dir == "" && (r.Monitor != "" || v.profile() != nil) {
			r.Dir = run.NewFolder(first)
		}
	}
	hasRun := func(v variant) bool { return folder.Folder(v.folder(r.Dir)).ExistingFile() != "" }
	if dir := folder.Folder(r.Dir); r.Dir != "" && (dir.ExistingFile() != "" || dir.Has(comparisonFile) || slices.ContainsFunc(variants, hasRun)) {
		return nil, usage.Errorf("%s holds results already; choose another --out", dir)
	}

	if err = compareBatches(ctx, r, variants); err == nil && r.Monitor != "" {
		err = sweep(ctx, r, variants)
	} else if err == nil {
		err = timeVariants(ctx, r, variants, c)
	}
	if err != nil {
		return nil, err
	}
	if r.Dir == "" {
		return r, nil
	}
	return r, errors.Join(folder.WriteJSON(filepath.Join(r.Dir, comparisonFile), r), report.WriteComparison(filepath.Join(r.Dir, folder.Report), r))
}
