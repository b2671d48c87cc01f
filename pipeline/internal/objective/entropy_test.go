package objective_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/step/steptest"
)

func TestCrossEntropyOverAVocabulary(t *testing.T) {
	const classes, smoothing = 1500, 0.1
	logits, labels := tensor.New(tensor.Float32, 3, classes), []int32{1499, -100, 7}
	for i := range logits.Float32s() {
		logits.Float32s()[i] = float32(80 + 4*math.Sin(float64(i)))
	}
	loss, step1 := 0.0, make([]float64, classes) // With a rate of 1, a step subtracts the gradient.
	for _, row := range []int{0, 2} {
		z, total := logits.Row(row).Float32s(), 0.0
		for _, v := range z {
			total += math.Exp(float64(v))
		}
		for class, v := range z {
			p, target := math.Exp(float64(v))/total, smoothing/classes
			if class == int(labels[row]) {
				target += 1 - smoothing
			}
			loss, step1[class] = loss-target*math.Log(p)/2, step1[class]-(p-target)/2
		}
	}
	spec := fmt.Sprintf("{model: {parameters: {p: {shape: [%d]}}, layers: [{expr: x + p}]}, loss: {cross_entropy: {label_smoothing: %v, ignore: -100}}, optimizer: {sgd: 1}}", classes, smoothing)
	r := steptest.New(t, spec, steptest.Data{"x": logits, "label": tensor.Of(labels, 3)}, step.Settings{}, 3)
	if r.Step(0, 3); !steptest.Near([]float64{r.Values(0).Value}, []float64{loss}, 1e-5) || !steptest.Near(r.Get("p"), step1, 1e-6) {
		t.Errorf("the loss is %v, want %v; p starts with %v, want %v", r.Values(0).Value, loss, r.Get("p")[:8], step1[:8])
	}
}
