package report_test

import (
	"context"
	"html"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
	"github.com/pipe/pipe/pipeline/internal/tooltest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func wantInReport(p pipetest.Project, texts ...string) {
	p.T.Helper()
	page := html.UnescapeString(p.Read("report.html"))
	for _, text := range texts {
		if absent, ok := strings.CutPrefix(text, "no "); strings.Contains(page, absent) == ok {
			p.T.Errorf("the report should have %s", text)
		}
	}
}

func TestTheConfusionMatrixAgreesWithTheAccuracy(t *testing.T) {
	p := pipetest.New(t, pipetest.Classifier)
	for _, mesh := range []string{"{}", "{replicas: 2, stages: 2}"} {
		r := p.Run("device.mesh=" + mesh)
		wantInReport(r.Project, "all 50 samples of data.validation", "red disc", "<polyline", "The bottleneck is", "dense_0", "activations", "optimizer: adam")
		right := diagonal(r)
		if want := int(r.Metric("val_accuracy")*50 + 0.5); right != want || want == 0 {
			t.Errorf("on the mesh %s the diagonal adds up to %d, want %d", mesh, right, want)
		}
	}
}

func TestTheConfusionMatrixCountsAllThatTheRunValidatesOn(t *testing.T) {
	p := pipetest.New(t, pipetest.Classifier)
	set := []string{"train.epochs=1", "data.validation={source: {shapes: {count: 2100, size: 16}}, stages: [{map: [{rescale: 1/255}]}, {batch: 100}]}"}
	wantInReport(p.Run(set...).Project, "all 2100 samples", "no Warnings", "no Best and last epoch")
	wantInReport(p.Run(append(set, "train.validation_batches=2")...).Project, "the first 200 samples")
}

func TestTheReportShowsTheChosenWeightsAndTheWarnings(t *testing.T) {
	r := pipetest.New(t, pipetest.Classifier).Run("train.epochs=9", "callbacks=[{checkpoint: {monitor: loss, mode: max}}]", "device.stochastic_rounding=true")
	wantInReport(r.Project, "the best checkpoint, from epoch 1", "no_effect", "stochastic_rounding has no effect")
	best, _ := r.ChosenMetrics.Get("val_accuracy")
	if right := diagonal(r); right != int(best*50+0.5) || best == r.Metric("val_accuracy") {
		t.Errorf("the diagonal adds up to %d, with accuracies of %v at the best epoch and %v at the last", right, best, r.Metric("val_accuracy"))
	}
}

// diagonal counts the right predictions in a report's confusion matrix.
func diagonal(r pipetest.Result) (right int) {
	for _, cell := range regexp.MustCompile(`class="right"[^>]*>(\d+)`).FindAllStringSubmatch(r.Read("report.html"), -1) {
		count, _ := strconv.Atoi(cell[1])
		right += count
	}
	return right
}

func TestEachKindOfRunHasItsReport(t *testing.T) {
	wantInReport(pipetest.New(t, pipetest.Segmenter).Run().Project, "data:image/png", "counts pixels", "Worst cases")
	p := pipetest.New(t, pipetest.Classifier)
	wantInReport(p.Run("data.validation=null").Project, "all 64 samples of data.train", "Each class", "Most confident mistakes", "data:image/png")
	wantInReport(p.Run("loss={mse: {target: image}}", "metrics=null", "model={layers: [{dense: 3}]}").Project, "Inputs and outputs", "Largest errors")
	wantInReport(p.Run("loss=mse", "metrics=null", "model.layers.2.dense=1").Project, "Predicted against actual", `no class="matrix"`)
	wantInReport(p.Run("loss={expr: mean(output)}", "metrics=null").Project, "Curves", "no Sample predictions")
	wantInReport(p.Run("model=null", "loss=null", "metrics=null", "optimizer=null", "data.validation=null").Project, "The bottleneck is", "no Layers")

	folds := p.Run("train.folds=2", "data.validation.source=null")
	wantInReport(folds.Project, "fold-1", "deviation", "<polyline")
	wantInReport(pipetest.At(t, folds.Path("fold-0")), "samples of data.validation")
}

