package step_test

import (
	"math"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/step/steptest"
)

const regression = `
model: {layers: [{dense: {units: 5, activation: tanh}}, {dropout: 0.3}, {dense: 4}, {dense: 2}]}
loss: mse
`

func samples() steptest.Data {
	var d optest.Data
	return steptest.Data{"x": d.Signed(10, 3), "y": d.Signed(10, 2)}
}

func wantSameWeights(t *testing.T, got, want *steptest.Trainer) {
	t.Helper()
	for _, w := range want.Compiled.Job.Model.Weights {
		if !steptest.Near(got.Get(w.Name), want.Get(w.Name), 1e-6) {
			t.Errorf("%s is %v, want %v", w.Name, got.Get(w.Name), want.Get(w.Name))
		}
	}
}

func TestBatchesWeighAsMuchAsTheirSamples(t *testing.T) {
	for _, optimizer := range []string{"{sgd: 1}", "{sgd: {learning_rate: 1, clip_norm: 0.01}}", "{adamw: 0.1}"} {
		spec := regression + "optimizer: " + optimizer
		whole := steptest.New(t, spec, samples(), step.Settings{}, 10)
		whole.Step(0, 10)
		for _, settings := range []step.Settings{{Accumulate: 3}, {Accumulate: 4}, {Accumulate: 3, Stages: 3}, {Accumulate: 3, LossScale: 1024}} {
			parts := steptest.New(t, spec, samples(), settings, 4, 2)
			parts.Step(0, 4, 4, 2)
			wantSameWeights(t, parts, whole)
			if got, want := parts.Measure(0), whole.Measure(0); math.Abs(got-want) > 1e-6 {
				t.Errorf("with %s and %+v, the loss is %v, want %v", optimizer, settings, got, want)
			}
		}
	}
}

func TestBatchesWeighAsMuchAsTheirTargetsThatCount(t *testing.T) {
	data := samples()
	data["y"] = tensor.Of([]int32{0, 9, 9, 9, 1, 0, 1, 9, 9, 9}, 10) // The last batch has none that count.
	const model = "model: {layers: [{dense: 4}, {dense: 2}]}\nmetrics: [{accuracy: {ignore: 9}}]\nloss: "
	for loss, byTargets := range map[string]bool{
		"{cross_entropy: {ignore: 9, class_weights: [1, 3]}}":                                true,
		"[{cross_entropy: {ignore: 9}}, {cross_entropy: {ignore: 9, label_smoothing: 0.1}}]": true,
		"[{cross_entropy: {ignore: 9}}, {expr: mean(output)}]":                               false,
	} {
		whole, parts := steptest.New(t, model+loss, data, step.Settings{}, 10), steptest.New(t, model+loss, data, step.Settings{Accumulate: 3, Stages: 2}, 4, 2)
		whole.Step(0, 10)
		parts.Step(0, 4, 4, 2)
		for _, name := range []string{"dense_0.kernel", "dense_1.bias"} {
			if same := steptest.Near(parts.Get(name), whole.Get(name), 1e-6); same != byTargets {
				t.Errorf("with %s, %s is %v, and from one batch %v", loss, name, parts.Get(name), whole.Get(name))
			}
		}
		if same := math.Abs(parts.Measure(0)-whole.Measure(0)) < 1e-6; same != byTargets || parts.Measure(1) != whole.Measure(1) {
			t.Errorf("with %s, the loss is %v and the accuracy %v; from one batch, %v and %v", loss, parts.Measure(0), parts.Measure(1), whole.Measure(0), whole.Measure(1))
		}
	}
}

func TestAGradientThatIsNotFiniteHaltsAndChangesNoWeight(t *testing.T) {
	const spec = "{model: {layers: [{dense: {units: 2, init: zeros}}, {activation: linear}]}, loss: {expr: sqrt(mean(output * output))}}"
	for _, settings := range []step.Settings{{}, {Accumulate: 2, Stages: 2}, {Half: tensor.BFloat16}} {
		r := steptest.New(t, spec, samples(), settings, 5)
		r.Step(0, 5)
		r.Step(5, 5)
		if halted, kernel := r.Get(step.Halted)[0], r.Get("dense_0.kernel"); halted != step.BadGradient || !slices.Equal(kernel, make([]float64, 6)) {
			t.Errorf("with %+v, halted is %v and the kernel %v", settings, halted, kernel)
		}
	}
}

func TestZeroToThePowerOfZeroHasNoGradient(t *testing.T) {
	const spec = "{model: {parameters: {p: {shape: [1]}}, layers: [{expr: 'pow(x * p, 0) + pow(p, x * 0) + p'}]}, loss: {expr: mean(output)}}"
	r := steptest.New(t, spec, samples(), step.Settings{}, 10)
	if r.Step(0, 10); !steptest.Near(r.Get("p"), []float64{-1}, 1e-6) {
		t.Errorf("p is %v, want -1", r.Get("p"))
	}
}

func TestMovingAveragesMoveOnceForEachBatchInOrder(t *testing.T) {
	const spec = "{model: {layers: [{batch_norm: {momentum: 0.5}}]}, loss: {expr: mean(output)}}"
	data := steptest.Data{"x": tensor.Of([]float32{7, 9, 1, 3}, 4, 1)}
	r := steptest.New(t, spec, data, step.Settings{Accumulate: 3}, 2)
	r.Step(0, 2, 2) // The step is cut short.
	if got, want := r.Get("batch_norm_0.moving_mean"), []float64{(0.5*8)*0.5 + 0.5*2}; !steptest.Near(got, want, 1e-6) {
		t.Errorf("the moving mean is %v, want %v", got, want)
	}
}

func TestALossThatIsNotFiniteHaltsAndChangesNoWeight(t *testing.T) {
	data := samples()
	data["y"].Float32s()[0] = float32(math.NaN())
	r := steptest.New(t, regression, data, step.Settings{}, 5)
	r.Step(0, 5)
	r.Step(5, 5) // sound, but queued behind the other
	wantSameWeights(t, r, steptest.New(t, regression, data, step.Settings{}, 5))
	if halted, updates := r.Get(step.Halted)[0], r.Get(step.Updates)[0]; halted != step.BadValue || updates != 0 {
		t.Errorf("halted is %v, after %v updates", halted, updates)
	}
}

func TestAnOverflowSkipsTheStepAndHalvesTheLossScale(t *testing.T) {
	data, settings := samples(), step.Settings{Half: tensor.Float16, DynamicLossScale: true}
	data["y"].Float32s()[0] = 1000
	r := steptest.New(t, regression, data, settings, 5)
	scale := r.Get(step.LossScale)[0]
	r.Step(0, 5)
	wantSameWeights(t, r, steptest.New(t, regression, data, settings, 5))
	r.Step(5, 5)
	got := slices.Concat(r.Get(step.LossScale), r.Get(step.Skipped), r.Get(step.Updates), r.Get(step.Halted))
	if want := []float64{scale / 2, 1, 1, 0}; !slices.Equal(got, want) {
		t.Errorf("the loss scale, the skipped steps, the updates and halted are %v, want %v", got, want)
	}
}
