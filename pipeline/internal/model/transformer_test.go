package model_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/step/steptest"
)

// outputOf gives a model's output for each element of a batch, as the gradient of a parameter that multiplies it.
func outputOf(t *testing.T, layers string, data steptest.Data, settings step.Settings, shape ...int) []float64 {
	t.Helper()
	spec := fmt.Sprintf("{loss: {expr: -sum(output * p)}, model: {input: x, parameters: {p: {shape: %v}}, layers: [%s]}}", tensor.Shape(shape), layers)
	r := steptest.New(t, spec, data, settings, shape[0])
	r.Step(0, shape[0])
	return r.Get("p")
}

func TestAttentionEqualsItsFormula(t *testing.T) {
	var d optest.Data
	data := steptest.Data{"x": d.Signed(2, 5, 4), "keep": tensor.Of([]float32{1, 0, 1, 1, 0, 1, 1, 1, 1, 1}, 2, 5)}
	const layer = "{attention: {name: a, heads: 2, kv_heads: 1, mask: keep}}"
	head := func(columns string) string {
		scores := "matmul(a.query[..., " + columns + "], transpose(a.key)) / sqrt(2)"
		return "{expr: 'matmul(softmax(where(keep[:, None], " + scores + ", -1e30)), a.value)'}"
	}
	got := outputOf(t, layer+", {expr: a.heads}", data, step.Settings{}, 2, 5, 4)
	want := outputOf(t, layer+", "+head(":2")+", "+head("2:")+", {concat: [expr_0, expr_1]}", data, step.Settings{}, 2, 5, 4)
	if !steptest.Near(got, want, 1e-6) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// With rotary positions a score depends on the distance alone, so padding in front changes nothing.
func TestRotaryPositionsAreRelative(t *testing.T) {
	var d optest.Data
	x := d.Signed(1, 6, 8)
	padded := steptest.Data{"x": x, "keep": tensor.Of([]float32{0, 0, 1, 1, 1, 1}, 1, 6)}
	short := steptest.Data{"x": tensor.Of(x.Float32s()[16:], 1, 4, 8)}
	want := outputOf(t, "{attention: {heads: 2, rope: 10}}", short, step.Settings{}, 1, 4, 8)
	if got := outputOf(t, "{attention: {heads: 2, rope: 10, mask: keep}}", padded, step.Settings{}, 1, 6, 8)[16:]; !steptest.Near(got, want, 1e-5) {
		t.Errorf("got %v, want %v", got, want)
	}
	if steptest.Near(outputOf(t, "{attention: 2}", short, step.Settings{}, 1, 4, 8), want, 1e-3) {
		t.Error("rope changes nothing")
	}
}

func TestAMaskedMeanLeavesOutPadding(t *testing.T) {
	x := tensor.Of([]float32{1, 3, float32(math.NaN()), 4, 5, 6}, 2, 3, 1)
	data := steptest.Data{"x": x, "keep": tensor.Of([]float32{1, 7, 0, 0, 0, 0}, 2, 3)}
	if got := outputOf(t, "{global_avg_pool1d: keep}", data, step.Settings{}, 2, 1); !slices.Equal(got, []float64{2, 0}) {
		t.Errorf("got %v, want 2 and 0", got)
	}
}

func TestDropPathDropsWholeSamples(t *testing.T) {
	data := steptest.Data{"x": tensor.Of(slices.Repeat([]float32{3}, 400), 100, 2, 2)}
	dropped := 0
	for values := range slices.Chunk(outputOf(t, "{drop_path: 0.25}", data, step.Settings{}, 100, 2, 2), 4) {
		if slices.Equal(values, []float64{0, 0, 0, 0}) {
			dropped++
		} else if !steptest.Near(values, []float64{4, 4, 4, 4}, 1e-6) {
			t.Fatalf("a sample is %v", values)
		}
	}
	if dropped < 12 || dropped > 38 {
		t.Errorf("%d samples of 100 were dropped", dropped)
	}
}

func TestSixteenBitsKeepTokensAndLargeSquares(t *testing.T) {
	data := steptest.Data{"x": tensor.Of([]int32{2049, 2051, 2053}, 1, 3)}
	for _, layers := range []string{
		"{expr: '(x - 2)[:, :-1]'}, {embedding: {vocabulary: 4096, size: 4}}",
		"{expr: 'x[:, 1:, None]'}, {dense: {units: 4, init: ones}}, rms_norm",
	} {
		want := outputOf(t, layers, data, step.Settings{}, 1, 2, 4)
		for _, half := range []tensor.DType{tensor.Float16, tensor.BFloat16} {
			if got := outputOf(t, layers, data, step.Settings{Half: half}, 1, 2, 4); !steptest.Near(got, want, 1e-3) {
				t.Errorf("in %v, %s gives %v, want %v", half, layers, got, want)
			}
		}
	}
}

func TestATransformerTrainsAlikeHoweverItIsRun(t *testing.T) {
	const spec = `
loss: cross_entropy
model:
  layers:
    - embedding: {name: in, vocabulary: 4, size: 8}
    - position_embedding
    - transformer: {name: net, depth: 3, heads: 2, kv_heads: 1, causal: true, rope: 100, mask: y, dropout: 0.2, norm: rms}
    - drop_path: 0.1
    - dense: {tie: in}
`
	train := func(settings step.Settings, sizes ...int) []float64 {
		r := steptest.New(t, spec, tokens(), settings, sizes...)
		r.Step(0, sizes...)
		return slices.Concat(r.Get("in.embeddings"), r.Get("net.1.attention.key.kernel"), r.Get("net.2.down.bias"))
	}
	want := train(step.Settings{}, 3)
	for _, c := range []struct {
		settings  step.Settings
		sizes     []int
		tolerance float64
	}{
		{step.Settings{Stages: 4}, []int{3}, 1e-5},
		{step.Settings{Recompute: true}, []int{3}, 1e-5},
		{step.Settings{Accumulate: 2, Stages: 2, Recompute: true}, []int{2, 1}, 1e-5},
		{step.Settings{Half: tensor.Float16}, []int{3}, 5e-3},
	} {
		if got := train(c.settings, c.sizes...); !steptest.Near(got, want, c.tolerance) {
			t.Errorf("with %+v the weights are %v, want %v", c.settings, got, want)
		}
	}
}
