package pipeline_test

import (
	"math"
	"os"
	"strings"
	"testing"

	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

// bowl has one weight, which starts at 1 and has the gradient 2w. Each epoch is one step.
const bowl = `
data:
  train:
    source: {generate: {count: 1, fields: {x: {shape: [1], fill: ones}}}}
    stages: [{batch: 1}]
model:
  parameters: {w: {shape: [], init: ones}}
  layers: [{expr: x * w}]
loss: {expr: sum(output * output)}
optimizer: sgd
train: {epochs: 4}
`

func TestUpdateRules(t *testing.T) {
	adam := func(decay float64) func(w, g, t float64, m, v *float64) float64 {
		return func(w, g, t float64, m, v *float64) float64 {
			*m, *v = 0.9**m+0.1*g, 0.999**v+0.001*g*g
			return w*(1-0.1*decay) - 0.1*math.Sqrt(1-math.Pow(0.999, t))/(1-math.Pow(0.9, t))**m/(math.Sqrt(*v)+1e-7)
		}
	}
	p := pipetest.New(t, bowl)
	for optimizer, step := range map[string]func(w, g, t float64, m, v *float64) float64{
		"{sgd: 0.1}": func(w, g, _ float64, _, _ *float64) float64 { return w - 0.1*g },
		"{sgd: {learning_rate: 0.1, clip_norm: 1.5, weight_decay: 0.2}}": func(w, g, _ float64, _, _ *float64) float64 {
			return w*(1-0.1*0.2) - 0.1*min(g, 1.5)
		},
		"{sgd: {learning_rate: 0.1, momentum: 0.8}}": func(w, g, _ float64, v, _ *float64) float64 {
			*v = 0.8**v - 0.1*g
			return w + *v
		},
		"{sgd: {learning_rate: 0.1, momentum: 0.8, nesterov: true}}": func(w, g, _ float64, v, _ *float64) float64 {
			*v = 0.8**v - 0.1*g
			return w + 0.8**v - 0.1*g
		},
		"{rmsprop: 0.1}": func(w, g, _ float64, v, _ *float64) float64 {
			*v = 0.9**v + 0.1*g*g
			return w - 0.1*g/math.Sqrt(*v+1e-7)
		},
		"{adam: 0.1}":  adam(0),
		"{adamw: 0.1}": adam(0.004),
	} {
		w, m, v := 1.0, 0.0, 0.0
		for t := 1.0; t <= 4; t++ {
			w = step(w, 2*w, t, &m, &v)
		}
		if got := p.Run("optimizer=" + optimizer).Weights()["w"]; !pipetest.Near(got, []float32{float32(w)}, 1e-6) {
			t.Errorf("%s ends at %v, want %v", optimizer, got, w)
		}
	}
}

func TestSchedulesGiveTheRateOfTheNextUpdate(t *testing.T) {
	p := pipetest.New(t, bowl)
	for schedule, want := range map[string][]float64{
		"{exponential_decay: {initial: 0.1, decay_steps: 2, decay_rate: 0.25}}":                  {0.1, 0.05, 0.025, 0.0125, 0.00625},
		"{exponential_decay: {initial: 0.1, decay_steps: 2, decay_rate: 0.25, staircase: true}}": {0.1, 0.1, 0.025, 0.025, 0.00625},
		"{cosine_decay: {initial: 0.1, warmup_steps: 2}}":                                        {0, 0.05, 0.1, 0.05, 0},
		"{cosine_decay: {initial: 0.1, decay_steps: 2, alpha: 0.2}}":                             {0.1, 0.06, 0.02, 0.02, 0.02},
		"{piecewise: {boundaries: [1, 2], values: [0.3, 0.2, 0.1]}}":                             {0.3, 0.3, 0.2, 0.1, 0.1},
	} {
		r, w := p.Run("optimizer.sgd.learning_rate="+schedule), 1.0
		for _, rate := range want[:4] {
			w -= rate * 2 * w
		}
		if got := r.Column("learning_rate"); !pipetest.Near(got, want[1:], 1e-7) || !pipetest.Near(r.Weights()["w"], []float32{float32(w)}, 1e-6) {
			t.Errorf("%s reports %v and ends at %v; want %v and %v", schedule, got, r.Weights()["w"], want[1:], w)
		}
	}
}

func TestADecayLastsAsLongAsTheRunThatBeganIt(t *testing.T) {
	p := pipetest.New(t, bowl)
	set := []string{
		"optimizer.sgd.learning_rate={cosine_decay: 0.1}", "callbacks=[checkpoint]", "train.epochs=2",
		"data.train={source: {generate: {count: 9, fields: {x: {shape: [], fill: index}}}}, stages: [{filter: x < 3}, {batch: 1}]}",
	}
	o := pipeline.RunOptions{Out: p.Path("run"), Resume: true}
	p.RunWith(o, set...)
	r := p.RunWith(o, append(set, "train.epochs=3")...)
	if !strings.Contains(r.Read("spec.yaml"), "decay_steps: 6") || !pipetest.Near(r.Column("learning_rate"), []float64{0.05, 0, 0}, 1e-7) {
		t.Errorf("the rates are %v, from\n%s", r.Column("learning_rate"), r.Read("spec.yaml"))
	}
}

func TestAnOverflowedStepLeavesWeightsMomentsAndScheduleAlone(t *testing.T) {
	p := pipetest.New(t, bowl)
	set := []string{
		"optimizer={adam: {clip_norm: 1, learning_rate: {exponential_decay: {initial: 0.1, decay_steps: 1, decay_rate: 0.5}}}}",
		"loss={expr: sum(output * output) * 1e15}", // Scaled by 2¹⁵, and by 2¹⁴, its gradient's square overflows.
		"device.check_numerics=true",
	}
	scaled := p.Run(append(set, "device.loss_scale=dynamic", "train.epochs=6")...)
	if scaled.Steps != 6 || scaled.SkippedSteps != 2 {
		t.Fatalf("%d of %d steps were skipped, want 2 of 6", scaled.SkippedSteps, scaled.Steps)
	}
	scaled.WantWeightsNear(p.Run(set...), 1e-6)
}

func TestALossThatIsNotFiniteBlocksTheStepsQueuedAfterIt(t *testing.T) {
	p := pipetest.New(t, bowl)
	set := []string{
		"data.train={source: {generate: {count: 8, fields: {x: {shape: [], fill: index}}}}, stages: [{batch: 1}, prefetch]}",
		"loss={expr: sum(w / (x - 2))}", "train.steps_per_execution=8", "callbacks=[{checkpoint: {every_steps: 4}}]",
	}
	summary, err := p.Compile(set...).Run(t.Context(), pipeline.RunOptions{Out: p.Path("run")})
	pipetest.WantError(t, err, "step 3: the loss is NaN or infinite")
	if _, err := os.Stat(p.Path("run", "checkpoints")); summary.Status != pipeline.Failed || err == nil {
		t.Errorf("the run is %s, and looking for checkpoints gives %v", summary.Status, err)
	}
}
