package pipeline

import (
	"context"
	"time"

	"github.com/pipe/pipe/pipeline/internal/compare"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
)

// CompareOptions say what to compare, and how closely.
type CompareOptions struct {
	// Prefetch lists strategies, each none, host[:N] or device[:N], to compare in place of the spec's variants.
	Prefetch []string
	// Trials is how often each variant is timed. Default: 10.
	Trials int
	// TrialTime is how long each is timed for, after a warm-up a third as long. Default: 1.6 s over the variants.
	TrialTime time.Duration
	// Out is a folder for the results. Default: none, unless there are traces or runs to keep.
	Out string
	// Progress is called after each trial.
	Progress func(done, total int)

	// Resume carries on the sweep in Out. Its finished runs are kept, and the others go on from their checkpoints.
	Resume bool
	// Monitor is the metric by which finished runs are compared. Default: the first run's compare.monitor, or val_loss,
	// or loss. Mode is min or max, and is needed only if the metric does not say which values are better.
	Monitor, Mode string
}

// Compare measures the variants of one spec, or several specs, against the first. It checks them all before it runs any.
// Given the folders of finished runs, it compares those, and trains nothing.
func Compare(ctx context.Context, paths []string, o Options, c CompareOptions) (*Comparison, error) {
	return compare.Compare(ctx, paths, spec.Options(o), compare.Options(c))
}

// Comparison is the outcome of [Compare]. It has the Winner, which is nil if the trials cannot tell, a Verdict in words,
// whether all variants got the SameBatches, and a result for each of the Variants. [result.Comparison] lists every field.
type Comparison = result.Comparison

// VariantResult is one variant's SamplesPerSecond, its SpeedUp over the first with a confidence interval, and with a
// monitored metric its Metrics.
type VariantResult = result.VariantResult
