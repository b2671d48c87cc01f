package result

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/pipe/pipe/schema"
)

// Comparison is the outcome of comparing variants.
type Comparison struct {
	// SameBatches says whether the devices received the same first BatchesCompared batches. If not, Difference says
	// where they first differed. A search and finished runs are not checked for that.
	SameBatches     bool   `json:"same_batches"`
	BatchesCompared int    `json:"batches_compared"`
	Difference      string `json:"difference,omitempty"`

	Winner   *string         `json:"winner"`
	Verdict  string          `json:"verdict"`
	Monitor  string          `json:"monitor,omitempty"`
	Variants []VariantResult `json:"variants"`
	Dir      string          `json:"dir,omitempty"`
}

// VariantResult is one variant's part of a Comparison. With a monitored metric, the speed has no interval.
type VariantResult struct {
	Name             string    `json:"name"`
	SamplesPerSecond float64   `json:"samples_per_second"`
	SpeedUp          float64   `json:"speedup"`
	SpeedUpLow       *float64  `json:"speedup_low"`
	SpeedUpHigh      *float64  `json:"speedup_high"`
	InputWaitShare   float64   `json:"input_wait_share"`
	Trials           []float64 `json:"trials,omitempty"` // the samples per second of each
	Bottleneck       string    `json:"bottleneck"`
	Suggestion       string    `json:"suggestion,omitempty"` // what would help, as in a Summary
	Metrics          Metrics   `json:"metrics,omitempty"`    // of the weights that its run chose
	Error            string    `json:"error,omitempty"`      // why its training failed
	BestEpoch        int       `json:"best_epoch,omitempty"` // of those weights

	// With a monitored metric, Rank counts from 1 for the best, and is 0 for a variant that gave no value.
	Rank     int      `json:"rank,omitempty"`
	Settings Settings `json:"settings,omitempty"` // those in which the variants differ
	Runs     []string `json:"runs,omitempty"`     // their folders, one for each seed

	// With several seeds, Seeds has the metrics of each, and Metrics their means. Low and High are the 95% interval of the
	// monitored mean.
	Seeds      []Metrics `json:"seeds,omitempty"`
	MetricsStd Metrics   `json:"metrics_std,omitempty"`
	Low        *float64  `json:"low,omitempty"`
	High       *float64  `json:"high,omitempty"`

	// Warnings are those about its spec, and then those that its trials or its run found.
	Warnings []schema.Fault `json:"warnings"`

	Device  string   `json:"device"`
	Stages  []string `json:"stages"` // after fusing
	Pinned  bool     `json:"pinned"`
	Arrival string   `json:"arrival"`
	Trace   string   `json:"trace,omitempty"`
}

// Ranked gives the variants from the best to the worst, and then those with no value.
func (c *Comparison) Ranked() []VariantResult {
	return slices.SortedStableFunc(slices.Values(c.Variants), func(a, b VariantResult) int {
		return cmp.Compare(cmp.Or(a.Rank, math.MaxInt), cmp.Or(b.Rank, math.MaxInt))
	})
}

// Outcome gives the variant's value of the monitored metric, with any interval, for people.
func (v VariantResult) Outcome(monitor string) string {
	switch value, ok := v.Metrics.Get(monitor); {
	case v.Error != "":
		return "failed"
	case !ok:
		return "not reported"
	case v.Low != nil:
		return fmt.Sprintf("%.4g (%.4g to %.4g)", value, *v.Low, *v.High)
	default:
		return fmt.Sprintf("%.4g", value)
	}
}
