package compare

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/pipe/pipe/internal/warning"

	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/run"
	"github.com/pipe/pipe/schema"
)

// sweep trains each variant in full, and compares a metric.
func sweep(ctx context.Context, r *result.Comparison, variants []variant) error {
	section := variants[0].plan.Spec.Compare
	goal := float64(variants[0].plan.FinalMetrics().Goal("compare", r.Monitor, section.Mode, section.Place, new(schema.Faults)))
	best := math.NaN()
	for i, v := range variants {
		v.plan.Log().Info("training", "variant", v.name)
		summary, err := run.Run(ctx, v.plan, run.Options{Out: v.folder(r.Dir)})
		if summary == nil || ctx.Err() != nil {
			return fmt.Errorf("%s: %w", v.name, cmp.Or(err, ctx.Err()))
		}
		row := &r.Variants[i]
		row.Metrics, row.Bottleneck = summary.Metrics, summary.Bottleneck
		row.SamplesPerSecond, row.InputWaitShare = summary.SamplesPerSecond, summary.InputWaitShare
		if baseline := r.Variants[0].SamplesPerSecond; baseline > 0 {
			row.SpeedUp = row.SamplesPerSecond / baseline
		}
		if err != nil { // A rate that is too high is just what a sweep is there to find.
			v.plan.Log().Warn("the variant failed", "variant", v.name, "cause", err, warning.Key, warning.VariantFailed)
			row.Error = err.Error()
		} else if value, ok := summary.Metrics.Get(r.Monitor); ok && !math.IsNaN(value) && !(goal*value <= goal*best) {
			best, r.Winner = value, &row.Name
		}
	}
	if r.Winner == nil {
		return fmt.Errorf("no variant gave a value of %s; their summaries are in %s", r.Monitor, r.Dir)
	}
	r.Verdict = fmt.Sprintf("%s wins, with a %s of %.4g. Each variant ran once, with one seed.", *r.Winner, r.Monitor, best)
	return nil
}
