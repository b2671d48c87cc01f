package run_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"go.uber.org/goleak"

	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/checkpoint"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// interrupt runs in a folder for a number of steps.
func interrupt(p pipetest.Project, out string, steps int, set ...string) (finished bool) {
	p.T.Helper()
	ctx, cancel := context.WithCancel(p.T.Context())
	defer cancel()
	seen := map[[2]int]bool{}
	_, err := p.Compile(set...).Run(ctx, pipeline.RunOptions{Out: out, Resume: true, Progress: func(at pipeline.Progress) {
		if seen[[2]int{at.Epoch, at.Step}] = true; len(seen) == steps {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) {
		p.Check(err)
	}
	return err == nil
}

func TestAResumeFromAnyStepGivesTheSameBits(t *testing.T) {
	for _, set := range [][]string{
		{"train.accumulate=1"},
		{"train.accumulate=4", "optimizer=adam"},
		{"train.steps_per_epoch=4", "train.epochs=3", "device.mesh={replicas: 2, stages: 2}"},
	} {
		t.Run(strings.Join(set, " "), func(t *testing.T) {
			p := pipetest.New(t, pipetest.Segmenter)
			want := p.Run(set...)
			for steps := 1; ; steps++ {
				out := p.Path(fmt.Sprint("run-", steps))
				if interrupt(p, out, steps, set...) {
					break
				}
				p.RunWith(pipeline.RunOptions{Out: out, Resume: true}, set...).WantSameBits(want)
			}
		})
	}
}

func TestACheckpointDoesNotDependOnTheMesh(t *testing.T) {
	p := pipetest.New(t, pipetest.Segmenter)
	interrupt(p, p.Path("run"), 2, "device.mesh={replicas: 2, stages: 2}")
	o := pipeline.RunOptions{Out: p.Path("run"), Resume: true}
	_, err := p.Compile("train.accumulate=3").Run(t.Context(), o)
	pipetest.WantError(t, err, "in train.accumulate")
	p.RunWith(o, "train.accumulate=2").WantWeightsNear(p.Run("train.accumulate=2"), 1e-5)
}

func TestADamagedCheckpointIsNamedAndTheOneBeforeItUsed(t *testing.T) {
	p := pipetest.New(t, pipetest.Segmenter)
	set := []string{"callbacks=[{checkpoint: {every_steps: 2}}]"}
	for name, damage := range map[string]func(data []byte) []byte{
		"flipped": func(data []byte) []byte { data[len(data)-9] ^= 1; return data },
		"cut":     func(data []byte) []byte { return data[:len(data)/2] },
		"edited":  func(data []byte) []byte { return []byte(strings.Replace(string(data), `steps\":5`, `steps\":6`, 1)) },
	} {
		interrupt(p, p.Path(name), 5, set...)
		newest := name + "/checkpoints/step-00000005.safetensors"
		p.Check(os.WriteFile(p.Path(newest), damage([]byte(p.Read(newest))), 0o666))

		var log strings.Builder
		plan, err := pipeline.Compile(p.Path("spec.yaml"), pipeline.Options{Set: set, Device: "cpu", Logger: hclog.New(&hclog.LoggerOptions{Output: &log})})
		p.Check(err)
		summary, err := plan.Run(t.Context(), pipeline.RunOptions{Out: p.Path(name), Resume: true})
		p.Check(err)
		pipetest.Result{Project: pipetest.At(t, summary.Dir), Summary: summary}.WantSameBits(p.Run())
		_, after, warned := strings.Cut(log.String(), "damaged checkpoint: file="+p.Path(newest))
		if !warned || !strings.Contains(after, "step-00000004") {
			t.Errorf("with a checkpoint that was %s, the log is\n%s", name, &log)
		}
	}
}

func TestAFailedWriteLeavesTheLastCheckpointWhole(t *testing.T) {
	p := pipetest.New(t, pipetest.Segmenter)
	set, o := "callbacks=[{checkpoint: {every_steps: 2, keep: 1}}]", pipeline.RunOptions{Out: p.Path("run"), Resume: true}
	interrupt(p, o.Out, 3, set)
	obstacle := p.Path("run/checkpoints/step-00000004.safetensors")
	p.Check(os.MkdirAll(obstacle+"/inside", 0o777))
	_, err := p.Compile(set).Run(t.Context(), o)
	pipetest.WantError(t, err, "step-00000004.safetensors")
	p.Check(os.RemoveAll(obstacle))
	_, err = checkpoint.Load(p.Path("run/checkpoints/step-00000003.safetensors"))
	p.Check(err)
	p.RunWith(o, set).WantSameBits(p.Run())
}

const folded = `
data:
  train:
    source: {generate: {count: 12, fields: {x: {shape: [1], fill: index}}}}
    stages: [shuffle, {batch: 2}]
  validation: {stages: [{batch: 4}]}
model: {layers: [{dense: 1}]}
loss: {expr: mean(output * output) / 100}
metrics: [{expr: {name: members, value: "sum(pow(2, x))"}}]
optimizer: sgd
train: {epochs: 2, folds: 3}
`

func TestFoldsNeverOverlap(t *testing.T) {
	r, all := pipetest.New(t, folded).Run(), 0
	for _, fold := range r.Folds {
		members, _ := fold.Get("val_members") // a bit for each sample
		if trained, _ := fold.Get("members"); all&int(math.Round(members)) != 0 || math.Round(members+4*trained) != 1<<12-1 {
			t.Errorf("a fold holds out %b and trains on %b, after others held out %b", int(members), int(4*trained), all)
		}
		all |= int(math.Round(members))
	}
	deviation, _ := r.MetricsStd.Get("val_members")
	if all != 1<<12-1 || !pipetest.Near([]float64{r.Metric("val_members")}, []float64{float64(all) / 3}, 1e-5) || deviation <= 0 {
		t.Errorf("the folds hold out %b, with the mean %v ± %v", all, r.Metric("val_members"), deviation)
	}
}

func TestAResumeCarriesOnInTheRightFold(t *testing.T) {
	p := pipetest.New(t, folded)
	want := p.Run()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := p.Compile().Run(ctx, pipeline.RunOptions{Out: p.Path("run"), Progress: func(at pipeline.Progress) {
		if _, err := os.Stat(p.Path("run/fold-1")); err == nil && at.Step == 3 {
			cancel()
		}
	}})
	pipetest.WantError(t, err, "context canceled")
	finished := p.Read("run/fold-0/summary.json")
	got := p.RunWith(pipeline.RunOptions{Out: p.Path("run"), Resume: true})
	for _, name := range []string{"fold-0/weights.safetensors", "fold-1/weights.safetensors", "fold-2/metrics.jsonl"} {
		if got.Read(name) != want.Read(name) {
			t.Errorf("%s differs", name)
		}
	}
	if got.Read("fold-0/summary.json") != finished || got.Status != pipeline.Completed || len(got.Folds) != 3 {
		t.Errorf("the first fold ran again, or the run is %s with %d folds", got.Status, len(got.Folds))
	}
}
