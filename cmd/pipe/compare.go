package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pipe/pipe/pipeline"
)

func (a *app) compareCommand() *cobra.Command {
	o := pipeline.CompareOptions{Progress: func(done, total int) {
		if a.progress.show(done, total, func() string { return "trials" }) || !a.progress.terminal && done%4 == 0 {
			a.options.Logger.Info("trials", "done", done, "of", total)
		}
	}}
	c := &cobra.Command{
		Use:               "compare SPEC [SPEC2]",
		Short:             "A/B test prefetch strategies, a spec's variants, or two specs",
		Args:              specs(2),
		ValidArgsFunction: specFiles,
		RunE: func(c *cobra.Command, args []string) error {
			result, err := pipeline.Compare(c.Context(), args, a.options, o)
			a.progress.clear()
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(result)
			}
			a.printComparison(result)
			return nil
		},
	}
	c.Flags().StringSliceVar(&o.Prefetch, "prefetch", nil, "compare the strategies `A,B`, each none, host[:N] or device[:N]")
	c.Flags().IntVar(&o.Trials, "trials", 0, "time each variant `N` times (default 10)")
	c.Flags().DurationVar(&o.TrialTime, "trial-time", 0, "how long each trial is timed for (default 1.6s over the number of variants)")
	c.Flags().StringVar(&o.Out, "out", "", "write the results, a page of plots and any traces to `DIR`")
	return c
}

func (a *app) printComparison(r *pipeline.Comparison) {
	t, third := new(table), "speed-up (95% interval)"
	if r.Monitor != "" {
		third = r.Monitor
	}
	t.row("variant", "samples/s", third, "input wait", "bottleneck")
	for i, v := range r.Variants {
		fmt.Fprintf(a.out, "%s\n  %s\n  batches are %s\n", v.Name, strings.Join(v.Stages, "\n  "), v.Arrival)
		if v.Bottleneck != "" {
			fmt.Fprintf(a.out, "  the bottleneck is %s: %s\n", v.Bottleneck, v.Suggestion)
		}
		fmt.Fprintln(a.out)
		t.row(v.Name, rate(v.SamplesPerSecond), outcome(r, i), percent(v.InputWaitShare), v.Bottleneck)
	}
	fmt.Fprintln(a.out, t)
	if r.SameBatches {
		fmt.Fprintf(a.out, "All variants received the same batches (%d compared).\n", r.BatchesCompared)
	} else {
		fmt.Fprintf(a.out, "The variants received different batches, first %s.\n", r.Difference)
	}
	if r.Dir != "" {
		fmt.Fprintf(a.out, "The results are in %s.\n", r.Dir)
	}
	fmt.Fprintln(a.out, r.Verdict)
}

func outcome(r *pipeline.Comparison, i int) string {
	switch v := r.Variants[i]; {
	case v.Error != "":
		return "failed"
	case r.Monitor != "":
		if value, ok := v.Metrics.Get(r.Monitor); ok {
			return fmt.Sprintf("%.4g", value)
		}
		return "not reported"
	case i == 0:
		return "baseline"
	default:
		return fmt.Sprintf("%.2f× (%.2f to %.2f)", v.SpeedUp, *v.SpeedUpLow, *v.SpeedUpHigh)
	}
}
