package model_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/step/steptest"
)

func tokens() steptest.Data {
	return steptest.Data{"x": tensor.Of([]int32{0, 2, 1, 1, 3, 0}, 3, 2), "y": tensor.Of([]int32{2, 1, 1, 3, 0, 0}, 3, 2)}
}

func TestATiedTableGetsTheGradientsOfBothLayers(t *testing.T) {
	const layers = "{loss: cross_entropy, model: {layers: [{embedding: {name: in, vocabulary: 4, size: 3}}, {dense: 3}, {dense: {name: out, %s}}]}}"
	transposed := func(table []float64) (kernel []float64) {
		for i := range table {
			kernel = append(kernel, table[i%4*3+i/4])
		}
		return kernel
	}
	apart := steptest.New(t, fmt.Sprintf(layers, "units: 4"), tokens(), step.Settings{}, 3)
	start := transposed(apart.Get("in.embeddings"))
	apart.Set("out.kernel", tensor.Of(start, 12).As(tensor.Float32).Data)
	apart.Step(0, 3)
	want := transposed(apart.Get("in.embeddings"))
	for i, moved := range apart.Get("out.kernel") {
		want[i] += moved - start[i]
	}

	for _, settings := range []step.Settings{{}, {Stages: 3}, {Recompute: true}} {
		tied := steptest.New(t, fmt.Sprintf(layers, "tie: in"), tokens(), settings, 3)
		tied.Step(0, 3)
		if got := transposed(tied.Get("in.embeddings")); !steptest.Near(got, want, 1e-6) || tied.Compiled.State.Find("out.kernel") != nil {
			t.Errorf("with %+v the table is %v, want %v and no kernel", settings, got, want)
		}
	}
}

func TestConcatJoinsAlongAnAxisOfTheSample(t *testing.T) {
	var d optest.Data
	for axis, want := range map[int]tensor.Shape{0: {4, 3, 5}, 1: {2, 6, 5}, -1: {2, 3, 10}, -3: {4, 3, 5}} {
		spec := fmt.Sprintf("{loss: {expr: mean(output)}, model: {layers: [{dense: 5}, {concat: {inputs: [x, dense_0], axis: %d}}]}}", axis)
		r := steptest.New(t, spec, steptest.Data{"x": d.Signed(7, 2, 3, 5)}, step.Settings{}, 7)
		if got := r.Compiled.Layers[1].Shape; !got.Equal(want) {
			t.Errorf("axis %d gives %v, want %v", axis, got, want)
		}
	}
}

func TestNormalisationsStandardizeTheirGroups(t *testing.T) {
	// Far from 0, so that a careless variance would show. The samples are [2, 4], and the loss reads one element.
	x := []float32{1, 2, 3, 4, 5, 6, 7, 8, 11, 12, 13, 14, 15, 16, 17, 18}
	for i := range x {
		x[i] += 4096
	}
	pick := make([]float32, len(x))
	pick[0] = 1
	data := steptest.Data{"x": tensor.Of(x, 2, 2, 4), "pick": tensor.Of(pick, 2, 2, 4)}
	for layer, want := range map[string]float64{
		"batch_norm: {epsilon: 1e-9}":            -7 / math.Sqrt(29),     // of 1, 5, 11 and 15
		"layer_norm: {epsilon: 1e-9}":            -1.5 / math.Sqrt(1.25), // of 1, 2, 3 and 4
		"group_norm: {epsilon: 1e-9, groups: 2}": -2.5 / math.Sqrt(4.25), // of 1, 2, 5 and 6
	} {
		r := steptest.New(t, "{loss: {expr: sum(output * pick)}, model: {layers: [{"+layer+"}]}}", data, step.Settings{}, 2)
		if r.Step(0, 2); math.Abs(r.Measure(0)-want) > 1e-6 {
			t.Errorf("%s gives %v, want %v", layer, r.Measure(0), want)
		}
	}
}

func TestABlockHidesABuiltInLayer(t *testing.T) {
	const spec = "{loss: {expr: mean(output)}, model: {blocks: {attention: {layers: [{dense: 7}]}}, " +
		"layers: [attention, {reshape: [7, 1]}, {dense: 2}, {transformer: {depth: 1, heads: 1}}]}}"
	r := steptest.New(t, spec, tokens(), step.Settings{}, 3)
	if layer := r.Compiled.Layers[0]; layer.Name != "attention_0.dense_0" || r.Compiled.State.Find("transformer_0.0.attention.key.bias") == nil || len(r.Warnings) > 0 {
		t.Errorf("the layer is %s, with the warnings %v", layer.Name, r.Warnings)
	}
}

