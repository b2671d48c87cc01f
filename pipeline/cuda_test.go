package pipeline_test

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
	"github.com/pipe/pipe/pipeline/internal/session"
	"github.com/pipe/pipe/pipeline/internal/spec"
)

// newCUDAProject skips the test unless there is a GPU, or the stand-in for one:
//
//	.ci/with-standin --libraries go test ./pipeline -run OnCUDA
func newCUDAProject(t *testing.T, text string) (p pipetest.Project, card devices.Info) {
	t.Helper()
	infos, err := devices.List(devices.Libraries{})
	if err != nil && os.Getenv("PIPE_REQUIRE_CUDA") != "" && os.Getenv("PIPE_STANDIN_REPORT") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	p = pipetest.New(t, text)
	p.Device = devices.CUDA
	return p, infos[1]
}

// scaled can upload uint8 in every dataset. Its target is a mask of 0 and 255, which is valid only once it is scaled.
const scaled = `
x-ops: &ops [{rescale: {field: [x, y], scale: 1/255}}, normalize]
data:
  train:
    source: {arrays: {x: x.npy, y: y.npy}}
    stages: [cache, shuffle, {map: *ops}, {batch: 2}, prefetch_to_device]
  validation:
    source: {arrays: {x: x.npy, y: y.npy}}
    stages: [{map: *ops}, {batch: 3}]
  predict:
    source: {arrays: {x: x.npy}}
    stages: [{map: [{rescale: 1/255}, normalize]}]
model:
  layers:
    - conv2d: {name: first, filters: 3, kernel: 3, padding: same}
    - add: [first, x]
    - conv2d: {filters: 2, kernel: 1}
loss: {cross_entropy: {target: y}}
optimizer: sgd
predict: {save: out.npy, tile: {size: 4}}
`

// scaledOnHost ends each dataset's ops with one that changes no value, so that the scaling is no longer last.
var scaledOnHost = []string{
	"data.train.stages.2.map=[{rescale: {field: [x, y], scale: 1/255}}, normalize, {cast: {field: [x, y], dtype: float32}}]",
	"data.validation.stages.0.map=[{rescale: {field: [x, y], scale: 1/255}}, normalize, {cast: {field: [x, y], dtype: float32}}]",
	"data.predict.stages.0.map=[{rescale: 1/255}, normalize, {cast: float32}]",
}

func newScaledProject(t *testing.T) pipetest.Project {
	t.Helper()
	p, _ := newCUDAProject(t, scaled)
	x, y := tensor.New(tensor.Uint8, 3, 6, 6, 3), tensor.New(tensor.Uint8, 3, 6, 6)
	for i := range x.Data {
		x.Data[i], y.Data[i/3] = uint8(i*i/7), uint8(i/5%2*255)
	}
	p.Array("x", x)
	p.Array("y", y)
	return p
}

func TestOnCUDAOpsAreTracedAndChangeNoBit(t *testing.T) {
	p := newScaledProject(t)
	for _, device := range []string{"device={}", "device={logical: 4, mesh: {replicas: 2, stages: 2}}"} {
		traced := p.Run(device, "train.epochs=2", "callbacks=[{profile: {steps: 1, ops: true}}]")
		traced.WantLayers("first", "first (backward)")
		traced.WantSameBits(p.Run(device, "train.epochs=2"))
	}
}

func TestOnCUDAScalingOnTheCardGivesTheSameBits(t *testing.T) {
	p := newScaledProject(t)
	for _, device := range []string{"{}", "{precision: bfloat16}", "{precision: float16, stochastic_rounding: true}", "{logical: 4, mesh: {replicas: 2, stages: 2}}"} {
		set := []string{"device=" + device}
		card, host := p.Run(set...), p.Run(append(set, scaledOnHost...)...)
		card.WantSameBits(host)
		if card.Read("out.npy") != host.Read("out.npy") {
			t.Errorf("%s: the predictions differ", device)
		}
		samples := func(r pipetest.Result) string {
			_, rest, _ := strings.Cut(r.Read("report.html"), ">Sample predictions</h2>")
			section, _, _ := strings.Cut(rest, ">Where the time went</h2>")
			return section
		}
		if !strings.Contains(samples(card), "data:image") || samples(card) != samples(host) {
			t.Errorf("%s: the reports' samples differ", device)
		}
		if card.PeakDeviceBytes != card.PlannedDeviceBytes {
			t.Errorf("%s: the peak is %d bytes, with %d planned", device, card.PeakDeviceBytes, card.PlannedDeviceBytes)
		}
	}
	card, host := p.Explain(), p.Explain(scaledOnHost...)
	for _, d := range card.Datasets {
		if !slices.Contains(d.Stages, "x is uploaded as uint8, and the device does its rescale and normalize") {
			t.Errorf("data.%s runs as %q", d.Name, d.Stages)
		}
	}
	if got, floats := card.Memory[0].Prefetch, host.Memory[0].Prefetch; 2*got > floats {
		t.Errorf("batches take %d bytes, and %d in float32", got, floats)
	}
}

