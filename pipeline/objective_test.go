package pipeline_test

import (
	"math"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
)

// scored is a model whose output is its input, in batches of 4 and 2.
const scored = `
data:
  test:
    source: {arrays: {x: x.npy, label: label.npy}}
    stages: [{batch: 4}]
model: {layers: [{expr: x}]}
loss: {expr: {value: 0}}
`

type score struct {
	metric string
	want   float64
}

func checkScores(t *testing.T, logits, labels tensor.Tensor, scores []score) {
	p := newProject(t, scored)
	p.array("x", logits)
	p.array("label", labels)
	for _, s := range scores {
		metrics := p.run("metrics=[" + s.metric + "]").Metrics
		if got := float64(metrics[1].Value); !near([]float64{got}, []float64{s.want}, 1e-6) {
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
