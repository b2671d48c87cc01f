package session_test

import (
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const capped = `
vars: {batch: 2}
x-data: &data
  source: {shapes: {count: 200, size: 96}}
  stages: [{batch: $batch}]
data: {train: *data, validation: *data}
model:
  layers: [{unet: {classes: 10, filters: [16, 32, 64], padding: same}}]
loss: cross_entropy
optimizer: adam
train: {steps_per_epoch: 1, validation_batches: 1}
device: {memory_limit: 200MB}
`

func TestTheLargestBatchThatFitsRunsAndOneMoreIsRefused(t *testing.T) {
	p := pipetest.New(t, capped)
	for _, stages := range []string{"[{batch: $batch}]", "[{batch: $batch}, prefetch_to_device]"} {
		set := []string{"device.memory_limit=60MB", "data.train.stages=" + stages}
		largest := p.Explain(set...).MaxBatchSize
		r := p.Run(append(set, fmt.Sprint("vars.batch=", largest))...)
		if peak, plan := r.PeakDeviceBytes, r.PlannedDeviceBytes; peak > plan || peak < plan*98/100 || plan > 60e6 || len(r.Column("val_loss")) != 1 {
			t.Errorf("batches of %d peak at %d bytes, with %d planned", largest, peak, plan)
		}
		_, err := p.Compile(append(set, fmt.Sprint("vars.batch=", largest+1))...).Run(t.Context(), pipeline.RunOptions{Out: p.Path("never")})
		pipetest.WantError(t, err, fmt.Sprintf("try batches of at most %d ", largest))
	}
}

func TestABatchOfAnUnforeseenSizeKeepsToThePlan(t *testing.T) {
	p := pipetest.New(t, `
data:
  train:
    source: {generate: {count: 7, fields: {x: {shape: [13, 20, 8], fill: normal}, n: {fill: index}}}}
    stages: [{filter: n >= 0}, {batch: 4}]
model:
  layers: [{conv2d: {filters: 16, padding: same}}]
loss: {expr: mean(output)}
optimizer: sgd
`)
	for _, threads := range []string{"1", "2", "3"} {
		if r := p.Run("device.threads=" + threads); r.PeakDeviceBytes != r.PlannedDeviceBytes {
			t.Errorf("%s threads peak at %d bytes, with %d planned", threads, r.PeakDeviceBytes, r.PlannedDeviceBytes)
		}
	}
}

func TestWithoutGrowthARunTakesItsWholeCap(t *testing.T) {
	if r := pipetest.New(t, capped).Run("device.memory_growth=false"); r.PeakDeviceBytes != 200e6 {
		t.Errorf("it takes %d bytes", r.PeakDeviceBytes)
	}
}

func TestRecomputingAndSixteenBitsSaveMemory(t *testing.T) {
	p := pipetest.New(t, capped)
	batch := fmt.Sprint("vars.batch=", p.Explain().MaxBatchSize)
	plain := float64(p.Explain(batch).DeviceBytes)
	for set, most := range map[string]float64{"device.recompute=true": 0.7, "device.precision=float16": 0.65} {
		if share := float64(p.Explain(batch, set).DeviceBytes) / plain; share > most {
			t.Errorf("with %s and %s the run needs %.2f of the memory, more than %v", set, batch, share, most)
		} else {
			t.Logf("%s, %s: %.2f", set, batch, share)
		}
	}
}

func TestScratchKeepsToItsWorkspace(t *testing.T) {
	p := pipetest.New(t, capped)
	wide := []string{"model.layers.0.unet.filters=[64, 256]", "vars.batch=1"}
	free := p.Explain(wide...).Memory[0].Scratch
	for _, set := range []string{"device.workspace=0", "device.optimize_for=memory"} {
		if lean := p.Explain(append(wide, set)...).Memory[0].Scratch; lean >= free {
			t.Errorf("with %s kernels take %d bytes, and otherwise %d", set, lean, free)
		}
	}
}

func TestSixteenBitsTrainNearlyAsThirtyTwoDo(t *testing.T) {
	p := pipetest.New(t, pipetest.Segmenter)
	want, seen := p.Run(), map[string]bool{}
	seen[want.Read("weights.safetensors")] = true
	for set, tolerance := range map[string]float64{
		"device={precision: float16, loss_scale: 128}":                               0.002,
		"device={precision: bfloat16}":                                               0.02,
		"device={precision: float16, loss_scale: 128, stochastic_rounding: true}":    0.002,
		"device={precision: bfloat16, stochastic_rounding: true, mesh: {stages: 2}}": 0.02,
	} {
		got := p.Run(set)
		if !pipetest.Near(got.Column("loss"), want.Column("loss"), tolerance) || seen[got.Read("weights.safetensors")] {
			t.Errorf("with %s the losses are %v, and in float32 %v; or the weights are another run's", set, got.Column("loss"), want.Column("loss"))
		}
		seen[got.Read("weights.safetensors")] = true
		p.Run(set, "device.recompute=true", "device.threads=3").WantSameBits(got)
	}
}

func TestDiceOfAFullMaskIsFiniteInFloat16(t *testing.T) {
	r := pipetest.New(t, `
data:
  train:
    source: {generate: {count: 1, fields: {image: {shape: [512, 512, 1], fill: ones}, mask: {shape: [512, 512], dtype: uint8, fill: ones}}}}
    stages: [{batch: 1}]
model: {layers: [{conv2d: {filters: 2, kernel: 1, init: zeros}}]}
loss: dice_loss
optimizer: sgd
device: {precision: float16}
`).Run()
	if want := 1 - (0+1/1.25)/2; math.Abs(r.Metric("loss")-want) > 1e-4 || r.SkippedSteps > 0 {
		t.Errorf("the loss is %v, want %v; %d steps were skipped", r.Metric("loss"), want, r.SkippedSteps)
	}
}

func TestMemoryAtEpochTwentyIsThatOfEpochTwo(t *testing.T) {
	p, live := pipetest.New(t, pipetest.Segmenter), map[int]uint64{}
	o := pipeline.RunOptions{Out: p.Path("run"), Progress: func(at pipeline.Progress) {
		if at.Step == 3 && (at.Epoch == 2 || at.Epoch == 20) {
			var stats runtime.MemStats
			runtime.GC()
			runtime.GC() // The first only moves what is pooled aside.
			runtime.ReadMemStats(&stats)
			live[at.Epoch] = stats.HeapAlloc
		}
	}}
	if p.RunWith(o, "train.epochs=20", "callbacks=[checkpoint, csv_logger]"); live[2] == 0 || live[20] > live[2]*11/10 {
		t.Errorf("the heap holds %d bytes in epoch 2, and %d in epoch 20", live[2], live[20])
	}
}

func TestASteadyStepAllocatesNothing(t *testing.T) {
	const from, to = 50, 250
	p := pipetest.New(t, pipetest.Segmenter)
	var before, after runtime.MemStats
	o := pipeline.RunOptions{Out: p.Path("run"), Progress: func(at pipeline.Progress) {
		switch at.Step {
		case from:
			runtime.ReadMemStats(&before)
		case to:
			runtime.ReadMemStats(&after)
		}
	}}
	p.RunWith(o, "data.train.source.shapes.count=600", "vars.batch=2", "train.epochs=1")
	// The runtime and the tuner make a few objects of their own now and then.
	if made := after.Mallocs - before.Mallocs; before.Mallocs == 0 || made >= to-from {
		t.Errorf("%d steps made %d objects", to-from, made)
	}
}

func TestAStepsCostCoversAllItsBatchesAndReplicas(t *testing.T) {
	p := pipetest.New(t, pipetest.Classifier)
	cost := func(set ...string) [2]int {
		e := p.Explain(set...)
		return [2]int{e.Launches, e.BytesMoved}
	}
	two, three := cost("train.accumulate=2"), cost("train.accumulate=3")
	replicas, staged := cost("device.mesh.replicas=2"), cost("train.accumulate=2", "device.mesh.stages=2")
	for i, name := range []string{"launches", "bytes"} {
		batch := three[i] - two[i]
		update := two[i] - 2*batch
		if batch <= 0 || update <= 0 || replicas[i] != 2*(batch+update) || staged[i] < two[i]*3/4 {
			t.Errorf("%s: a batch has %d and the update %d, two replicas %d, and two stages %d", name, batch, update, replicas[i], staged[i])
		}
	}
}

func TestLogicalDevicesThatEachFitMustAlsoFitTogether(t *testing.T) {
	p := pipetest.New(t, capped)
	whole := p.Explain("device.memory_limit=null").Memory[0].Limit
	set := []string{"data.train.source.shapes.count=16000000", "data.validation=null", "train.validation_batches=null", fmt.Sprint("device.memory_limit=", whole)}
	batch := p.Explain(set...).MaxBatchSize / 2
	e := p.Explain(append(set, fmt.Sprint("vars.batch=", batch), "device.mesh.replicas=4")...)
	if e.DeviceBytes > whole || e.Fits || e.MaxBatchSize >= batch*2/3 || len(e.Advice) != 1 || !strings.Contains(e.Advice[0], "together need") {
		t.Errorf("four devices of %d bytes in %d fit: %v, up to batches of %d, with the advice %q", e.DeviceBytes, whole, e.Fits, e.MaxBatchSize, e.Advice)
	}
}
