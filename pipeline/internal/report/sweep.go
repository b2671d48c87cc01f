package report

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/train"
)

// overlaySection has a chart for each metric, the monitored one first, with a curve for each of the best variants.
func overlaySection(c *result.Comparison) Section {
	section, ranked := Section{Title: "Curves"}, c.Ranked()
	if len(ranked) > colours {
		section.Text, ranked = fmt.Sprintf("These are the best %d of the %d variants. ", colours, len(ranked)), ranked[:colours]
	}
	curves, names := make([][]record.Epoch, len(ranked)), result.Metrics{{Name: c.Monitor}}
	for i, v := range ranked {
		curves[i] = meanHistory(v.Runs)
		names.Merge(record.Last(curves[i]))
	}
	if len(ranked[0].Runs) > 1 {
		section.Text += "Each curve is the mean over the seeds that reached an epoch."
	}
	for _, name := range names.Names() {
		chart, points := Chart{Title: name, XLabel: "epoch"}, 0
		for i, v := range ranked {
			series := Series{Name: v.Name}
			for _, epoch := range curves[i] {
				if value, ok := epoch.Metrics.Get(name); ok {
					series.Add(float64(epoch.Epoch), value)
				}
			}
			chart.Series, points = append(chart.Series, series), points+len(series.Points)
		}
		if points > 0 {
			section.Charts = append(section.Charts, chart)
		}
	}
	return section
}

// meanHistory averages each epoch's metrics over some runs, and over their folds.
func meanHistory(runs []string) (history []record.Epoch) {
	epochs := map[int][]result.Metrics{}
	for _, run := range runs {
		dirs := []folder.Folder{folder.Folder(run)}
		for fold := 0; dirs[0].Fold(fold).IsRun(); fold++ {
			dirs = append(dirs, dirs[0].Fold(fold))
		}
		for _, dir := range dirs {
			for _, epoch := range train.ReadHistory(dir) {
				epochs[epoch.Epoch] = append(epochs[epoch.Epoch], epoch.Metrics)
			}
		}
	}
	for _, number := range slices.Sorted(maps.Keys(epochs)) {
		means, _ := record.Means(epochs[number])
		history = append(history, record.Epoch{Epoch: number, Metrics: means})
	}
	return history
}

// metricSection lists the variants from the best to the worst, with their settings.
func metricSection(c *result.Comparison) Section {
	const mostPlotted = 12
	all := result.Metrics{{Name: c.Monitor}}
	for _, v := range c.Variants {
		all.Merge(v.Metrics)
	}
	titles := c.Variants[0].Settings.Titles()
	plot := Intervals{Title: c.Monitor, Mark: math.NaN()}
	table := &Table{Head: slices.Concat([]string{"variant"}, titles, all.Names(), []string{"samples/s", "input wait"}), Numbers: 1 + len(titles)}
	for i, v := range c.Ranked() {
		if i < mostPlotted {
			plot.Rows = append(plot.Rows, intervalOf(v, c.Monitor))
		}
		table.Add(slices.Concat([]string{v.Name}, v.Settings.Cells(), metricCells(v.Metrics, all), []string{Short(v.SamplesPerSecond), percent(v.InputWaitShare)})...)
	}
	return Section{Title: "Metrics", Text: "The metrics are those of each run's chosen weights.", Intervals: []Intervals{plot}, Table: table}
}

func intervalOf(v result.VariantResult, monitor string) Interval {
	row := Interval{Name: v.Name, Label: v.Outcome(monitor), Estimate: math.NaN()}
	if v.Error != "" {
		row.Label += ": " + v.Error
	} else if value, ok := v.Metrics.Get(monitor); ok {
		row.Estimate = value
	}
	if row.Low, row.High = row.Estimate, row.Estimate; v.Low != nil {
		row.Low, row.High = *v.Low, *v.High
		for _, seed := range v.Seeds {
			value, _ := seed.Get(monitor)
			row.Trials = append(row.Trials, value)
		}
	}
	return row
}
