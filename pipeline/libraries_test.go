package pipeline_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

// twoConvolutions has a kernel of 3×3×8×5 that both the forward pass and the gradient of its input read.
const twoConvolutions = `
data:
  train:
    source:
      generate:
        count: 4
        fields:
          x: {shape: [6, 6, 1], fill: uniform}
          y: {dtype: int32, fill: {integers: {high: 2}}}
    stages: [{batch: 2}]
model:
  layers:
    - conv2d: {filters: 8, kernel: 3, activation: relu}
    - conv2d: {filters: 5, kernel: 3, activation: relu}
    - flatten
    - dense: 2
loss: cross_entropy
optimizer: sgd
`

func newLibrariesProject(t *testing.T) pipetest.Project {
	t.Helper()
	p, card := newCUDAProject(t, twoConvolutions)
	if features := strings.Join(card.Features, " "); !strings.Contains(features, "cuDNN") || !strings.Contains(features, "cuBLASLt") {
		t.Skip("this needs cuDNN and cuBLASLt")
	}
	return p
}

func TestOptimizingForMemoryKeepsTheLibrariesOnCUDA(t *testing.T) {
	p := newLibrariesProject(t)
	for _, set := range []string{"device.optimize_for=memory", "device.optimize_for=balanced", "device.workspace=0"} {
		products := 0
		for _, op := range p.Explain(set).Ops {
			if !strings.HasPrefix(op.Op, "conv") && !strings.HasPrefix(op.Op, "matmul") {
				continue
			}
			if products++; strings.HasPrefix(op.Implementation, "cuda ") {
				t.Errorf("with %s, %s in %s gets %s", set, op.Op, op.Layer, op.Implementation)
			}
		}
		if products != 8 {
			t.Errorf("with %s, there are %d products", set, products)
		}
	}
	onCPU := p
	onCPU.Device = "cpu"
	p.Run("device.optimize_for=memory").WantWeightsNear(onCPU.Run(), 1e-5)
}

func TestPlanTellsWhatProductsAreSummedInOnCUDA(t *testing.T) {
	p := newLibrariesProject(t)
	for precision, want := range map[string]string{"float16": "float16", "bfloat16": "float32", "float32": "float32"} {
		if got := p.Explain("device.partials=float16", "device.precision="+precision).Partials; got != want {
			t.Errorf("in %s, the partials are %s, want %s", precision, got, want)
		}
	}
}

func TestAWeightIsCastAndPermutedOnceOnCUDA(t *testing.T) {
	p := newLibrariesProject(t)
	for _, recompute := range []string{"false", "true"} {
		var moves []string
		for _, op := range p.Explain("device.precision=bfloat16", "device.recompute="+recompute).Ops {
			stored, filtersFirst := slices.Equal(op.Shape, []int{3, 3, 8, 5}), slices.Equal(op.Shape, []int{5, 3, 3, 8})
			if !op.Backward && stored && strings.HasPrefix(op.Op, "map") || filtersFirst && op.Op != "conv_kernel_grad" {
				moves = append(moves, op.Op)
			}
		}
		if len(moves) != 1 || !strings.HasPrefix(moves[0], "permute") {
			t.Errorf("with recompute: %s, the weight is prepared by %q", recompute, moves)
		}
	}
}
