package objective_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/objective"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/step/steptest"
)

type score struct {
	metric string
	want   float64
}

// checkScores measures a model whose output is its input, in batches of 4 and what is left.
func checkScores(t *testing.T, logits, labels tensor.Tensor, scores []score) {
	samples := logits.Shape[0]
	sizes := slices.Compact([]int{min(samples, 4), samples % 4})
	for _, s := range scores {
		spec := "{model: {layers: [{expr: x}]}, loss: {expr: {value: 0}}, metrics: [" + s.metric + "]}"
		r := steptest.New(t, spec, steptest.Data{"x": logits, "label": labels}, step.Settings{}, sizes...)
		for i, size := range sizes {
			r.Step(4*i, size)
		}
		if got := r.Measure(1); !steptest.Near([]float64{got}, []float64{s.want}, 1e-6) {
			t.Errorf("%s = %.7f, want %.7f", s.metric, got, s.want)
		}
	}
}

// The wanted values of the next two tests are from Keras 3 and scikit-learn.

func TestScoresOfThreeClasses(t *testing.T) {
	logits := tensor.Of([]float32{2, 1, -1, 0, 0.5, 3, 1, 1.5, 0, -2, 0, -1, 0.3, 0.2, 0.1, 4, -3, 2}, 6, 3)
	checkScores(t, logits, tensor.Of([]int64{0, 2, 0, 1, 2, 1}, 6), []score{
		{"cross_entropy", 1.7190493},
		{"{cross_entropy: 0.1}", 1.7229381},
		{"{cross_entropy: {class_weights: [0.5, 2, 1]}}", 2.8538434},
		{"{cross_entropy: {ignore: 2}}", 2.7894100},
		{"binary_cross_entropy", 1.0444988},
		{"accuracy", 0.5000000},
		{"{top_k: 2}", 0.6666667},
		{"iou", 0.3611111},
		{"precision", 0.6111111},
		{"recall", 0.5000000},
		{"f1", 0.5222222},
	})
}

func TestScoresOfOneChannel(t *testing.T) {
	logits := tensor.Of([]float32{2, -1, 0.5, -0.2, 0.5, -3}, 6, 1)
	checkScores(t, logits, tensor.Of([]uint8{1, 1, 0, 0, 1, 1}, 6), []score{
		{"binary_cross_entropy", 1.0891783},
		{"{binary_cross_entropy: {class_weights: [3, 0.5]}}", 1.1996792},
		{"mse", 3.5900000},
		{"mae", 1.3666667},
		{"{huber: 1.5}", 1.2533333},
		{"accuracy", 0.5000000},
		{"iou", 0.3250000},
		{"precision", 0.6666667},
		{"recall", 0.5000000},
		{"f1", 0.5714286},
		{"auc", 0.4375000},
	})
}

func TestDiceLeavesIgnoredPixelsOut(t *testing.T) {
	// Equal logits give p = 1/2 everywhere. Of the three pixels that count, class 0 has two and class 1 has one.
	masks := tensor.Of([]uint8{0, 0, 1, 255}, 1, 2, 2)
	checkScores(t, tensor.New(tensor.Float32, 1, 2, 2, 2), masks, []score{
		{"{dice: {ignore: 255}}", (2/(0.75+2) + 1/(0.75+1)) / 2},
		{"{dice_ce: {ignore: 255}}", 1 - (2/(0.75+2)+1/(0.75+1))/2 + math.Ln2},
		{"{accuracy: {ignore: 255}}", 2.0 / 3},
		{"{iou: {ignore: 255}}", (2.0/3 + 0) / 2},
	})
}

// With a rate of 1, a step's update is the gradient, which must match the slope of the loss.
func TestEachLossesGradient(t *testing.T) {
	const h = 1.0 / 256
	var d optest.Data
	logits := d.Uniform(-2, 2, 2, 4, 3)
	data := steptest.Data{"x": logits, "label": d.Whole(0, 3, 2, 4).As(tensor.Int32), "y": d.Uniform(0, 1, 2, 4, 3)}
	options := map[string]string{
		"cross_entropy": "target: label, label_smoothing: 0.1, class_weights: [1, 2, 3]", "binary_cross_entropy": "target: y",
		"mse": "", "mae": "", "huber": "", "dice_loss": "target: label", "dice_ce": "target: label, ignore: 1", "expr": "value: sum(tanh(output) * y)",
	}
	for _, kind := range objective.Losses.Kinds {
		written, known := options[kind.Name]
		if !known {
			t.Fatalf("%s has no case", kind.Name)
		}
		spec := fmt.Sprintf("{model: {parameters: {p: {shape: [2, 4, 3]}}, layers: [{expr: x + p}]}, loss: {%s: {%s}}}", kind.Name, written)
		stepFrom := func(element int, value float32) *steptest.Trainer {
			r, start := steptest.New(t, spec, data, step.Settings{}, 2), make([]float32, logits.Shape.Size())
			start[element] = value
			r.Set("p", tensor.Bytes(start))
			r.Step(0, 2)
			return r
		}
		for i, moved := range stepFrom(0, 0).Get("p")[:6] {
			if slope := (stepFrom(i, h).Measure(0) - stepFrom(i, -h).Measure(0)) / (2 * h); math.Abs(slope+moved) > 2e-4 {
				t.Errorf("%s: the gradient of element %d is %v, and the slope %v", kind.Name, i, -moved, slope)
			}
		}
	}
}
