package pipeline

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/report"
)

// writePage writes the comparison as one HTML file.
func (r *Comparison) writePage(path string) error {
	names := make([]string, len(r.Variants))
	for i, v := range r.Variants {
		names[i] = v.Name
	}
	page := report.Page{Title: strings.Join(names, " against "), Lead: r.Verdict}
	if len(names) > 2 {
		page.Title = fmt.Sprint("A comparison of ", len(names), " variants")
	}
	batches := fmt.Sprintf("All variants received the same batches (%d compared).", r.BatchesCompared)
	if !r.SameBatches {
		batches, page.Warning = "", "The variants received different batches, first "+r.Difference+"."
	}
	if r.Monitor != "" {
		page.Sections = []report.Section{r.metricSection()}
	} else {
		page.Sections = []report.Section{r.speedUpSection(), r.trialSection()}
	}
	page.Sections = append(page.Sections, report.Section{Title: "Stages, after fusing", Text: batches, Lists: r.stageLists()})
	return folder.Write(path, page.Write)
}

func (r *Comparison) speedUpSection() report.Section {
	baseline := r.Variants[0]
	plot := report.Intervals{Title: "Speed-up over " + baseline.Name, Mark: 1}
	table := &report.Table{Head: []string{"variant", "bottleneck", "samples/s", "speed-up (95% interval)", "input wait"}, Numbers: 2}
	for i, v := range r.Variants {
		row := report.Interval{Name: v.Name, Label: "baseline", Estimate: v.SpeedUp, Low: *v.SpeedUpLow, High: *v.SpeedUpHigh}
		if i > 0 {
			row.Label = fmt.Sprintf("%.2f× (%.2f to %.2f)", row.Estimate, row.Low, row.High)
			for round, rate := range v.Trials {
				row.Trials = append(row.Trials, rate/baseline.Trials[round])
			}
		}
		plot.Rows = append(plot.Rows, row)
		table.Add(v.Name, v.Bottleneck, report.Short(v.SamplesPerSecond), row.Label, percent(v.InputWaitShare))
	}
	const text = "Each line is a 95% interval, and each pale dot one round's ratio to the baseline. " +
		"An interval that holds 1 shows no difference."
	return report.Section{Title: "Speed", Text: text, Intervals: []report.Intervals{plot}, Table: table}
}

func (r *Comparison) trialSection() report.Section {
	chart := report.Chart{Title: "Samples per second", XLabel: "round"}
	for _, v := range r.Variants {
		series := report.Series{Name: v.Name}
		for round, rate := range v.Trials {
			series.Add(float64(round+1), rate)
		}
		chart.Series = append(chart.Series, series)
	}
	const text = "Each round times every variant once, in a balanced order, so that a drift in the machine's speed favours none."
	return report.Section{Title: "Trials", Text: text, Charts: []report.Chart{chart}}
}

func (r *Comparison) metricSection() report.Section {
	var all Metrics
	for _, v := range r.Variants {
		all.Merge(v.Metrics)
	}
	plot := report.Intervals{Title: r.Monitor, Mark: math.NaN()}
	table := &report.Table{Head: slices.Concat([]string{"variant", "samples/s", "input wait"}, metricNames(all)), Numbers: 1}
	for _, v := range r.Variants {
		row := report.Interval{Name: v.Name, Label: metricText(v.Metrics, r.Monitor), Estimate: math.NaN()}
		if v.Error != "" {
			row.Label = "failed: " + v.Error
		} else if value, ok := v.Metrics.Get(r.Monitor); ok {
			row.Estimate = value
		}
		row.Low, row.High = row.Estimate, row.Estimate
		plot.Rows = append(plot.Rows, row)
		table.Add(slices.Concat([]string{v.Name, report.Short(v.SamplesPerSecond), percent(v.InputWaitShare)}, metricCells(v.Metrics, all))...)
	}
	return report.Section{Title: "Metrics", Intervals: []report.Intervals{plot}, Table: table}
}

func (r *Comparison) stageLists() (lists []report.List) {
	for _, v := range r.Variants {
		list := report.List{Title: v.Name, Steps: v.Stages, Notes: []string{"Batches are " + v.Arrival + "."}}
		if v.Trace != "" {
			list.Notes = append(list.Notes, "Its trace is "+v.Trace+".")
		}
		lists = append(lists, list)
	}
	return lists
}