func TestLayersThatCannotLearnAreWarnedOf(t *testing.T) {
	var d optest.Data
	data := steptest.Data{"x": d.Signed(4, 4), "y": d.Signed(4), "image": d.Signed(4, 2, 2, 4)}
	for _, c := range []struct {
		layers string
		sizes  []int
		want   string
	}{
		{"batch_norm", []int{4}, ""},
		{"batch_norm", []int{1}, warning.NormOfOneValue},
		{"batch_norm", []int{3, 1}, warning.NormOfOneValue},
		{"{batch_norm: {input: image}}", []int{1}, ""},
		{"{dense: 1}, layer_norm", []int{4}, warning.NormOfOneValue},
		{"{group_norm: 4}", []int{4}, warning.NormOfOneValue},
		{"{dense: {units: 1, activation: softmax}}", []int{4}, warning.SoftmaxOfOne},
		{"{dense: {name: z, units: 1}}, {expr: z - y}", []int{4}, warning.BatchBroadcast},
		{"{dense: {name: z, units: 4}}, {expr: 'z / sum(z, 1)'}", []int{4}, warning.BatchBroadcast},
		{"{dense: {name: z, units: 4}}, {expr: 'z - mean(z, 0)'}", []int{4}, ""},
		{"{dense: {name: z, units: 1}}, {expr: 'z - transpose(z)'}", []int{4}, ""},
		{"{dense: {name: z, units: 1}}, {expr: 'sum(z, 1) - y'}", []int{4}, ""},
	} {
		r := steptest.New(t, "{loss: {expr: mean(output)}, model: {input: x, layers: ["+c.layers+"]}}", data, step.Settings{}, c.sizes...)
		var got []string
		for _, fault := range r.Warnings {
			got = append(got, fault.Name)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s at batches of %v gives %v, want %q", c.layers, c.sizes, r.Warnings, c.want)
		}
	}
}

func TestMistakesInLayersAreReportedOnce(t *testing.T) {
	const embedding = "{embedding: {name: in, vocabulary: 4, size: 3}}, "
	for layers, want := range map[string]string{
		"{dense: {bias: false}}":                               "dense needs units",
		embedding + "{dense: {tie: inn}}":                      `"inn" is not an embedding layer that comes before this one`,
		"{dense: {name: a, units: 3}}, {dense: {tie: a}}":      `"a" is not an embedding layer`,
		embedding + "{dense: 5}, {dense: {tie: in}}":           "its input has 5 channels, but the vectors of in have 3",
		embedding + "{dense: {tie: in, units: 5}}":             "units is 5, but the vocabulary of in is 4",
		"{embedding: {name: in, size: 3}}, {dense: {tie: in}}": "vocabulary",
		embedding + "{concat: {inputs: [in, in], axis: 2}}":    "use an axis from -2 to 1",
		embedding + "{concat: {inputs: [in, x], axis: 0}}":     "only axis 0 may differ",
		"{attention: 2}": "needs [length, width], got [2]; add an embedding",
		embedding + "{transformer: {depth: 3, heads: 2}}":           "2 heads cannot share a width of 3",
		embedding + "{attention: {heads: 3, kv_heads: 2}}":          "kv_heads is 2, but must divide the 3 heads",
		embedding + "{attention: {heads: 1, rope: 100}}":            "make the width of a head even",
		embedding + "{attention: {heads: 1, context: y}}":           "context must be [length, width]",
		embedding + "{transformer: {depth: 3, heads: 1, mask: z}}":  `"z" is no layer`,
		embedding + "class_token, {attention: {heads: 1, mask: x}}": "the mask x is [2], but the sequence has 3 positions",
		embedding + "{position_embedding: 1}":                       "the sequence has 2 positions, but the layer has only 1",
		embedding + "{permute: [1, 2]}":                             "list each of its axes once",
		embedding + "{multiply: [in, x]}":                           "their axes must match",
		embedding + "{max_pool2d: 2}, {dense: 3}, {flatten: {}}":    "needs [height, width, channels]",
	} {
		_, err := steptest.Compile(t, "{loss: {expr: mean(output)}, model: {layers: ["+layers+"]}}", tokens(), step.Settings{}, 3)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v, want only %q", layers, err, want)
		}
	}
}
