package objective_test

import (
	"math"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/step/steptest"
)

func TestFocalAndPerplexity(t *testing.T) {
	// The targets have the probabilities 1/2, 1/4, 3/4, 1/2 and 1/4.
	odds, labels := float32(math.Log(3)), tensor.Of([]int32{0, 0, 1, 1, 0}, 5)
	half, quarter, most := math.Log(2), math.Log(4), math.Log(4.0/3)
	focal := []score{
		{"focal", (2*half/4 + 2*quarter*9/16 + most/16) / 5},
		{"{focal: 0}", (2*half + 2*quarter + most) / 5},
		{"{focal: {gamma: 1, class_weights: [0, 2]}}", 2 * (half/2 + most/4) / 5},
		{"{focal: {gamma: 1, ignore: 0}}", (half/2 + most/4) / 2},
	}
	checkScores(t, tensor.Of([]float32{0, odds, odds, 0, odds}, 5, 1), labels, focal)
	checkScores(t, tensor.Of([]float32{0, 0, 0, odds, 0, odds, 0, 0, 0, odds}, 5, 2), labels, append(focal,
		score{"perplexity", math.Pow(2*4*4.0/3*2*4, 1.0/5)},
		score{"{perplexity: {ignore: 0}}", math.Sqrt(4.0 / 3 * 2)}))
}

func TestFocalHasAGradientAtCertainty(t *testing.T) {
	const spec = "{model: {parameters: {p: {shape: [2]}}, layers: [{expr: x + p}]}, loss: {focal: 0.5}}"
	r := steptest.New(t, spec, steptest.Data{"x": tensor.Of([]float32{200, 0}, 1, 2), "label": tensor.Of([]int32{0}, 1)}, step.Settings{}, 1)
	if r.Step(0, 1); r.Get(step.Halted)[0] != 0 || !steptest.Near(r.Get("p"), []float64{0, 0}, 1e-6) {
		t.Errorf("halted is %v, and p %v", r.Get(step.Halted), r.Get("p"))
	}
}
