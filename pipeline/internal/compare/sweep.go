package compare

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/objective"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/run"
	"github.com/pipe/pipe/pipeline/internal/warninglog"
	"github.com/pipe/pipe/schema"
)

// sweep trains each variant in full, and compares a metric of the weights that each run chose.
func sweep(ctx context.Context, r *result.Comparison, variants []variant) error {
	for i, v := range variants {
		v.plan.Log().Info("training", "variant", v.name)
		summary, err := run.Run(ctx, v.plan, run.Options{Out: v.folder(r.Dir)})
		if summary == nil || ctx.Err() != nil || err != nil && v.plan.Log().Outcome(nil) != nil {
			return fmt.Errorf("%s: %w", v.name, cmp.Or(err, ctx.Err()))
		}
		row := &r.Variants[i]
		row.Metrics, row.BestEpoch = summary.ChosenMetrics, summary.BestEpoch
		row.Bottleneck, row.Suggestion = summary.Bottleneck, summary.Suggestion
		row.SamplesPerSecond, row.InputWaitShare = summary.SamplesPerSecond, summary.InputWaitShare
		if baseline := r.Variants[0].SamplesPerSecond; baseline > 0 {
			row.SpeedUp = row.SamplesPerSecond / baseline
		}
		if err != nil { // A rate that is too high is just what a sweep is there to find.
			v.plan.Log().Warn("the variant failed", "variant", v.name, "cause", err, warning.Key, warning.VariantFailed)
			row.Metrics, row.Error = summary.Metrics, err.Error()
			if err := v.plan.Log().Outcome(nil); err != nil {
				return err
			}
		}
		row.Warnings = warninglog.Join(row.Warnings, summary.Warnings, v.plan.Log().Warnings())
	}
	section := variants[0].plan.Spec.Compare
	return rank(r, variants[0].plan.FinalMetrics().Goal("compare", r.Monitor, section.Mode, section.Place, new(schema.Faults)))
}

// rank names the winner of a sweep, unless several variants share the best value.
func rank(r *result.Comparison, goal objective.Goal) error {
	var leaders []string
	var best float64
	for _, row := range r.Variants {
		switch value, ok := row.Metrics.Get(r.Monitor); {
		case !ok || row.Error != "" || math.IsNaN(value):
		case leaders == nil || float64(goal)*value > float64(goal)*best:
			leaders, best = []string{row.Name}, value
		case value == best:
			leaders = append(leaders, row.Name)
		}
	}
	switch last := len(leaders) - 1; last {
	case -1:
		return fmt.Errorf("no variant gave a value of %s; their summaries are in %s", r.Monitor, r.Dir)
	case 0:
		r.Winner, r.Verdict = &leaders[0], leaders[0]+" wins"
	default:
		r.Verdict = fmt.Sprintf("No winner: %s and %s tie", strings.Join(leaders[:last], ", "), leaders[last])
	}
	r.Verdict += fmt.Sprintf(", with a %s of %.4g. Each variant ran once, with one seed.", r.Monitor, best)
	return nil
}
