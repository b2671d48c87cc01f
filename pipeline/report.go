package pipeline

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/report"
	"github.com/pipe/pipe/pipeline/internal/step"
)

// writeReport writes the page of a job whose summary is complete. Predictions that are added to a run change nothing on it.
func (j *job) writeReport(ctx context.Context) (err error) {
	m := j.Mesh
	if j.reusesRun() {
		if j.Only == step.Predict && j.folder.Has(folder.Report) {
			return nil
		}
		// The page describes the whole run, of which this job has loaded only a part.
		if m, err = j.load(j.machine, datasetNames); err != nil {
			return err
		}
	}
	plan := j.describe(j.machine, m)
	sections := []report.Section{curveSection(readHistory(j.folder))}
	if j.summary.Status == Completed && ctx.Err() == nil {
		sections = append(sections, j.predictionSection(ctx))
	}
	sections = append(sections, timeSection(j.summary), dataSection(plan), layerSection(plan), memorySection(plan, j.summary))
	return j.summary.writePage(j.folder, sections)
}

// writeFoldsReport writes the page of a cross-validation, from the folds that have run.
func writeFoldsReport(dir folder.Folder, whole *Summary, folds []*Summary) error {
	table := &report.Table{Head: slices.Concat([]string{"fold", "status", "epochs"}, metricNames(whole.Metrics)), Numbers: 2}
	var curves []report.Chart
	for i, fold := range folds {
		name := fmt.Sprint("fold-", i)
		table.Add(slices.Concat([]string{name, fold.Status, strconv.Itoa(fold.Epochs)}, metricCells(fold.Metrics, whole.Metrics))...)
		for _, epoch := range readHistory(folder.Folder(dir.Path(name))) {
			for _, metric := range epoch.Metrics {
				plot(&curves, metric.Name, name, epoch.Epoch, metric.Value)
			}
		}
	}
	table.Add(slices.Concat([]string{"mean", "", ""}, metricCells(whole.Metrics, whole.Metrics))...)
	table.Add(slices.Concat([]string{"deviation", "", ""}, metricCells(whole.MetricsStd, whole.Metrics))...)
	return whole.writePage(dir, []report.Section{
		{Title: "Folds", Text: "Each fold's folder has a report of its own.", Table: table},
		{Title: "Curves", Charts: curves},
	})
}

// writePage puts the summary before some sections, and the spec after them. It leaves out those with nothing to show.
func (s *Summary) writePage(dir folder.Folder, sections []report.Section) error {
	spec, err := os.ReadFile(dir.Path(folder.Spec))
	if err != nil {
		return err
	}
	sections = slices.DeleteFunc(sections, func(s report.Section) bool { return s.Text == "" && s.Charts == nil })
	page := report.Page{Title: s.Name, Lead: s.outcome(), Warning: s.Error, Sections: append(sections, report.Section{Title: "Spec", Code: string(spec)})}
	for _, metric := range s.Metrics {
		page.Facts = append(page.Facts, report.Fact{Name: metric.Name, Value: metric.Value.String()})
	}
	if s.SamplesPerSecond > 0 {
		page.Facts = append(page.Facts,
			report.Fact{Name: "samples/s", Value: report.Short(s.SamplesPerSecond)}, report.Fact{Name: "input wait", Value: percent(s.InputWaitShare)})
	}
	if s.Benchmark != nil {
		page.Facts = append(page.Facts, report.Fact{Name: "predictions/s", Value: report.Short(s.Benchmark.SamplesPerSecond)})
	}
	return folder.Write(dir.Path(folder.Report), page.Write)
}

func (s *Summary) outcome() string {
	text := map[string]string{Running: "Running", Completed: "Completed", Interrupted: "Interrupted", Failed: "Failed"}[s.Status]
	if s.StoppedEarly && s.Status == Completed {
		text = "Stopped early"
	}
	text += " on " + s.Device
	if s.Steps > 0 {
		text += fmt.Sprintf(", after step %d", s.Steps)
	}
	if s.Status == Interrupted {
		return text + ". Carry it on with --resume."
	}
	return text + "."
}

// readHistory gives as much of a run's metrics as can be read: a run that failed may have left none, or half a line.
func readHistory(dir folder.Folder) (history []record.Epoch) {
	text, _ := os.ReadFile(dir.Path(folder.Metrics))
	for line := range bytes.Lines(text) {
		var epoch record.Epoch
		if json.Unmarshal(line, &epoch) == nil {
			history = append(history, epoch)
		}
	}
	return history
}

func curveSection(history []record.Epoch) report.Section {
	var charts []report.Chart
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
	return report.Section{Title: "Curves", Charts: charts}
}

// plot adds a point to a series of a chart. It starts either if need be.
func plot(charts *[]report.Chart, title, series string, epoch int, value record.Float) {
	i := slices.IndexFunc(*charts, func(c report.Chart) bool { return c.Title == title })
	if i < 0 {
		i, *charts = len(*charts), append(*charts, report.Chart{Title: title, XLabel: "epoch"})
	}
	chart := &(*charts)[i]
	if i = slices.IndexFunc(chart.Series, func(s report.Series) bool { return s.Name == series }); i < 0 {
		i, chart.Series = len(chart.Series), append(chart.Series, report.Series{Name: series})
	}
	chart.Series[i].Add(float64(epoch), float64(value))
}

func metricNames(metrics Metrics) (names []string) {
	for _, metric := range metrics {
		names = append(names, metric.Name)
	}
	return names
}

// metricCells gives the value of each of the columns' names.
func metricCells(metrics, columns Metrics) (cells []string) {
	for _, column := range columns {
		cells = append(cells, metricText(metrics, column.Name))
	}
	return cells
}

func metricText(metrics Metrics, name string) string {
	if value, ok := metrics.Get(name); ok {
		return record.Float(value).String()
	}
	return "–"
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }
