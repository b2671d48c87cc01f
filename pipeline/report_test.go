package pipeline_test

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

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline"
)

const classifier = `
data:
  train:
    source: {shapes: {count: 64, size: 16}}
    stages: [{map: [{rescale: 1/255}]}, {batch: 16}]
  validation:
    source: {shapes: {count: 50, size: 16}}
    stages: [{map: [{rescale: 1/255}]}, {batch: 8}]
model: {layers: [{conv2d: 4}, flatten, {dense: 10}]}
loss: cross_entropy
metrics: [accuracy]
optimizer: adam
train: {epochs: 2}
`

func (p project) wantInReport(texts ...string) {
	p.Helper()
	page := html.UnescapeString(p.read("report.html"))
	for _, text := range texts {
		if absent, ok := strings.CutPrefix(text, "no "); strings.Contains(page, absent) == ok {
			p.Errorf("the report should have %s", text)
		}
	}
}

func TestTheConfusionMatrixAgreesWithTheAccuracy(t *testing.T) {
	p := newProject(t, classifier)
	for _, mesh := range []string{"{}", "{replicas: 2, stages: 2}"} {
		r := p.run("device.mesh=" + mesh)
		r.wantInReport("first 50 samples of data.validation", "red disc", "<polyline", "The bottleneck is", "dense_0", "activations", "optimizer: adam")
		right := 0
		for _, cell := range regexp.MustCompile(`class="right"[^>]*>(\d+)`).FindAllStringSubmatch(r.read("report.html"), -1) {
			count, _ := strconv.Atoi(cell[1])
			right += count
		}
		if want := int(r.metric("val_accuracy")*50 + 0.5); right != want || want == 0 {
			t.Errorf("on the mesh %s the diagonal adds up to %d, want %d", mesh, right, want)
		}
	}
}

func TestEachKindOfRunHasItsReport(t *testing.T) {
	newProject(t, segmenter).run().wantInReport("data:image/png", "counts pixels")
	p := newProject(t, classifier)
	p.run("data.validation=null").wantInReport("first 64 samples of data.train")
	p.run("loss=mse", "metrics=null", "model.layers.2.dense=1").wantInReport("Output against target", `no class="matrix"`)
	p.run("loss={expr: mean(output)}", "metrics=null").wantInReport("Curves", "no Sample predictions")
	p.run("model=null", "loss=null", "metrics=null", "optimizer=null", "data.validation=null").wantInReport("The bottleneck is", "no Layers")

	folds := p.run("train.folds=2", "data.validation.source=null")
	folds.wantInReport("fold-1", "deviation", "<polyline")
	project{t, folds.path("fold-0"), "cpu"}.wantInReport("samples of data.validation")
}

func TestNoProgramIsStartedForTheReport(t *testing.T) {
	if _, err := exec.LookPath("cat"); err != nil {
		t.Skip("there is no cat to stand for a generator")
	}
	p := newProject(t, "data: {train: {source: {command: {run: [cat, $file, $file], fields: [{name: x, shape: [1], dtype: float32}, "+
		"{name: y, shape: [1], dtype: float32}]}}, stages: [{batch: 1}]}}\nmodel: [{dense: 1}]\nloss: mse\noptimizer: sgd")
	p.array("record", tensor.Of([]float32{1}, 1))
	p.run("vars.file="+p.path("record.npy")).wantInReport("Curves", "no Sample predictions")
}

func TestATestThatIsAddedLaterReachesTheReport(t *testing.T) {
	p := newProject(t, classifier)
	test := "data.test={source: {shapes: {count: 9, size: 16}}, stages: [{batch: 4}]}"
	p.runWith(pipeline.RunOptions{Out: p.run().Dir, Only: "test"}, test).wantInReport("test_accuracy", "first 9 samples of data.test", "<polyline")
}

func TestStoppedAndFailedRunsHaveReports(t *testing.T) {
	p := newProject(t, classifier)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	_, err := p.compile().Run(ctx, pipeline.RunOptions{Out: p.path("stopped"), Progress: func(pipeline.Progress) { stop() }})
	wantError(t, err, "canceled")
	project{t, p.path("stopped"), "cpu"}.wantInReport("Interrupted on cpu:0", "--resume", "no Sample predictions")

	_, err = p.compile("model.layers.2.dense=2").Run(t.Context(), pipeline.RunOptions{Out: p.path("failed")})
	wantError(t, err, "whole numbers from 0 to 1")
	project{t, p.path("failed"), "cpu"}.wantInReport("Failed on cpu:0", "whole numbers from 0 to 1", "Layers", "no Sample predictions")
}

// comparisonPage compares the classifier with a variant of it, and gives the folder of the results.
func comparisonPage(t *testing.T, c pipeline.CompareOptions, set ...string) project {
	t.Helper()
	p := newProject(t, classifier+"compare: {variants: {adam: {}, sgd: {optimizer: sgd}}}")
	c.Out = p.path("results")
	result, err := pipeline.Compare(t.Context(), []string{p.path("spec.yaml")}, pipeline.Options{Device: "cpu", Set: set}, c)
	p.check(err)
	page := project{t, c.Out, "cpu"}
	page.wantInReport(result.Verdict, "adam against sgd", "same batches", "rescale", "written in place")
	return page
}

var briefly = pipeline.CompareOptions{Trials: 2, TrialTime: time.Millisecond}

func TestComparisonsHavePages(t *testing.T) {
	comparisonPage(t, briefly).wantInReport("95% interval", `class="trial"`, "<polyline")
	comparisonPage(t, pipeline.CompareOptions{}, "compare.monitor=val_loss").wantInReport("val_loss", "no 95% interval")
}

// missing skips a test that needs another program, unless $PIPE_REQUIRE_TOOLS is set.
func missing(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("PIPE_REQUIRE_TOOLS") != "" {
		t.Fatalf("%s is missing", what)
	}
	t.Skipf("%s is missing; .ci/check-tools installs it", what)
}

func TestPagesRenderWithoutConsoleErrors(t *testing.T) {
	if _, err := exec.LookPath("chromium"); err != nil {
		missing(t, "chromium")
	}
	// The policy that pages carry turns any script or outside file into a message on the console.
	console := func(p project, size string) []string {
		out, err := exec.CommandContext(t.Context(), "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--enable-logging=stderr",
			"--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir="+p.path("profile"),
			"--window-size="+size, "--dump-dom", "file://"+p.path("report.html")).CombinedOutput()
		if err != nil || !strings.Contains(string(out), "</h1>") {
			t.Fatalf("chromium showed no page: %v\n%s", err, out)
		}
		return regexp.MustCompile(`.*:CONSOLE.*`).FindAllString(string(out), -1)
	}
	run := newProject(t, segmenter).run().project
	for _, page := range []project{run, comparisonPage(t, briefly)} {
		for _, size := range []string{"1280,800", "390,800"} {
			if messages := console(page, size); len(messages) > 0 {
				t.Errorf("at %s the console has %q", size, messages)
			}
		}
	}
	run.check(os.WriteFile(run.path("report.html"), []byte(run.read("report.html")+`<svg><circle r="NaN"/></svg>`), 0o666))
	if len(console(run, "390,800")) == 0 {
		t.Error("a broken plot gave no message, so this test cannot see any")
	}
}
