package pipeline_test

import (
	"strings"
	"testing"
)

func TestBitsDoNotDependOnHowTheWorkIsDone(t *testing.T) {
	p := newProject(t, segmenter)
	want := p.run()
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
		t.Run(set, func(t *testing.T) { project{t, p.dir, "cpu"}.run(set).wantSameBits(want) })
	}
	if p.run("seed=6").read("weights.safetensors") == want.read("weights.safetensors") {
		t.Error("another seed gives the same weights")
	}
}

func TestAMeshTrainsAsOneDeviceDoes(t *testing.T) {
	p := newProject(t, segmenter)
	want := p.run("train.accumulate=4")
	for _, set := range []string{
		"device.mesh.replicas=2 train.accumulate=2",
		"device.mesh.replicas=4",
		"device.mesh.stages=2 train.accumulate=4",
		"device.mesh.stages=3 train.accumulate=4 device.schedule=grouped device.recompute=true device.check_numerics=true",
		"device.mesh={replicas:\t2,stages:\t3} train.accumulate=2 device.split_after=[net.enc0.pool,net.dec0.up]",
	} {
		t.Run(set, func(t *testing.T) {
			got := project{t, p.dir, "cpu"}.run(strings.Split(set, " ")...)
			got.wantWeightsNear(want, 1e-5)
			for _, key := range []string{"step", "loss", "val_loss", "val_accuracy"} {
				if !near(got.column(key), want.column(key), 1e-5) {
					t.Errorf("%s is %v, want %v", key, got.column(key), want.column(key))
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
	p := newProject(t, regression)
	parts := p.run("vars.batch=4", "train.accumulate=3")
	parts.wantWeightsNear(p.run(), 1e-6)
	if got := parts.column("learning_rate"); !near(got, []float64{0.05, 0.025, 0.0125}, 1e-7) {
		t.Errorf("the schedule gives %v, so it does not count steps", got)
	}
}

func TestEvaluationCountsEachSampleOnce(t *testing.T) {
	p := newProject(t, `
data:
  test:
    source: {generate: {count: 11, fields: {x: {shape: [1], fill: index}}}}
    stages: [{batch: 2}]
model: {layers: [{expr: x * x}]}
loss: {expr: mean(output)}
`)
	for _, replicas := range []string{"1", "2", "3", "4"} {
		if got := p.run("device.mesh.replicas=" + replicas).metric("test_loss"); got != 35 {
			t.Errorf("on %s replicas the mean square of 0 to 10 is %v, not 35", replicas, got)
		}
	}
}
