package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/checkpoint"
)

// interrupt runs in a folder for a number of steps.
func (p project) interrupt(out string, steps int, set ...string) (finished bool) {
	p.Helper()
	ctx, cancel := context.WithCancel(p.Context())
	defer cancel()
	seen := map[[2]int]bool{}
	_, err := p.compile(set...).Run(ctx, pipeline.RunOptions{Out: out, Resume: true, Progress: func(at pipeline.Progress) {
		if seen[[2]int{at.Epoch, at.Step}] = true; len(seen) == steps {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) {
		p.check(err)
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
			p := newProject(t, segmenter)
			want := p.run(set...)
			for steps := 1; ; steps++ {
				out := p.path(fmt.Sprint("run-", steps))
				if p.interrupt(out, steps, set...) {
					break
				}
				p.runWith(pipeline.RunOptions{Out: out, Resume: true}, set...).wantSameBits(want)
			}
		})
	}
}

func TestACheckpointDoesNotDependOnTheMesh(t *testing.T) {
	p := newProject(t, segmenter)
	p.interrupt(p.path("run"), 2, "device.mesh={replicas: 2, stages: 2}")
	o := pipeline.RunOptions{Out: p.path("run"), Resume: true}
	_, err := p.compile("train.accumulate=3").Run(t.Context(), o)
	wantError(t, err, "in train.accumulate")
	p.runWith(o, "train.accumulate=2").wantWeightsNear(p.run("train.accumulate=2"), 1e-5)
}

func TestADamagedCheckpointIsNamedAndTheOneBeforeItUsed(t *testing.T) {
	p := newProject(t, segmenter)
	set := []string{"callbacks=[{checkpoint: {every_steps: 2}}]"}
	for name, damage := range map[string]func(data []byte) []byte{
		"flipped": func(data []byte) []byte { data[len(data)-9] ^= 1; return data },
		"cut":     func(data []byte) []byte { return data[:len(data)/2] },
		"edited":  func(data []byte) []byte { return []byte(strings.Replace(string(data), `steps\":5`, `steps\":6`, 1)) },
	} {
		p.interrupt(p.path(name), 5, set...)
		newest := name + "/checkpoints/step-00000005.safetensors"
		p.check(os.WriteFile(p.path(newest), damage([]byte(p.read(newest))), 0o666))

		var log strings.Builder
		plan, err := pipeline.Compile(p.path("spec.yaml"), pipeline.Options{Set: set, Device: "cpu", Logger: hclog.New(&hclog.LoggerOptions{Output: &log})})
		p.check(err)
		summary, err := plan.Run(t.Context(), pipeline.RunOptions{Out: p.path(name), Resume: true})
		p.check(err)
		result{project{t, summary.Dir, "cpu"}, summary}.wantSameBits(p.run())
		_, after, warned := strings.Cut(log.String(), "damaged checkpoint: file="+p.path(newest))
		if !warned || !strings.Contains(after, "step-00000004") {
			t.Errorf("with a checkpoint that was %s, the log is\n%s", name, &log)
		}
	}
}

func TestAFailedWriteLeavesTheLastCheckpointWhole(t *testing.T) {
	p := newProject(t, segmenter)
	set, o := "callbacks=[{checkpoint: {every_steps: 2, keep: 1}}]", pipeline.RunOptions{Out: p.path("run"), Resume: true}
	p.interrupt(o.Out, 3, set)
	obstacle := p.path("run/checkpoints/step-00000004.safetensors")
	p.check(os.MkdirAll(obstacle+"/inside", 0o777))
	_, err := p.compile(set).Run(t.Context(), o)
	wantError(t, err, "step-00000004.safetensors")
	p.check(os.RemoveAll(obstacle))
	_, err = checkpoint.Load(p.path("run/checkpoints/step-00000003.safetensors"))
	p.check(err)
	p.runWith(o, set).wantSameBits(p.run())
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
	r, all := newProject(t, folded).run(), 0
	for _, fold := range r.Folds {
		members, _ := fold.Get("val_members") // a bit for each sample
		if trained, _ := fold.Get("members"); all&int(math.Round(members)) != 0 || math.Round(members+4*trained) != 1<<12-1 {
			t.Errorf("a fold holds out %b and trains on %b, after others held out %b", int(members), int(4*trained), all)
		}
		all |= int(math.Round(members))
	}
	deviation, _ := r.MetricsStd.Get("val_members")
	if all != 1<<12-1 || !near([]float64{r.metric("val_members")}, []float64{float64(all) / 3}, 1e-5) || deviation <= 0 {
		t.Errorf("the folds hold out %b, with the mean %v ± %v", all, r.metric("val_members"), deviation)
	}
}

func TestAResumeCarriesOnInTheRightFold(t *testing.T) {
	p := newProject(t, folded)
	want := p.run()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := p.compile().Run(ctx, pipeline.RunOptions{Out: p.path("run"), Progress: func(at pipeline.Progress) {
		if _, err := os.Stat(p.path("run/fold-1")); err == nil && at.Step == 3 {
			cancel()
		}
	}})
	wantError(t, err, "context canceled")
	finished := p.read("run/fold-0/summary.json")
	got := p.runWith(pipeline.RunOptions{Out: p.path("run"), Resume: true})
	for _, name := range []string{"fold-0/weights.safetensors", "fold-1/weights.safetensors", "fold-2/metrics.jsonl"} {
		if got.read(name) != want.read(name) {
			t.Errorf("%s differs", name)
		}
	}
	if got.read("fold-0/summary.json") != finished || got.Status != pipeline.Completed || len(got.Folds) != 3 {
		t.Errorf("the first fold ran again, or the run is %s with %d folds", got.Status, len(got.Folds))
	}
}
