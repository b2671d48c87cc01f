package pipeline_test

import (
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestBitsDoNotDependOnHowTheWorkIsDone(t *testing.T) {
	p := pipetest.New(t, pipetest.Segmenter)
	want := p.Run()
	for _, set := range []string{
		"device.threads=1",
		"device.threads=5",
		"data.train.stages.1.map.workers=1",
		"data.train.stages.1.map.workers=8",
		"data.train.stages.3.prefetch_to_device.buffer=7",
		"data.train.stages.3=null",
		"data.train.fuse=false",
		"train.steps_per_execution=4",
		"device.recompute=true",
		"device.check_numerics=true",
	} {
		t.Run(set, func(t *testing.T) { pipetest.At(t, p.Path()).Run(set).WantSameBits(want) })
	}
	if p.Run("seed=6").Read("weights.safetensors") == want.Read("weights.safetensors") {
		t.Error("another seed gives the same weights")
	}
}

func TestAMeshTrainsAsOneDeviceDoes(t *testing.T) {
	p := pipetest.New(t, pipetest.Segmenter)
	want := p.Run("train.accumulate=4")
	for _, set := range []string{
		"device.mesh.replicas=2 train.accumulate=2",
		"device.mesh.replicas=4",
		"device.mesh.stages=2 train.accumulate=4",
		"device.mesh.stages=3 train.accumulate=4 device.schedule=grouped device.recompute=true device.check_numerics=true",
		"device.mesh={replicas:\t2,stages:\t3} train.accumulate=2 device.split_after=[net.enc0.pool,net.dec0.up]",
	} {
		t.Run(set, func(t *testing.T) {
			got := pipetest.At(t, p.Path()).Run(strings.Split(set, " ")...)
			got.WantWeightsNear(want, 1e-5)
			for _, key := range []string{"step", "loss", "val_loss", "val_accuracy"} {
				if !pipetest.Near(got.Column(key), want.Column(key), 1e-5) {
					t.Errorf("%s is %v, want %v", key, got.Column(key), want.Column(key))
				}
			}
		})
	}
}

const regression = `
vars: {batch: 10}
data:
  train:
    source: {generate: {count: 10, fields: {x: {shape: [3], fill: normal}, y: {shape: [2], fill: normal}}}}
    stages: [{batch: $batch}]
model:
  layers: [{dense: {units: 4, activation: tanh}}, {dropout: 0.3}, {dense: 2}]
loss: mse
optimizer: {sgd: {learning_rate: {exponential_decay: {initial: 0.1, decay_steps: 1, decay_rate: 0.5}}}}
train: {epochs: 3}
`

func TestUnevenBatchesMakeTheSameStepAsOne(t *testing.T) {
	p := pipetest.New(t, regression)
	parts := p.Run("vars.batch=4", "train.accumulate=3")
	parts.WantWeightsNear(p.Run(), 1e-6)
	if got := parts.Column("learning_rate"); !pipetest.Near(got, []float64{0.05, 0.025, 0.0125}, 1e-7) {
		t.Errorf("the schedule gives %v, so it does not count steps", got)
	}
}

func TestEvaluationCountsEachSampleOnce(t *testing.T) {
	p := pipetest.New(t, `
data:
  test:
    source: {generate: {count: 11, fields: {x: {shape: [1], fill: index}}}}
    stages: [{batch: 2}]
model: {layers: [{expr: x * x}]}
loss: {expr: mean(output)}
`)
	for _, replicas := range []string{"1", "2", "3", "4"} {
		if got := p.Run("device.mesh.replicas=" + replicas).Metric("test_loss"); got != 35 {
			t.Errorf("on %s replicas the mean square of 0 to 10 is %v, not 35", replicas, got)
		}
	}
}