func TestOnCUDAVariantsThatScaleInEitherPlaceGetTheSameBatches(t *testing.T) {
	p := newScaledProject(t)
	path, value, _ := strings.Cut(scaledOnHost[0], "=")
	o := pipeline.Options{Device: devices.CUDA, Set: []string{fmt.Sprintf("compare.variants={card: {}, host: {%s: %s}}", path, value)}}
	c, err := pipeline.Compare(t.Context(), []string{p.Path("spec.yaml")}, o, pipeline.CompareOptions{Trials: 2, TrialTime: 1})
	p.Check(err)
	if !c.SameBatches || c.BatchesCompared != 2 || len(c.Variants[0].Stages) != len(c.Variants[1].Stages)+2 {
		t.Errorf("got %+v", c)
	}
}

// halting has a loss that is not finite in step 3, and a label that is refused in step 4.
const halting = `
vars: {pole: 2}
data:
  train:
    source: {generate: {count: 8, fields: {x: {shape: [1], fill: index}}}}
    stages: [{map: [{expr: {field: label, value: "9 * sum(x == ${pole} + 1)"}}]}, {batch: 1}, prefetch_to_device]
model:
  layers: [{dense: {units: 2, init: zeros}}]
loss: [{expr: "sum(output + 1 / (x - ${pole}))"}]
optimizer: sgd
`

// outcome is all that a user can see of how a run went.
func outcome(p pipetest.Project, set ...string) string {
	p.T.Helper()
	var seen strings.Builder
	dir := filepath.Join(p.T.TempDir(), "run")
	summary, err := p.Compile(set...).Run(context.Background(), pipeline.RunOptions{Out: dir, Progress: func(at pipeline.Progress) {
		fmt.Fprintf(&seen, "%d/%d %.4g\n", at.Step, at.Steps, at.Loss)
	}})
	fmt.Fprintln(&seen, summary.Status, summary.Steps, err)
	files, _ := os.ReadDir(filepath.Join(dir, "checkpoints"))
	fmt.Fprintln(&seen, files)
	return seen.String()
}

// The CPU is checked after each step, and a GPU a step late.
func TestOnCUDAALateCheckChangesNothingThatUsersSee(t *testing.T) {
	gpu, _ := newCUDAProject(t, halting)
	cpu := gpu
	cpu.Device = devices.CPU
	for want, set := range map[string][]string{
		"failed 3 step 3: the loss is NaN": nil,
		"failed 4 step 3: the loss is NaN": {"train.steps_per_execution=2"},
		"failed 8 step 8: the loss is NaN": {"vars.pole=7"},
		"failed 2 step 2: the loss is NaN": {"vars.pole=1", "callbacks=[{checkpoint: {every_steps: 1}}]"},
		"failed 5 step 5: the loss is NaN": {"vars.pole=4", "callbacks=[{checkpoint: {every_steps: 1, weights_only: true}}]"},
		"failed 6 step 6: the loss is NaN": {"vars.pole=5", `loss=[{expr: "sum(output + 1 / (x - 5))"}, cross_entropy]`},
		"completed 16 <nil>":               {"vars.pole=100", "train.epochs=2"},
	} {
		if got, onCPU := outcome(gpu, set...), outcome(cpu, set...); got != onCPU || !strings.Contains(got, want) {
			t.Errorf("with %q, want %q; the GPU gives\n%s\nand the CPU\n%s", set, want, got, onCPU)
		}
	}
}

