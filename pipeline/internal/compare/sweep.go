package compare

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/run"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/warninglog"
	"github.com/pipe/pipe/schema"
)

// job is one run of a sweep.
type job struct {
	variant int
	plan    *spec.Plan
	dir     string
}

// sweepVariants trains the variants, and ranks them by the monitored metric. It empties the slice, to free the plans.
func sweepVariants(ctx context.Context, r *result.Comparison, variants []variant, resume bool) error {
	first := variants[0].plan
	monitor, goal := first.Spec.Compare.Monitored(first.FinalMetrics(), new(schema.Faults))
	r.Monitor = monitor
	jobs, err := jobsOf(variants, first.Spec.Compare.Seeds, r.Dir)
	if err != nil {
		return err
	}
	if err := checkFolder(folder.Folder(r.Dir), jobs, resume); err != nil {
		return err
	}
	if variants[0].settings == nil && len(variants) > 1 { // They are no search's, which has too many to read the batches of.
		var documents []*schema.Document
		for _, v := range variants {
			documents = append(documents, v.plan.Document)
		}
		for i, settings := range differences(documents) {
			r.Variants[i].Settings = settings
		}
		if err := compareBatches(ctx, r, variants); err != nil {
			return err
		}
	}
	clear(variants)
	if err := sweep(ctx, r, jobs, resume); err != nil {
		return err
	}
	return rank(r, goal)
}

// jobsOf compiles each variant for each seed. All are compiled first, so that editing the spec changes none of them.
func jobsOf(variants []variant, seeds int, dir string) (jobs []job, err error) {
	for i, v := range variants {
		if seeds == 1 {
			jobs = append(jobs, job{i, v.plan, v.folder(dir)})
			continue
		}
		for offset := range int64(seeds) {
			seed, r := v.plan.Spec.Seed+offset, v.plan.Request
			override, _ := schema.ParseOverride(fmt.Sprint("seed=", seed)) // It is well formed.
			r.Overrides = append(slices.Clip(r.Overrides), override)
			plan, err := r.Compile()
			if err != nil {
				return nil, err
			}
			jobs = append(jobs, job{i, plan, filepath.Join(v.folder(dir), fmt.Sprint("seed-", seed))})
		}
	}
	return jobs, nil
}

// sweep trains each job in full, and gives each variant the metrics of the weights that its runs chose.
func sweep(ctx context.Context, r *result.Comparison, jobs []job, resume bool) error {
	summaries := make([][]*result.Summary, len(r.Variants))
	for i, j := range jobs {
		jobs[i].plan = nil // Its caches are freed when it ends.
		row, log := &r.Variants[j.variant], j.plan.Log()
		log.Info("training", "variant", row.Name, "run", i+1, "of", len(jobs))
		summary, err := run.Run(ctx, j.plan, run.Options{Out: j.dir, Resume: resume})
		switch {
		case ctx.Err() != nil:
			return fmt.Errorf("%s: %w; carry the sweep on with --resume --out %s", row.Name, cmp.Or(err, ctx.Err()), r.Dir)
		case summary == nil || err != nil && log.Outcome(nil) != nil:
			return fmt.Errorf("%s: %w", row.Name, err)
		case err != nil: // A rate that is too high is just what a sweep is there to find.
			log.Warn("the variant failed", "variant", row.Name, "cause", err, warning.Key, warning.VariantFailed)
			summary.ChosenMetrics, row.Error = summary.Metrics, cmp.Or(row.Error, err.Error())
			if err := log.Outcome(nil); err != nil {
				return err
			}
		}
		row.Warnings = warninglog.Join(row.Warnings, summary.Warnings, log.Warnings())
		summaries[j.variant] = append(summaries[j.variant], summary)
	}
	for i, own := range summaries {
		summarize(r, i, own)
	}
	return nil
}

// summarize fills a variant's row from its runs, one for each seed. The rows before it must be filled.
func summarize(r *result.Comparison, variant int, runs []*result.Summary) {
	row, last := &r.Variants[variant], runs[len(runs)-1]
	row.Device, row.Bottleneck, row.Suggestion = last.Device, last.Bottleneck, last.Suggestion
	var metrics []result.Metrics
	for _, s := range runs {
		row.Runs, metrics = append(row.Runs, s.Dir), append(metrics, s.Chosen())
		row.SamplesPerSecond += s.SamplesPerSecond / float64(len(runs))
		row.InputWaitShare += s.InputWaitShare / float64(len(runs))
	}
	if baseline := r.Variants[0].SamplesPerSecond; baseline > 0 {
		row.SpeedUp = row.SamplesPerSecond / baseline
	}
	if len(runs) == 1 {
		row.Metrics, row.BestEpoch = metrics[0], last.BestEpoch
		return
	}
	row.Seeds = metrics
	row.Metrics, row.MetricsStd = record.Means(metrics)
}
