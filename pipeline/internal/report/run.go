package report

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
)

// WriteRun writes the page of a run, which has the curves in the folder's metrics.jsonl. The samples may be nil.
func WriteRun(dir folder.Folder, s *result.Summary, plan *result.Explanation, samples *Samples) error {
	history := train.ReadHistory(dir)
	return writeRunPage(dir, s, "", slices.Concat(
		[]Section{epochSection(s, history), curveSection(history)}, sampleSections(samples),
		[]Section{timeSection(s), dataSection(plan), layerSection(plan), memorySection(plan, s)}))
}

// WriteProgress writes the page of a run that is still training.
func WriteProgress(dir folder.Folder, s *result.Summary, history []record.Epoch, at train.Status) error {
	lead := fmt.Sprintf("Running on %s, at step %d of epoch %d of %d", s.Device, at.Step, at.Epoch, at.Epochs)
	if finite(at.Loss) {
		lead += fmt.Sprintf(", with a loss of %v so far", record.Float(at.Loss))
	}
	lead += ", at " + time.Now().Format(time.TimeOnly) + "."
	return writeRunPage(dir, s, lead, []Section{epochSection(s, history), curveSection(history)})
}

// WriteFolds writes the page of a cross-validation, from the folds that have run.
func WriteFolds(dir folder.Folder, whole *result.Summary, folds []*result.Summary) error {
	table := &Table{Head: slices.Concat([]string{"fold", "status", "epochs"}, whole.Metrics.Names()), Numbers: 2}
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
	return writeRunPage(dir, whole, "", []Section{
		{Title: "Folds", Text: "Each fold's folder has a report of its own.", Table: table},
		{Title: "Curves", Charts: curves},
	})
}

// writeRunPage puts the summary before some sections, and the spec after them. It leaves out those with nothing to show.
// Progress is the lead of a run that is still training.
func writeRunPage(dir folder.Folder, s *result.Summary, progress string, sections []Section) error {
	text, err := os.ReadFile(dir.Path(folder.Spec))
	if err != nil {
		return err
	}
	sections = slices.Concat([]Section{warningSection(s.Warnings)}, sections)
	sections = slices.DeleteFunc(sections, func(section Section) bool { return section.Text == "" && section.Charts == nil })
	page := Page{Title: s.Name, Lead: cmp.Or(progress, statusLine(s)), Live: progress != "", Warning: s.Error, Sections: append(sections, Section{Title: "Spec", Code: string(text)})}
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
	table := &Table{Head: []string{"name", "warning"}, Numbers: 2, Wraps: true}
	for _, fault := range warnings {
		table.Add(fault.Name, fault.Error())
	}
	return Section{Title: "Warnings", Text: "To silence one, list its name under allow in the spec.", Table: table}
}

// epochSection puts the best epoch beside the last. The best is the one whose weights the run chose, or else the one with
// the lowest validation loss.
func epochSection(s *result.Summary, history []record.Epoch) Section {
	origin := map[string]string{train.RestoredWeights: "the weights that restore_best put back", train.BestWeights: "the best checkpoint"}[s.ChosenWeights]
	best, text := record.Epoch{Epoch: s.BestEpoch, Metrics: s.ChosenMetrics}, "Testing, predicting and exporting use "+origin
	validated := slices.DeleteFunc(slices.Clone(history), func(e record.Epoch) bool { return !finite(validationLoss(e)) })
	switch {
	case len(history) == 0, origin == "" && len(validated) < 2:
		return Section{}
	case origin == "":
		best = slices.MinFunc(validated, func(a, b record.Epoch) int { return cmp.Compare(validationLoss(a), validationLoss(b)) })
		text = fmt.Sprint("The validation loss was lowest after epoch ", best.Epoch)
		if s.ChosenWeights != "" && best.Epoch != history[len(history)-1].Epoch {
			text += ", but the run keeps its last weights. The callback checkpoint would keep the best"
		}
	case best.Epoch > 0:
		text += fmt.Sprint(", from epoch ", best.Epoch)
	}
	last, columns := history[len(history)-1], slices.Clone(best.Metrics)
	columns.Merge(last.Metrics)
	table := &Table{Head: append([]string{"", "epoch"}, columns.Names()...), Numbers: 1}
	table.Add(append([]string{"best", strconv.Itoa(best.Epoch)}, metricCells(best.Metrics, columns)...)...)
	table.Add(append([]string{"last", strconv.Itoa(last.Epoch)}, metricCells(last.Metrics, columns)...)...)
	return Section{Title: "Best and last epoch", Text: text + ".", Table: table}
}

func validationLoss(e record.Epoch) float64 {
	if loss, ok := e.Metrics.Get("val_loss"); ok {
		return loss
	}
	return math.NaN()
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