func TestOnCUDATheNextStepIsQueuedBeforeTheHostWaits(t *testing.T) {
	p, _ := newCUDAProject(t, halting)
	plan, err := spec.Compile(p.Path("spec.yaml"), spec.Options{Set: []string{"vars.pole=100"}, Device: devices.CUDA})
	p.Check(err)
	s, err := session.Open(plan, session.Config{Datasets: spec.Datasets})
	p.Check(err)
	defer s.Close()
	var ahead []int
	s.Trainer.Report = func(read pipeline.Progress) { ahead = append(ahead, s.Trainer.Progress.Steps-read.Step) }
	p.Check(s.Trainer.Fit(t.Context(), nil))
	if want := []int{1, 1, 1, 1, 1, 1, 1, 0, 0}; !slices.Equal(ahead, want) {
		t.Errorf("at each check the host was %v steps ahead, want %v", ahead, want)
	}
}

func TestOnCUDAFloat32IsAdvisedAgainst(t *testing.T) {
	p, card := newCUDAProject(t, halting)
	if !slices.ContainsFunc(card.Features, func(f string) bool { return strings.HasPrefix(f, "cuBLAS") }) {
		t.Skip("there is no cuBLASLt")
	}
	if advice := p.Explain().Advice; len(advice) != 1 || !strings.Contains(advice[0], "set device.precision to") {
		t.Errorf("float32 gets the advice %q", advice)
	}
	if advice := p.Explain("device.precision=float16").Advice; advice != nil {
		t.Errorf("float16 gets the advice %q", advice)
	}
	if p.Device = devices.CPU; p.Explain().Advice != nil {
		t.Error("the CPU gets advice")
	}
}

func TestOnCUDALogicalDevicesMustFitTheirCardTogether(t *testing.T) {
	p, card := newCUDAProject(t, halting)
	infos, _ := devices.List(devices.Libraries{})
	device := func(limit string) string { // The last card is the only one in use.
		return fmt.Sprintf("device={index: %d, logical: 4, mesh: {replicas: 4}, memory_growth: false, memory_limit: %s, precision: float16}", len(infos)-2, limit)
	}
	half := device(fmt.Sprint(card.Memory / 2))
	e := p.Explain(half)
	if e.Fits || e.MaxBatchSize != 0 || len(e.Advice) != 1 {
		t.Fatalf("four halves of a card fit: %v, with batches of %d and the advice %q", e.Fits, e.MaxBatchSize, e.Advice)
	}
	_, err := p.Compile(half).Run(t.Context(), pipeline.RunOptions{Out: p.Path("never")})
	pipetest.WantError(t, err, e.Advice[0])
	advised := regexp.MustCompile(`set device.memory_limit to (.+) or less`).FindStringSubmatch(e.Advice[0])
	if advised == nil || strings.Contains(err.Error(), "batch") || !p.Explain(device(advised[1])).Fits {
		t.Errorf("the advice does not help: %v", err)
	}
}

func TestOnCUDAFusedAttentionTrainsAsTheCPUDoes(t *testing.T) {
	p, _ := newCUDAProject(t, `
data:
  train: {source: {generate: {count: 1, fields: {x: {shape: [128, 8], fill: normal}, y: {shape: [128, 8], fill: normal}}}}, stages: [{batch: 1}]}
model: {layers: [{attention: {heads: 2, kv_heads: 1, head_size: 8, causal: true, bias: false}}]}
loss: mse
optimizer: {sgd: 10}
`)
	for _, device := range []string{"{precision: bfloat16}", "{precision: float16, stochastic_rounding: true, recompute: true, deterministic: false}"} {
		if ops := fmt.Sprint(p.Explain("device=" + device).Ops); strings.Count(ops, "cudnn engine") < 2 {
			t.Errorf("%s: cuDNN does not compute both passes of %s", device, ops)
		}
		cpu := p
		cpu.Device = devices.CPU
		start, want := cpu.Run("optimizer.sgd=0").Weights(), cpu.Run().Weights()
		for name, got := range p.Run("device=" + device).Weights() {
			var off, moved float64
			for i := range got {
				off, moved = math.Hypot(off, float64(got[i]-want[name][i])), math.Hypot(moved, float64(want[name][i]-start[name][i]))
			}
			if !(off < 0.02*moved) {
				t.Errorf("%s: %s moves by %g on the CPU, and ends %g from that", device, name, moved, off)
			}
		}
	}
}
