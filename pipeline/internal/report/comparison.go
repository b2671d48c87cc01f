package report

import (
	"fmt"
	"strings"

	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/schema"
)

// WriteComparison writes the page of a comparison.
func WriteComparison(path string, c *result.Comparison) error {
	names := make([]string, len(c.Variants))
	for i, v := range c.Variants {
		names[i] = v.Name
	}
	page := Page{Title: strings.Join(names, " against "), Lead: c.Verdict}
	if len(names) > 2 {
		page.Title = fmt.Sprint("A comparison of ", len(names), " variants")
	}
	batches := fmt.Sprintf("All variants received the same batches (%d compared).", c.BatchesCompared)
	if c.Difference != "" {
		batches, page.Warning = "", "The variants received different batches, first "+c.Difference+"."
	}
	if c.Monitor != "" {
		page.Sections = []Section{overlaySection(c), metricSection(c)}
	} else {
		page.Sections = []Section{speedUpSection(c), trialSection(c)}
	}
	if lists := adviceLists(c); lists != nil && (c.Monitor == "" || c.BatchesCompared > 0) {
		page.Sections = append(page.Sections, Section{Title: "What to change", Lists: lists})
	}
	var warnings []schema.Fault
	for _, v := range c.Variants {
		for _, fault := range v.Warnings {
			fault.Message = "in variant " + v.Name + ": " + fault.Message
			warnings = append(warnings, fault)
		}
	}
	if warnings != nil {
		page.Sections = append(page.Sections, warningSection(warnings))
	}
	if c.Variants[0].Stages != nil {
		page.Sections = append(page.Sections, Section{Title: "Stages, after fusing", Text: batches, Lists: stageLists(c)})
	}
	return folder.Write(path, page.Write)
}

func speedUpSection(c *result.Comparison) Section {
	baseline := c.Variants[0]
	plot := Intervals{Title: "Speed-up over " + baseline.Name, Mark: 1}
	table := &Table{Head: []string{"variant", "bottleneck", "samples/s", "speed-up (95% interval)", "input wait"}, Numbers: 2}
	for i, v := range c.Variants {
		row := Interval{Name: v.Name, Label: "baseline", Estimate: v.SpeedUp, Low: *v.SpeedUpLow, High: *v.SpeedUpHigh}
		if i > 0 {
			row.Label = fmt.Sprintf("%.2f× (%.2f to %.2f)", row.Estimate, row.Low, row.High)
			for round, rate := range v.Trials {
				row.Trials = append(row.Trials, rate/baseline.Trials[round])
			}
		}
		plot.Rows = append(plot.Rows, row)
		table.Add(v.Name, v.Bottleneck, Short(v.SamplesPerSecond), row.Label, percent(v.InputWaitShare))
	}
	const text = "Each line is a 95% interval, and each pale dot one round's ratio to the baseline. " +
		"An interval that holds 1 shows no difference."
	return Section{Title: "Speed", Text: text, Intervals: []Intervals{plot}, Table: table}
}

func trialSection(c *result.Comparison) Section {
	chart := Chart{Title: "Samples per second", XLabel: "round"}
	for _, v := range c.Variants {
		series := Series{Name: v.Name}
		for round, rate := range v.Trials {
			series.Add(float64(round+1), rate)
		}
		chart.Series = append(chart.Series, series)
	}
	const text = "Each round times every variant once, in a balanced order, so that a drift in the machine's speed favours none."
	return Section{Title: "Trials", Text: text, Charts: []Chart{chart}}
}

func adviceLists(c *result.Comparison) (lists []List) {
	for _, v := range c.Variants {
		if v.Bottleneck != "" {
			lists = append(lists, List{Title: v.Name, Notes: []string{bottleneckText(v.Bottleneck, v.Suggestion)}})
		}
	}
	return lists
}

func stageLists(c *result.Comparison) (lists []List) {
	for _, v := range c.Variants {
		list := List{Title: v.Name, Steps: v.Stages, Notes: []string{"Batches are " + v.Arrival + "."}}
		if v.Trace != "" {
			list.Notes = append(list.Notes, "Its trace is "+v.Trace+".")
		}
		lists = append(lists, list)
	}
	return lists
}
