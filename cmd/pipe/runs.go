package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pipe/pipe/pipeline"
)

func (a *app) runsCommand() *cobra.Command {
	var o pipeline.ListOptions
	c := &cobra.Command{
		Use:   "runs [DIR]",
		Short: "List runs, with their metrics and the settings in which they differ",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			dir := cmp.Or(args...)
			runs, err := pipeline.ListRuns(dir, a.options, o)
			switch {
			case err != nil:
				return err
			case a.json:
				return a.printJSON(map[string]any{"runs": runs})
			case len(runs) == 0:
				fmt.Fprintf(a.out, "There are no runs in %s.\n", cmp.Or(dir, a.options.Runs))
			default:
				a.printRuns(runs, o.Sort)
			}
			return nil
		},
	}
	c.Flags().StringVar(&o.Sort, "sort", "", "put the runs with the best `METRIC` first")
	c.Flags().StringVar(&o.Mode, "mode", "", "whether the `min` or the max of that metric is best, if it is an expression")
	return c
}

func (a *app) printRuns(runs []pipeline.ListedRun, sortedBy string) {
	const mostColumns = 6 // of metrics, and of settings
	var all pipeline.Metrics
	if sortedBy != "" {
		all.Set(sortedBy, 0)
	}
	for _, run := range runs {
		all.Merge(run.Metrics)
	}
	// Where a metric was also validated, that value says more.
	metrics := slices.DeleteFunc(all.Names(), func(name string) bool {
		_, validated := all.Get("val_" + name)
		return validated && name != sortedBy
	})
	titles := runs[0].Settings.Titles()
	first := func(cells []string) []string { return cells[:min(len(cells), mostColumns)] }

	t := new(table)
	t.texts([]string{"run", "status", "epochs"}, first(metrics), first(titles))
	for _, run := range runs {
		var values []string
		for _, name := range first(metrics) {
			if value, ok := run.Metrics.Get(name); ok {
				values = append(values, fmt.Sprintf("%.4g", value))
			} else {
				values = append(values, "–")
			}
		}
		t.texts([]string{run.Dir, run.Status, grouped(run.Epochs)}, values, first(run.Settings.Cells()))
	}
	fmt.Fprint(a.out, t)
	if hidden := max(len(metrics)-mostColumns, 0) + max(len(titles)-mostColumns, 0); hidden > 0 {
		fmt.Fprintf(a.out, "\nThis leaves out %s of metrics and settings, which --json has.\n", count(hidden, "column"))
	}
	for _, run := range runs {
		if run.Error != "" {
			fmt.Fprintf(a.out, "\n%s: %s\n", run.Dir, run.Error)
		}
	}
}
