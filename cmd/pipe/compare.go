package main

import (
	"cmp"
	"fmt"
	"math"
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
		Use:               "compare SPEC [SPEC2] | RUN RUN…",
		Short:             "A/B test prefetch strategies, a spec's variants, two specs, or finished runs",
		Args:              specs(math.MaxInt),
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
	c.Flags().BoolVar(&o.Resume, "resume", false, "carry on the sweep in --out")
	c.Flags().StringVar(&o.Monitor, "monitor", "", "compare finished runs by `METRIC` (default val_loss, or loss)")
	c.Flags().StringVar(&o.Mode, "mode", "", "whether the `min` or the max of that metric is best, if it is an expression")
	return c
}

func (a *app) printComparison(r *pipeline.Comparison) {
	for _, v := range r.Variants {
		if v.Stages == nil {
			continue
		}
		fmt.Fprintf(a.out, "%s\n  %s\n  batches are %s\n", v.Name, strings.Join(v.Stages, "\n  "), v.Arrival)
		if v.Bottleneck != "" {
			fmt.Fprintf(a.out, "  the bottleneck is %s: %s\n", v.Bottleneck, v.Suggestion)
		}
		fmt.Fprintln(a.out)
	}
	t := new(table)
	t.texts([]string{"variant"}, r.Variants[0].Settings.Titles(), []string{"samples/s", cmp.Or(r.Monitor, "speed-up (95% interval)"), "input wait", "bottleneck"})
	for i, v := range r.Variants {
		t.texts([]string{v.Name}, v.Settings.Cells(), []string{rate(v.SamplesPerSecond), outcome(r, i), percent(v.InputWaitShare), v.Bottleneck})
	}
	fmt.Fprintln(a.out, t)
	if r.SameBatches {
		fmt.Fprintf(a.out, "All variants received the same batches (%d compared).\n", r.BatchesCompared)
	} else if r.Difference != "" {
		fmt.Fprintf(a.out, "The variants received different batches, first %s.\n", r.Difference)
	}
	if r.Dir != "" {
		fmt.Fprintf(a.out, "The results are in %s.\n", r.Dir)
	}
	fmt.Fprintln(a.out, r.Verdict)
}

func outcome(r *pipeline.Comparison, i int) string {
	switch v := r.Variants[i]; {
	case r.Monitor != "":
		return v.Outcome(r.Monitor)
	case i == 0:
		return "baseline"
	default:
		return fmt.Sprintf("%.2f× (%.2f to %.2f)", v.SpeedUp, *v.SpeedUpLow, *v.SpeedUpHigh)
	}
}
