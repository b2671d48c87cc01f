package step_test

import (
	"math"
	"strings"
	"testing"

	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/step/steptest"
)

// Each of these weights starts at 1, and has a gradient of 1.
const threeWeights = `
model:
  parameters: {a: {shape: [], init: ones}, ab: {shape: [], init: ones}, c: {shape: [], init: ones}}
  layers: [{expr: x * 0 + a + ab + c}]
loss: {expr: mean(output)}
optimizer: `

func TestTheFirstGroupThatMatchesHolds(t *testing.T) {
	const sgd = "{sgd: {learning_rate: 0.1, weight_decay: 2, groups: [{match: a, weight_decay: 0}, {match: 'a*', learning_rate_scale: 3}]}}"
	r := steptest.New(t, threeWeights+sgd, samples(), step.Settings{}, 10)
	r.Step(0, 10)
	for name, want := range map[string]float64{"a": 1 - 0.1, "ab": 1 - 0.6 - 0.3, "c": 1 - 0.2 - 0.1} {
		if !steptest.Near(r.Get(name), []float64{want}, 1e-6) {
			t.Errorf("%s is %v, want %v", name, r.Get(name), want)
		}
	}
	if len(r.Warnings) > 0 {
		t.Errorf("warned of %v", r.Warnings)
	}
}

func TestAGroupThatDecidesNothingIsPointedOut(t *testing.T) {
	for groups, want := range map[string]string{
		"[{match: [a, '*.bais']}]":     `"*.bais" matches no trainable tensor`,
		"[{match: 'a*'}, {match: ab}]": "move this group up",
	} {
		r := steptest.New(t, threeWeights+"{adam: {groups: "+groups+"}}", samples(), step.Settings{}, 10)
		if len(r.Warnings) != 1 || !strings.Contains(r.Warnings[0].Error(), want) {
			t.Errorf("%s warned of %v, want %q", groups, r.Warnings, want)
		}
	}
	if _, err := steptest.Compile(t, threeWeights+"{adam: {groups: [{match: 'a['}]}}", samples(), step.Settings{}, 10); err == nil {
		t.Error("a malformed glob passed")
	}
}

func TestAWeightsOwnEntryHoldsItsAverage(t *testing.T) {
	for _, settings := range []step.Settings{{}, {Accumulate: 2, Stages: 2}} {
		plain := steptest.New(t, regression+"optimizer: {adam: 0.1}", samples(), settings, 5)
		averaged := steptest.New(t, regression+"optimizer: {adam: {learning_rate: 0.1, ema: 0.75}}", samples(), settings, 5)
		want := plain.Get("dense_0.kernel")
		for _, first := range []int{0, 5, 0} {
			plain.Step(first, 5)
			averaged.Step(first, 5)
			for i, w := range plain.Get("dense_0.kernel") {
				want[i] = 0.75*want[i] + 0.25*w
			}
		}
		if got := averaged.Get("dense_0.kernel"); !steptest.Near(got, want, 1e-6) || averaged.Measure(0) != plain.Measure(0) {
			t.Errorf("with %+v, the average is %v and the loss %v, want %v and %v", settings, got, averaged.Measure(0), want, plain.Measure(0))
		}
	}
}

func TestASkippedStepLeavesTheAverage(t *testing.T) {
	r := steptest.New(t, threeWeights+"{sgd: {learning_rate: 0.5, ema: 0.5}}", samples(), step.Settings{DynamicLossScale: true}, 10)
	r.Step(0, 10)
	r.Set(step.LossScale, []byte{0, 0, 0x80, 0x7f}) // infinity
	if r.Step(0, 10); r.Get(step.Skipped)[0] != 1 || r.Get("a")[0] != 0.75 {
		t.Errorf("after %v skipped steps the average is %v, want 1 and 0.75", r.Get(step.Skipped), r.Get("a"))
	}
}

func TestPolynomialDecayWarmsUpFallsAndStays(t *testing.T) {
	const sgd = "{sgd: {learning_rate: {polynomial_decay: {initial: 1, end: 0.2, power: 0.5, decay_steps: 4, warmup_steps: 2}}}}"
	rule := steptest.New(t, threeWeights+sgd, samples(), step.Settings{}, 10).Compiled.Job.Optimizer
	for updates, want := range []float64{0, 0.5, 1, 0.2 + 0.8*math.Sqrt(0.75), 0.2 + 0.8*math.Sqrt(0.5), 0.6, 0.2, 0.2} {
		if got := float64(rule.RateAfter(updates)); math.Abs(got-want) > 1e-6 {
			t.Errorf("after %d updates the rate is %v, want %v", updates, got, want)
		}
	}
}
