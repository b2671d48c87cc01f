package run_test

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
	"github.com/pipe/pipe/pipeline/internal/result"
)

func TestFoldsGiveTheirSpeedTogether(t *testing.T) {
	r := pipetest.New(t, pipetest.Classifier).Run("train.folds=2", "data.validation.source=null")
	seconds := 0.0
	for i := range 2 {
		fold, err := result.ReadSummary(folder.Folder(r.Dir).Fold(i))
		r.Check(err)
		seconds += fold.TrainingSeconds
	}
	const samples = 2 * 2 * 32 // folds × epochs × half of the source
	if want := samples / seconds; math.Abs(r.SamplesPerSecond/want-1) > 1e-9 {
		t.Errorf("the speed is %v, want %v", r.SamplesPerSecond, want)
	}
}

func TestWeightsThatOverflowInTheLastUpdateAreNeverSaved(t *testing.T) {
	p := pipetest.New(t, pipetest.Overshoot)
	for _, callbacks := range []string{"[]", "[{checkpoint: loss}]", "[{checkpoint: {every_steps: 1}}]"} {
		out := filepath.Join(t.TempDir(), "run")
		plan := p.Compile("train.epochs=1", "data.validation=null", "optimizer.sgd=1e30", "loss={expr: -1e10 * sum(output)}", "callbacks="+callbacks)
		summary, err := plan.Run(t.Context(), pipeline.RunOptions{Out: out})
		pipetest.WantError(t, err, "the weight w holds NaN or infinity")
		final, _ := filepath.Glob(filepath.Join(out, "*.safetensors"))
		others, _ := filepath.Glob(filepath.Join(out, "*", "*.safetensors"))
		if summary.Status != pipeline.Failed || final != nil || others != nil {
			t.Errorf("with %s the run is %s, and saved %v %v", callbacks, summary.Status, final, others)
		}
	}
}

func TestEpochsAtARateOfZeroArePointedOut(t *testing.T) {
	p := pipetest.New(t, pipetest.Overshoot+"callbacks: [checkpoint]")
	for rate, warns := range map[string]bool{
		"{cosine_decay: 0.1}":                            true,
		"{cosine_decay: {initial: 0.1, decay_steps: 6}}": true,
		"{cosine_decay: {initial: 0.1, decay_steps: 9}}": false,
		"{cosine_decay: {initial: 0.1, alpha: 0.1}}":     false,
		"0": false,
	} {
		set := "optimizer={sgd: {learning_rate: " + rate + "}}"
		first := p.Run(set, "train.epochs=3")
		longer := p.RunWith(pipeline.RunOptions{Out: first.Dir, Resume: true}, set)
		if len(first.Warnings) > 0 || (len(longer.Warnings) == 1 && longer.Warnings[0].Name == warning.ZeroRate) != warns {
			t.Errorf("the rate %s gives %v, and then %v", rate, first.Warnings, longer.Warnings)
		}
	}
}

func TestACheckpointDoesNotGrowWithTheEpochs(t *testing.T) {
	p := pipetest.New(t, pipetest.Overshoot)
	set := []string{"callbacks=[{checkpoint: {best_only: true, every_steps: 101, keep: 9, monitor: val_miss, mode: min}}]", "train.epochs=205"}
	whole := p.Run(set...)
	if early, late := len(whole.Read("checkpoints/step-00000101.safetensors")), len(whole.Read("checkpoints/step-00000202.safetensors")); late > early {
		t.Errorf("the checkpoints have %d and %d bytes", early, late)
	}
	resume := func() pipetest.Result {
		return p.RunWith(pipeline.RunOptions{Out: p.Path("parts"), Resume: true}, set...)
	}
	p.Check(os.CopyFS(p.Path("parts"), os.DirFS(whole.Dir)))
	p.Check(os.Remove(p.Path("parts", folder.Summary)))
	r := resume()
	if r.WantSameBits(whole); r.BestEpoch != 3 {
		t.Errorf("the best epoch is %d", r.BestEpoch)
	}

	// Without the earlier metrics, training still carries on.
	p.Check(errors.Join(os.Remove(r.Path(folder.Summary)), os.Remove(r.Path(folder.Metrics))))
	if r = resume(); r.Read(folder.Weights) != whole.Read(folder.Weights) || r.Epochs != 205 || len(r.Warnings) != 1 {
		t.Errorf("the weights differ, or the summary is wrong: %+v", r.Summary)
	}
}

func TestAURLIsNoPlaceToWrite(t *testing.T) {
	p := pipetest.New(t, pipetest.Overshoot)
	dir, spec := p.Run().Dir, p.Path("spec.yaml")
	t.Chdir(t.TempDir())
	_, ran := p.Compile().Run(t.Context(), pipeline.RunOptions{Out: "s3://bucket/run"})
	_, compared := pipeline.Compare(t.Context(), []string{spec}, pipeline.Options{}, pipeline.CompareOptions{Out: "gs://bucket/run"})
	_, exported := pipeline.Export(dir, "s3://bucket/model.onnx", pipeline.Options{})
	for _, err := range []error{ran, compared, exported, pipeline.SaveElements("s3://bucket/batch.npz", nil)} {
		if !errors.Is(err, pipeline.ErrUsage) || !strings.Contains(err.Error(), "is a URL") {
			t.Errorf("got %v", err)
		}
	}
	if made, err := os.ReadDir("."); err != nil || len(made) > 0 {
		t.Errorf("the folder holds %v: %v", made, err)
	}
}

func TestACachedDatasetIsNotToldToCache(t *testing.T) {
	p := pipetest.New(t, "data: {train: {source: {shapes: {count: 8, size: 64}}, stages: [cache, {batch: 4}]}}")
	if advice := p.Run().Suggestion; advice == "" || strings.Contains(advice, "add a cache") {
		t.Errorf("the advice is %q", advice)
	}
}

func TestRecomputingKeepsTheBitsOfABalancedRun(t *testing.T) {
	p := pipetest.New(t, `
data: {train: {source: {shapes: {count: 8, size: 32}}, stages: [{map: [{rescale: 1/255}]}, {batch: 8}]}}
model: [{unet: {classes: 10, filters: [16, 32, 64], padding: same}}]
loss: cross_entropy
optimizer: sgd
device: {optimize_for: balanced}
`)
	p.Run("device.recompute=true").WantSameBits(p.Run())
}

func TestTooManyReplicasAreRefusedBeforeAnyIsMade(t *testing.T) {
	p := pipetest.New(t, pipetest.Overshoot)
	_, err := pipeline.Compile(p.Path("spec.yaml"), pipeline.Options{Set: []string{"device.mesh.replicas=5000"}})
	pipetest.WantError(t, err, "the limit is 1024")
}

func TestReplicasThatShareTheCPUAreNotToldToAddStages(t *testing.T) {
	p := pipetest.New(t, pipetest.Classifier)
	plan := p.Compile("device.mesh.replicas=256", "model.layers.0.conv2d=4096", "model.layers.2.dense=2000")
	_, err := plan.Run(t.Context(), pipeline.RunOptions{Out: p.Path("run")})
	pipetest.WantError(t, err, "a smaller device.mesh")
}
