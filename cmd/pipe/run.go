package main

import (
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/schema"
)

func (a *app) runCommand() *cobra.Command {
	o := pipeline.RunOptions{Progress: a.showEpoch}
	c := &cobra.Command{
		Use:               "run SPEC",
		Short:             "Train, test and predict, as far as the spec has datasets for each",
		Args:              specs(1),
		ValidArgsFunction: specFiles,
		RunE: func(c *cobra.Command, args []string) error {
			plan, err := a.compile(args[0], o)
			if err != nil {
				return err
			}
			summary, err := plan.Run(c.Context(), o)
			a.progress.clear()
			if summary != nil && a.json {
				return errors.Join(err, a.printJSON(summary))
			} else if err == nil {
				fmt.Fprint(a.out, describeRun(summary))
			}
			return err
		},
	}
	c.Flags().StringVar(&o.Out, "out", "", "the run's folder, `DIR` (default runs/NAME-TIMESTAMP)")
	c.Flags().BoolVar(&o.Resume, "resume", false, "carry on from the newest checkpoint in --out")
	c.Flags().StringVar(&o.Only, "only", "", "do one `PHASE`: train, or with the weights in --out, test or predict")
	return c
}

func (a *app) showEpoch(p pipeline.Progress) {
	describe := func() string {
		text := fmt.Sprintf("epoch %d/%d", p.Epoch, p.Epochs)
		if !math.IsNaN(p.Loss) {
			text += fmt.Sprintf(", loss %.4f", p.Loss)
		}
		return text
	}
	if a.progress.show(p.Step, p.Steps, describe) {
		a.options.Logger.Info(describe(), "steps_done", p.Step)
	}
}

// chosenWeights describes the weights that a run can choose, other than its last.
var chosenWeights = map[string]string{"restore_best": "those of restore_best", "best": "the best checkpoint"}

func describeRun(s *pipeline.Summary) *table {
	t := new(table)
	t.row("run", s.Dir)
	t.row("device", fmt.Sprintf("%s, with %v at the peak", s.Device, schema.Bytes(s.PeakDeviceBytes)))
	if s.Steps > 0 {
		t.row("trained", fmt.Sprintf("%s in %s, at %s samples/s", count(s.Steps, "step"), count(s.Epochs, "epoch"), rate(s.SamplesPerSecond)))
	}
	if s.SkippedSteps > 0 {
		t.row("skipped", count(s.SkippedSteps, "step")+" that overflowed")
	}
	if s.Input != nil && s.Input.SkippedSamples > 0 {
		t.row("skipped", count(s.Input.SkippedSamples, "sample")+" that could not be read")
	}
	for _, metric := range s.Metrics {
		if deviation, ok := s.MetricsStd.Get(metric.Name); ok {
			t.row(metric.Name, fmt.Sprintf("%v ± %.2g over %d folds", metric.Value, deviation, len(s.Folds)))
		} else {
			t.row(metric.Name, metric.Value)
		}
	}
	if origin := chosenWeights[s.ChosenWeights]; origin != "" && s.BestEpoch > 0 {
		t.row("weights", fmt.Sprintf("%s, from epoch %d", origin, s.BestEpoch))
	}
	if s.Predictions != "" {
		t.row("predictions", s.Predictions)
	}
	if b := s.Benchmark; b != nil {
		t.row("benchmark", fmt.Sprintf("%s samples/s; latency %.3g ms (p50), %.3g ms (p90), %.3g ms (p99) over %d batches",
			rate(b.SamplesPerSecond), b.MedianMillis, b.P90Millis, b.P99Millis, b.Batches))
	}
	if s.Bottleneck != "" {
		t.row("bottleneck", s.Bottleneck+": "+s.Suggestion)
	}
	return t
}
