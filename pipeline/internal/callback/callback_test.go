package callback_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEarlyStoppingRestoresTheBest(t *testing.T) {
	p := pipetest.New(t, pipetest.Overshoot)
	r := p.Run("callbacks=[{early_stopping: {monitor: val_miss, mode: min, patience: 2, restore_best: true}}]")
	if w := r.Weights()["w"][0]; r.Epochs != 5 || !r.StoppedEarly || w != 3 {
		t.Errorf("it ends after %d epochs with w = %v, want 5 and 3", r.Epochs, w)
	}
}

func TestAPlateauLowersTheRateDownToItsFloor(t *testing.T) {
	p := pipetest.New(t, pipetest.Overshoot)
	r := p.Run("callbacks=[csv_logger, {reduce_lr_on_plateau: {monitor: val_miss, mode: min, patience: 2, factor: 0.5, min_lr: 0.3}}]")
	if got, want := r.Column("learning_rate"), []float64{1, 1, 1, 1, 0.5, 0.5, 0.3, 0.3, 0.3}; !pipetest.Near(got, want, 1e-6) {
		t.Errorf("the rates are %v, want %v", got, want)
	}
	if csv := r.Read("metrics.csv"); !strings.HasPrefix(csv, "epoch,step,learning_rate,loss,miss,val_loss,val_miss\n") || !strings.Contains(csv, "\n5,5,0.5,-4,1,-5,2\n") {
		t.Errorf("metrics.csv is\n%s", csv)
	}
}

func TestAResumeKeepsTheBestScoreAndThePatience(t *testing.T) {
	p := pipetest.New(t, pipetest.Overshoot)
	callbacks := `callbacks=[{checkpoint: {monitor: val_miss, mode: min, keep: 2}},
		{early_stopping: {monitor: val_miss, mode: min, patience: 3, restore_best: true}}]`
	o := pipeline.RunOptions{Out: p.Path("run"), Resume: true}
	p.RunWith(o, callbacks, "train.epochs=4")
	r := p.RunWith(o, callbacks)
	if best, last := r.Tensors("checkpoints/best.safetensors")["w"][0], r.Weights()["w"][0]; r.Epochs != 6 || best != 3 || last != 3 {
		t.Errorf("after %d epochs the best w is %v and the restored one %v; want 6, 3 and 3", r.Epochs, best, last)
	}
	files, err := filepath.Glob(r.Path("checkpoints", "step-*"))
	if want := []string{r.Path("checkpoints", "step-00000005.safetensors"), r.Path("checkpoints", "step-00000006.safetensors")}; !slices.Equal(files, want) {
		t.Errorf("the checkpoints are %v, %v", files, err)
	}
}

func TestBestOnlyWithWeightsOnlyKeepsOneFile(t *testing.T) {
	r := pipetest.New(t, pipetest.Overshoot).Run("callbacks=[{checkpoint: {best_only: true, weights_only: true}}]")
	if files, err := os.ReadDir(r.Path("checkpoints")); len(files) != 1 || files[0].Name() != "best.safetensors" {
		t.Errorf("the checkpoints are %v, %v", files, err)
	}
}

func TestAMonitorMustBeReported(t *testing.T) {
	p := pipetest.New(t, pipetest.Overshoot)
	for set, want := range map[string]string{
		"callbacks=[{checkpoint: val_mis}]":      `(it has loss, miss, val_loss, val_miss); did you mean "val_miss"?`,
		"callbacks=[{early_stopping: val_miss}]": "add mode: min or mode: max",
	} {
		_, err := pipeline.Compile(p.Path("spec.yaml"), pipeline.Options{Set: []string{set}})
		pipetest.WantError(t, err, want)
	}
}
