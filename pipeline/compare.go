package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"time"

	"github.com/pipe/pipe/pipeline/internal/callback"
	"github.com/pipe/pipe/pipeline/internal/compare"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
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
}

// Comparison is the outcome of [Compare].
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
	Metrics          Metrics   `json:"metrics,omitempty"`
	Error            string    `json:"error,omitempty"` // why its training failed

	Device  string   `json:"device"`
	Stages  []string `json:"stages"` // after fusing
	Pinned  bool     `json:"pinned"`
	Arrival string   `json:"arrival"`
	Trace   string   `json:"trace,omitempty"`
}

const comparisonFile = "comparison.json"

// Compare measures the variants of one spec, or several specs, against the first. It checks them all before it runs any.
func Compare(ctx context.Context, paths []string, o Options, c CompareOptions) (*Comparison, error) {
	if len(paths) == 0 || c.Trials < 0 || c.Trials == 1 || c.TrialTime < 0 {
		return nil, usagef("a comparison needs a spec, and 2 or more --trials for an interval")
	}
	variants, err := variantsOf(paths, o, c.Prefetch)
	if err != nil {
		return nil, err
	}
	first := variants[0]
	for _, warning := range first.warnings {
		first.options.Logger.Warn(warning.Error())
	}
	r := &Comparison{Monitor: first.spec.Compare.Monitor, Dir: c.Out}
	if r.Monitor != "" && (c.Trials > 0 || c.TrialTime > 0) {
		return nil, usagef("with compare.monitor each variant trains once, in full, so there are no trials to set")
	}
	for _, v := range variants {
		r.Variants = append(r.Variants, VariantResult{Name: v.name})
		if r.Dir == "" && (r.Monitor != "" || v.profile() != nil) {
			r.Dir = first.newFolder()
		}
	}
	if dir := folder.Folder(r.Dir); r.Dir != "" && (dir.Occupant() != "" || dir.Has(comparisonFile)) {
		return nil, usagef("%s holds results already; choose another --out", dir)
	}

	if err = r.compareBatches(ctx, variants); err == nil && r.Monitor != "" {
		err = r.sweep(ctx, variants)
	} else if err == nil {
		err = r.race(ctx, variants, c)
	}
	if err != nil {
		return nil, err
	}
	if r.Dir == "" {
		return r, nil
	}
	return r, errors.Join(folder.WriteJSON(filepath.Join(r.Dir, comparisonFile), r), r.writePage(filepath.Join(r.Dir, folder.Report)))
}

// subfolder is where a variant's files go.
func (r *Comparison) subfolder(v variant) string {
	return filepath.Join(r.Dir, strings.ReplaceAll(v.name, ":", "-"))
}

func (r *Comparison) race(ctx context.Context, variants []variant, c CompareOptions) error {
	rounds, length := cmp.Or(c.Trials, 10), cmp.Or(c.TrialTime, 1600*time.Millisecond/time.Duration(len(variants)))
	done := 0
	rates, err := compare.Race(ctx, len(variants), rounds, func(ctx context.Context, i int) (rate float64, err error) {
		err = variants[i].withSession(func(s *session) error {
			timing, err := s.Trial(ctx, train.Stretch{Time: length / 3, Steps: 2}, train.Stretch{Time: length, Steps: 2})
			if err == nil {
				rate = timing.Rate()
				r.Variants[i].InputWaitShare += timing.WaitShare() / float64(rounds)
				r.Variants[i].Bottleneck, _ = s.bottleneck(timing)
			}
			return err
		})
		if done++; c.Progress != nil && err == nil {
			c.Progress(done, rounds*len(variants))
		}
		return rate, err
	})
	if err != nil {
		return err
	}

	names := make([]string, len(variants))
	for i, v := range variants {
		result, speedUp := &r.Variants[i], rates.SpeedUp(i, 0)
		names[i], result.Trials, result.SamplesPerSecond = v.name, rates[i], rates.Rate(i)
		result.SpeedUp, result.SpeedUpLow, result.SpeedUpHigh = speedUp.Estimate, &speedUp.Low, &speedUp.High
		if err := r.trace(ctx, v, result); err != nil {
			return err
		}
	}
	if winner, ok := rates.Winner(); ok {
		r.Winner = &names[winner]
	}
	r.Verdict = rates.Verdict(names)
	return nil
}

// withSession gives f a session of its own for training, so that nothing that one trial tuned helps another.
func (v variant) withSession(f func(*session) error) error {
	s, err := v.open(step.Train)
	if err == nil {
		if err = s.loadStart(); err == nil {
			err = f(s)
		}
		err = errors.Join(err, s.Close())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", v.name, err)
	}
	return nil
}

// profile gives the spec's profile callback, or nil.
func (p *Plan) profile() *schema.Component[train.Callback] {
	for _, c := range p.spec.Callbacks {
		if _, ok := c.Value.(*callback.Profile); ok {
			return &c
		}
	}
	return nil
}

// trace runs one more trial, untimed, for a variant that has a profile callback.
func (r *Comparison) trace(ctx context.Context, v variant, result *VariantResult) error {
	profile := v.profile()
	if profile == nil {
		return nil
	}
	return v.withSession(func(s *session) error {
		s.Folder, s.Callbacks = folder.Folder(r.subfolder(v)), []schema.Component[train.Callback]{*profile}
		result.Trace = s.Folder.Path(callback.TraceFile)
		_, err := s.Trial(ctx, train.Stretch{Steps: profile.Value.(*callback.Profile).Steps})
		return err
	})
}

// sweep trains each variant in full, and compares a metric.
func (r *Comparison) sweep(ctx context.Context, variants []variant) error {
	section := variants[0].spec.Compare
	goal := float64(variants[0].testedOutline().Goal("compare", r.Monitor, section.Mode, section.Place, new(schema.Faults)))
	best := math.NaN()
	for i, v := range variants {
		v.options.Logger.Info("training", "variant", v.name)
		summary, err := v.Run(ctx, RunOptions{Out: r.subfolder(v)})
		if summary == nil || ctx.Err() != nil {
			return fmt.Errorf("%s: %w", v.name, cmp.Or(err, ctx.Err()))
		}
		result := &r.Variants[i]
		result.Metrics, result.Bottleneck = summary.Metrics, summary.Bottleneck
		result.SamplesPerSecond, result.InputWaitShare = summary.SamplesPerSecond, summary.InputWaitShare
		if baseline := r.Variants[0].SamplesPerSecond; baseline > 0 {
			result.SpeedUp = result.SamplesPerSecond / baseline
		}
		if err != nil { // A rate that is too high is just what a sweep is there to find.
			v.options.Logger.Warn("the variant failed", "variant", v.name, "cause", err)
			result.Error = err.Error()
		} else if value, ok := summary.Metrics.Get(r.Monitor); ok && !math.IsNaN(value) && !(goal*value <= goal*best) {
			best, r.Winner = value, &result.Name
		}
	}
	if r.Winner == nil {
		return fmt.Errorf("no variant gave a value of %s; their summaries are in %s", r.Monitor, r.Dir)
	}
	r.Verdict = fmt.Sprintf("%s wins, with a %s of %.4g. Each variant ran once, with one seed.", *r.Winner, r.Monitor, best)
	return nil
}

// testedOutline also has the test set's metrics, which only a finished run reports.
func (p *Plan) testedOutline() train.Outline {
	o := p.outline()
	if p.spec.Data.Has(step.Test) {
		o.Add("test_", p.objective)
	}
	return o
}
