package pipeline_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/pipeline"
)

// overshoot moves w from 0 by 1 each epoch, so that val_miss, which is |w - 3|, goes 2, 1, 0, 1, 2, 3…
const overshoot = `
x-data: &data
  source: {generate: {count: 1, fields: {x: {shape: [1], fill: ones}}}}
  stages: [{batch: 1}]
data: {train: *data, validation: *data}
model:
  parameters: {w: {shape: []}}
  layers: [{expr: x * w}]
loss: {expr: -sum(output)}
metrics: [{expr: {name: miss, value: abs(w - 3)}}]
optimizer: {sgd: 1}
train: {epochs: 9}
`

func TestEarlyStoppingRestoresTheBest(t *testing.T) {
	p := newProject(t, overshoot)
	r := p.run("callbacks=[{early_stopping: {monitor: val_miss, mode: min, patience: 2, restore_best: true}}]")
	if w := r.weights()["w"][0]; r.Epochs != 5 || !r.StoppedEarly || w != 3 {
		t.Errorf("it ends after %d epochs with w = %v, want 5 and 3", r.Epochs, w)
	}
}

func TestAPlateauLowersTheRateDownToItsFloor(t *testing.T) {
	p := newProject(t, overshoot)
	r := p.run("callbacks=[csv_logger, {reduce_lr_on_plateau: {monitor: val_miss, mode: min, patience: 2, factor: 0.5, min_lr: 0.3}}]")
	if got, want := r.column("learning_rate"), []float64{1, 1, 1, 1, 0.5, 0.5, 0.3, 0.3, 0.3}; !near(got, want, 1e-6) {
		t.Errorf("the rates are %v, want %v", got, want)
	}
	if csv := r.read("metrics.csv"); !strings.HasPrefix(csv, "epoch,step,learning_rate,loss,miss,val_loss,val_miss\n") || !strings.Contains(csv, "\n5,5,0.5,-4,1,-5,2\n") {
		t.Errorf("metrics.csv is\n%s", csv)
	}
}

func TestAResumeKeepsTheBestScoreAndThePatience(t *testing.T) {
	p := newProject(t, overshoot)
	callbacks := `callbacks=[{checkpoint: {monitor: val_miss, mode: min, keep: 2}},
		{early_stopping: {monitor: val_miss, mode: min, patience: 3, restore_best: true}}]`
	o := pipeline.RunOptions{Out: p.path("run"), Resume: true}
	p.runWith(o, callbacks, "train.epochs=4")
	r := p.runWith(o, callbacks)
	if best, last := r.tensors("checkpoints/best.safetensors")["w"][0], r.weights()["w"][0]; r.Epochs != 6 || best != 3 || last != 3 {
		t.Errorf("after %d epochs the best w is %v and the restored one %v; want 6, 3 and 3", r.Epochs, best, last)
	}
	files, err := filepath.Glob(r.path("checkpoints", "step-*"))
	if want := []string{r.path("checkpoints", "step-00000005.safetensors"), r.path("checkpoints", "step-00000006.safetensors")}; !slices.Equal(files, want) {
		t.Errorf("the checkpoints are %v, %v", files, err)
	}
}

func TestBestOnlyWithWeightsOnlyKeepsOneFile(t *testing.T) {
	r := newProject(t, overshoot).run("callbacks=[{checkpoint: {best_only: true, weights_only: true}}]")
	if files, err := os.ReadDir(r.path("checkpoints")); len(files) != 1 || files[0].Name() != "best.safetensors" {
		t.Errorf("the checkpoints are %v, %v", files, err)
	}
}

func TestAMonitorMustBeReported(t *testing.T) {
	p := newProject(t, overshoot)
	for set, want := range map[string]string{
		"callbacks=[{checkpoint: val_mis}]":      `(it has loss, miss, val_loss, val_miss); did you mean "val_miss"?`,
		"callbacks=[{early_stopping: val_miss}]": "add mode: min or mode: max",
	} {
		_, err := pipeline.Compile(p.path("spec.yaml"), pipeline.Options{Set: []string{set}})
		wantError(t, err, want)
	}
}
