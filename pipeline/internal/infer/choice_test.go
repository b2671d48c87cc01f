package infer_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

// overshootAll also tests and predicts. Its prediction is w, which is the number of the epoch.
const (
	overshootAll = pipetest.Overshoot + "predict: out.npy\n"
	oneSample    = "{source: {generate: {count: 1, fields: {x: {shape: [1], fill: ones}}}}, stages: [{batch: 1}]}"

	bestAt3     = "{checkpoint: {monitor: val_miss, mode: min}}"
	bestAt1     = "{checkpoint: {monitor: val_loss, mode: max}}"
	restoredAt3 = "{early_stopping: {monitor: val_miss, mode: min, patience: 4, restore_best: true}}"
)

func withCallbacks(callbacks string, more ...string) []string {
	return append([]string{"data.test=" + oneSample, "data.predict=" + oneSample, "callbacks=[" + callbacks + "]"}, more...)
}

func wantChosen(r pipetest.Result, weights string, epoch int, file string) {
	r.T.Helper()
	miss := float64(max(epoch-3, 3-epoch))
	validated, _ := r.ChosenMetrics.Get("val_miss")
	if r.ChosenWeights != weights || r.BestEpoch != epoch || r.Metric("test_miss") != miss || validated != miss {
		r.T.Errorf("the run chose %q of epoch %d, with %v; want %q of epoch %d", r.ChosenWeights, r.BestEpoch, r.ChosenMetrics, weights, epoch)
	}
	if got := r.LoadArray(filepath.Base(r.Predictions)).Float32s()[0]; got != float32(epoch) {
		r.T.Errorf("the weights of epoch %v predicted, not those of %d", got, epoch)
	}
	exported, err := pipeline.Export(r.Dir, r.Path("model.onnx"), pipeline.Options{})
	if r.Check(err); exported.Weights != r.Path(file) {
		r.T.Errorf("the export took %s, not %s", exported.Weights, file)
	}
}

// forgetChoice makes a summary as the first release wrote it.
func forgetChoice(r pipetest.Result) {
	var summary map[string]any
	r.Check(json.Unmarshal([]byte(r.Read("summary.json")), &summary))
	for _, key := range []string{"chosen_weights", "best_epoch", "chosen_metrics"} {
		delete(summary, key)
	}
	text, err := json.Marshal(summary)
	r.Check(err)
	r.Check(os.WriteFile(r.Path("summary.json"), text, 0o666))
}

func TestARunUsesOneSetOfWeights(t *testing.T) {
	p := pipetest.New(t, overshootAll)
	for _, c := range []struct {
		callbacks, weights string
		epoch              int
		file               string
	}{
		{"", "last", 9, "weights.safetensors"},
		{bestAt3, "best", 3, "checkpoints/best.safetensors"},
		{restoredAt3, "restore_best", 3, "weights.safetensors"},
		{bestAt1 + "," + restoredAt3, "restore_best", 3, "weights.safetensors"},
		{restoredAt3 + "," + bestAt1, "restore_best", 3, "weights.safetensors"},
	} {
		r := p.Run(withCallbacks(c.callbacks)...)
		wantChosen(r, c.weights, c.epoch, c.file)

		// The callbacks that count later are the stored ones, even if the summary does not name their choice.
		for _, save := range []string{"predict=new.npy", "predict=old.npy"} {
			p.RunWith(pipeline.RunOptions{Out: r.Dir, Only: "test"}, withCallbacks("")...)
			wantChosen(p.RunWith(pipeline.RunOptions{Out: r.Dir, Only: "predict"}, withCallbacks("", save)...), c.weights, c.epoch, c.file)
			forgetChoice(r)
		}
	}
}

func TestAResumedRunChoosesAgain(t *testing.T) {
	p := pipetest.New(t, overshootAll)
	for callbacks, want := range map[string]string{bestAt3: "best", "": "last"} {
		o := pipeline.RunOptions{Out: p.Run(withCallbacks(bestAt3, "train.epochs=5")...).Dir, Resume: true}
		if r := p.RunWith(o, withCallbacks(callbacks)...); want == "best" {
			wantChosen(r, want, 3, "checkpoints/best.safetensors")
		} else { // Nothing has kept the best checkpoint up to date.
			wantChosen(r, want, 9, "weights.safetensors")
		}
	}
}

func TestChosenWeightsAreValidatedIfTheirEpochWasNot(t *testing.T) {
	r := pipetest.New(t, overshootAll).Run(withCallbacks("{checkpoint: {monitor: loss, mode: max}}", "train.validation_every=4")...)
	wantChosen(r, "best", 1, "checkpoints/best.safetensors")
}

func TestPredictWeightsLeavesTheTestAlone(t *testing.T) {
	r := pipetest.New(t, overshootAll).Run(withCallbacks(bestAt3, "predict.weights=last")...)
	if got := r.LoadArray("out.npy").Float32s()[0]; got != 9 || r.Metric("test_miss") != 0 {
		t.Errorf("the prediction is %v, and test_miss %v", got, r.Metric("test_miss"))
	}
}
