package report

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
)

// WriteRun writes the page of a run, which has the curves in the folder's metrics.jsonl. The samples may be nil.
func WriteRun(dir folder.Folder, s *result.Summary, plan *result.Explanation, samples *Samples) error {
	return writeRunPage(dir, s, []Section{
		curveSection(train.ReadHistory(dir)), sampleSection(samples), timeSection(s), dataSection(plan), layerSection(plan), memorySection(plan, s),
	})
}

// WriteFolds writes the page of a cross-validation, from the folds that have run.
func WriteFolds(dir folder.Folder, whole *result.Summary, folds []*result.Summary) error {
	table := &Table{Head: slices.Concat([]string{"fold", "status", "epochs"}, metricNames(whole.Metrics)), Numbers: 2}
	var curves []Chart
	for i, fold := range folds {
		name := fmt.Sprint("fold-", i)
		table.Add(slices.Concat([]string{name, fold.Status, strconv.Itoa(fold.Epochs)}, metricCells(fold.Metrics, whole.Metrics))...)
		for _, epoch := range train.ReadHistory(folder.Folder(dir.Path(name))) {
			for _, metric := range epoch.Metrics {
				plot(&curves, metric.Name, name, epoch.Epoch, metric.Value)
			}
		}
	}
	table.Add(slices.Concat([]string{"mean", "", ""}, metricCells(whole.Metrics, whole.Metrics))...)
	table.Add(slices.Concat([]string{"deviation", "", ""}, metricCells(whole.MetricsStd, whole.Metrics))...)
	return writeRunPage(dir, whole, []Section{
		{Title: "Folds", Text: "Each fold's folder has a report of its own.", Table: table},
		{Title: "Curves", Charts: curves},
	})
}

// writeRunPage puts the summary before some sections, and the spec after them. It leaves out those with nothing to show.
func writeRunPage(dir folder.Folder, s *result.Summary, sections []Section) error {
	text, err := os.ReadFile(dir.Path(folder.Spec))
	if err != nil {
		return err
	}
	sections = slices.Concat([]Section{warningSection(s.Warnings), choiceSection(s)}, sections)
	sections = slices.DeleteFunc(sections, func(section Section) bool { return section.Text == "" && section.Charts == nil })
	page := Page{Title: s.Name, Lead: statusLine(s), Warning: s.Error, Sections: append(sections, Section{Title: "Spec", Code: string(text)})}
	for _, metric := range s.Metrics {
		page.Facts = append(page.Facts, Fact{Name: metric.Name, Value: metric.Value.String()})
	}
	if s.SamplesPerSecond > 0 {
		page.Facts = append(page.Facts,
			Fact{Name: "samples/s", Value: Short(s.SamplesPerSecond)}, Fact{Name: "input wait", Value: percent(s.InputWaitShare)})
	}
	if s.Benchmark != nil {
		page.Facts = append(page.Facts, Fact{Name: "predictions/s", Value: Short(s.Benchmark.SamplesPerSecond)})
	}
	return folder.Write(dir.Path(folder.Report), page.Write)
}

func warningSection(warnings []schema.Fault) Section {
	if len(warnings) == 0 {
		return Section{}
	}
	table := &Table{Head: []string{"name", "warning"}, Numbers: 2}
	for _, fault := range warnings {
		table.Add(fault.Name, fault.Error())
	}
	return Section{Title: "Warnings", Text: "To silence one, list its name under allow in the spec.", Table: table}
}

// choiceSection is empty if the run chose its last weights, whose metrics are at the top of the page.
func choiceSection(s *result.Summary) Section {
	origin := map[string]string{train.RestoredWeights: "the weights that restore_best put back", train.BestWeights: "the best checkpoint"}[s.ChosenWeights]
	if origin == "" {
		return Section{}
	}
	if s.BestEpoch > 0 {
		origin += fmt.Sprint(", from epoch ", s.BestEpoch)
	}
	table := &Table{Head: metricNames(s.ChosenMetrics)}
	table.Add(metricCells(s.ChosenMetrics, s.ChosenMetrics)...)
	return Section{Title: "Chosen weights", Text: "Testing, predicting and exporting use " + origin + ".", Table: table}
}

func statusLine(s *result.Summary) string {
	text := map[string]string{result.Running: "Running", result.Completed: "Completed", result.Interrupted: "Interrupted", result.Failed: "Failed"}[s.Status]
	if s.StoppedEarly && s.Status == result.Completed {
		text = "Stopped early"
	}
	text += " on " + s.Device
	if s.Steps > 0 {
		text += fmt.Sprintf(", after step %d", s.Steps)
	}
	if s.Status == result.Interrupted {
		return text + ". Carry it on with --resume."
	}
	return text + "."
}

func curveSection(history []record.Epoch) Section {
	var charts []Chart
	rateChanges := slices.ContainsFunc(history, func(e record.Epoch) bool {
		return cmp.Compare(e.LearningRate, history[0].LearningRate) != 0
	})
	for _, epoch := range history {
		for _, metric := range epoch.Metrics {
			if name, validated := strings.CutPrefix(metric.Name, "val_"); validated {
				plot(&charts, name, step.Validation, epoch.Epoch, metric.Value)
			} else {
				plot(&charts, name, step.Train, epoch.Epoch, metric.Value)
			}
		}
		if rateChanges {
			plot(&charts, "learning_rate", step.Train, epoch.Epoch, record.Float(epoch.LearningRate))
		}
	}
	return Section{Title: "Curves", Charts: charts}
}

// plot adds a point to a series of a chart. It starts either if need be.
func plot(charts *[]Chart, title, series string, epoch int, value record.Float) {
	i := slices.IndexFunc(*charts, func(c Chart) bool { return c.Title == title })
	if i < 0 {
		i, *charts = len(*charts), append(*charts, Chart{Title: title, XLabel: "epoch"})
	}
	chart := &(*charts)[i]
	if i = slices.IndexFunc(chart.Series, func(s Series) bool { return s.Name == series }); i < 0 {
		i, chart.Series = len(chart.Series), append(chart.Series, Series{Name: series})
	}
	chart.Series[i].Add(float64(epoch), float64(value))
}

func metricNames(metrics result.Metrics) (names []string) {
	for _, metric := range metrics {
		names = append(names, metric.Name)
	}
	return names
}

// metricCells gives the value of each of the columns' names.
func metricCells(metrics, columns result.Metrics) (cells []string) {
	for _, column := range columns {
		cells = append(cells, metricText(metrics, column.Name))
	}
	return cells
}

func metricText(metrics result.Metrics, name string) string {
	if value, ok := metrics.Get(name); ok {
		return record.Float(value).String()
	}
	return "–"
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }
