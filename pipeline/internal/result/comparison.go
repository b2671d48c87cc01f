package result

import "github.com/pipe/pipe/schema"

// Comparison is the outcome of comparing variants.
type Comparison struct {
	// SameBatches says whether the devices received the same first BatchesCompared batches. If not, Difference says
	// where they first differed.
	SameBatches     bool   `json:"same_batches"`
	BatchesCompared int    `json:"batches_compared"`
	Difference      string `json:"difference,omitempty"`

	Winner   *string         `json:"winner"`
	Verdict  string          `json:"verdict"`
	Monitor  string          `json:"monitor,omitempty"`
	Variants []VariantResult `json:"variants"`
	Dir      string          `json:"dir,omitempty"`
}

// VariantResult is one variant's part of a Comparison. With a monitored metric each runs once, so there is no interval.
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

	// Warnings are those about its spec, and then those that its trials or its run found.
	Warnings []schema.Fault `json:"warnings"`

	Device  string   `json:"device"`
	Stages  []string `json:"stages"` // after fusing
	Pinned  bool     `json:"pinned"`
	Arrival string   `json:"arrival"`
	Trace   string   `json:"trace,omitempty"`
}
