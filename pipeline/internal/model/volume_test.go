package model_test

import (
	"testing"

	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

const volumeUNet = `
vars: {batch: 2}
data:
  train:
    source: {shapes: {count: 4, size: 8, depth: 4}}
    stages: [{map: [{rescale: 1/255}]}, {batch: $batch}]
model: [{unet: {classes: 3, filters: [4, 8], padding: same, norm: instance}}]
loss: cross_entropy
optimizer: {sgd: 0.1}
`

func TestAVolumesUNetLearnsTheSameInEveryMode(t *testing.T) {
	p := pipetest.New(t, volumeUNet)
	plain := p.Run()
	p.Run("device.recompute=true").WantWeightsNear(plain, 1e-5)
	p.Run("vars.batch=1", "device.mesh={replicas: 2, stages: 2}").WantWeightsNear(plain, 1e-5)
	p.Run("device.precision=bfloat16").WantWeightsNear(plain, 0.02)
}