func TestNoProgramIsStartedForTheReport(t *testing.T) {
	if _, err := exec.LookPath("cat"); err != nil {
		t.Skip("there is no cat to stand for a generator")
	}
	p := pipetest.New(t, "data: {train: {source: {command: {run: [cat, $file, $file], fields: [{name: x, shape: [1], dtype: float32}, "+
		"{name: y, shape: [1], dtype: float32}]}}, stages: [{batch: 1}]}}\nmodel: [{dense: 1}]\nloss: mse\noptimizer: sgd")
	p.Array("record", tensor.Of([]float32{1}, 1))
	wantInReport(p.Run("vars.file="+p.Path("record.npy")).Project, "Curves", "no Sample predictions")
}

func TestATestThatIsAddedLaterReachesTheReport(t *testing.T) {
	p := pipetest.New(t, pipetest.Classifier)
	test := "data.test={source: {shapes: {count: 9, size: 16}}, stages: [{batch: 4}]}"
	wantInReport(p.RunWith(pipeline.RunOptions{Out: p.Run().Dir, Only: "test"}, test).Project, "test_accuracy", "all 9 samples of data.test", "<polyline")
}

func TestStoppedAndFailedRunsHaveReports(t *testing.T) {
	p := pipetest.New(t, pipetest.Classifier)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	_, err := p.Compile().Run(ctx, pipeline.RunOptions{Out: p.Path("stopped"), Progress: func(pipeline.Progress) { stop() }})
	pipetest.WantError(t, err, "canceled")
	wantInReport(pipetest.At(t, p.Path("stopped")), "Interrupted on cpu:0", "--resume", "no Sample predictions")

	_, err = p.Compile("model.layers.2.dense=2").Run(t.Context(), pipeline.RunOptions{Out: p.Path("failed")})
	pipetest.WantError(t, err, "whole numbers from 0 to 1")
	wantInReport(pipetest.At(t, p.Path("failed")), "Failed on cpu:0", "whole numbers from 0 to 1", "Layers", "no Sample predictions")
}

// comparisonPage compares the classifier with a variant of it, and gives the folder of the results.
func comparisonPage(t *testing.T, c pipeline.CompareOptions, set ...string) pipetest.Project {
	t.Helper()
	p := pipetest.New(t, pipetest.Classifier+"compare: {variants: {adam: {}, sgd: {optimizer: sgd}}}")
	c.Out = p.Path("results")
	result, err := pipeline.Compare(t.Context(), []string{p.Path("spec.yaml")}, pipeline.Options{Device: "cpu", Set: set}, c)
	p.Check(err)
	page := pipetest.At(t, c.Out)
	wantInReport(page, result.Verdict, "adam against sgd", "same batches", "rescale", "written in place")
	return page
}

var briefly = pipeline.CompareOptions{Trials: 2, TrialTime: time.Millisecond}

func TestComparisonsHavePages(t *testing.T) {
	wantInReport(comparisonPage(t, briefly), "95% interval", `class="trial"`, "<polyline")
	wantInReport(comparisonPage(t, pipeline.CompareOptions{}, "compare.monitor=val_loss"), "val_loss", "no 95% interval")
}

func TestPagesRenderWithoutConsoleErrors(t *testing.T) {
	if _, err := exec.LookPath("chromium"); err != nil {
		tooltest.Missing(t, "chromium")
	}
	// The policy that pages carry turns any script or outside file into a message on the console.
	console := func(p pipetest.Project, size string) []string {
		out, err := exec.CommandContext(t.Context(), "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--enable-logging=stderr",
			"--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir="+p.Path("profile"),
			"--window-size="+size, "--dump-dom", "file://"+p.Path("report.html")).CombinedOutput()
		if err != nil || !strings.Contains(string(out), "</h1>") {
			t.Fatalf("chromium showed no page: %v\n%s", err, out)
		}
		return regexp.MustCompile(`.*:CONSOLE.*`).FindAllString(string(out), -1)
	}
	run := pipetest.New(t, pipetest.Segmenter).Run().Project
	for _, page := range []pipetest.Project{run, comparisonPage(t, briefly)} {
		for _, size := range []string{"1280,800", "390,800"} {
			if messages := console(page, size); len(messages) > 0 {
				t.Errorf("at %s the console has %q", size, messages)
			}
		}
	}
	run.Check(os.WriteFile(run.Path("report.html"), []byte(run.Read("report.html")+`<svg><circle r="NaN"/></svg>`), 0o666))
	if len(console(run, "390,800")) == 0 {
		t.Error("a broken plot gave no message, so this test cannot see any")
	}
}
