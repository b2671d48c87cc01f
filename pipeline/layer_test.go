package pipeline_test

import (
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/format/safetensors"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

// oneLayer puts a layer after a convolution, whose update then shows the gradient that the layer passes back.
const oneLayer = `
data:
  train:
    source: {generate: {count: 2, fields: {x: {shape: [5, 6, 2], fill: normal}}}}
    stages: [{batch: 2}]
model:
  parameters: {p: {shape: [4], init: normal}}
  blocks:
    residual:
      params: [size]
      layers: [{conv2d: {filters: 4, kernel: $size, padding: same}}, {add: [input, conv2d_0]}]
    sequence:
      params: [layer]
      layers: [{reshape: {shape: [30, 4], name: rows}}, {expr: {name: keep, value: 'rows[..., 0] > -0.5'}}, {expr: rows}, $layer]
  layers:
    - conv2d: {name: stem, filters: 4, kernel: 1}
    - %s
loss: {expr: mean(tanh(output + 0.3) * output)}
optimizer: {sgd: 1}
`

var layers = []struct {
	layer      string
	shape      []int
	parameters int // beyond the 16 of stem and p
}{
	{"dense: {units: 3, activation: gelu}", []int{5, 6, 3}, 15},
	{"conv2d: {filters: 6, stride: 2, padding: same, groups: 2, activation: silu}", []int{3, 3, 6}, 114},
	{"conv2d: {filters: 1, kernel: [2, 3], dilation: 2, padding: 1, bias: false}", []int{5, 4, 1}, 24},
	{"depthwise_conv2d: {multiplier: 2, activation: sigmoid}", []int{3, 4, 8}, 80},
	{"conv2d_transpose: {filters: 2, kernel: 3}", []int{11, 13, 2}, 74},
	{"conv2d_transpose: {filters: 2, kernel: 3, padding: same}", []int{10, 12, 2}, 74},
	{"max_pool2d: {size: 3, stride: 2, padding: same}", []int{3, 3, 4}, 0},
	{"avg_pool2d: {size: 2, padding: same}", []int{3, 3, 4}, 0},
	{"global_avg_pool2d", []int{4}, 0},
	{"flatten", []int{120}, 0},
	{"reshape: [-1, 8]", []int{15, 8}, 0},
	{"upsample2d: [2, 3]", []int{10, 18, 4}, 0},
	{"upsample2d: {method: bilinear}", []int{10, 12, 4}, 0},
	{"center_crop: [2, 3]", []int{2, 3, 4}, 0},
	{"concat: [stem, x]", []int{5, 6, 6}, 0},
	{"concat: {inputs: [stem, stem], axis: 0}", []int{10, 6, 4}, 0},
	{"activation: softmax", []int{5, 6, 4}, 0},
	{"activation: leaky_relu", []int{5, 6, 4}, 0},
	{"activation: relu6", []int{5, 6, 4}, 0},
	{"dropout: 0.5", []int{5, 6, 4}, 0},
	{"batch_norm", []int{5, 6, 4}, 16},
	{"layer_norm", []int{5, 6, 4}, 8},
	{"group_norm: 2", []int{5, 6, 4}, 8},
	{"expr: 'mean(matmul(stem * p, transpose(stem)), 1)'", []int{6, 6}, 0},
	{"expr: 'stem[:, 1:-1, 2] * stem[:, :3, -1, None, 0]'", []int{3, 4}, 0},
	{"multiply: [stem, stem]", []int{5, 6, 4}, 0},
	{"permute: [2, 0, 1]", []int{4, 5, 6}, 0},
	{"activation: gelu_tanh", []int{5, 6, 4}, 0},
	{"drop_path: 0.3", []int{5, 6, 4}, 0},
	{"rms_norm: 0.1", []int{5, 6, 4}, 4},
	{"sequence: {layer: {global_avg_pool1d: keep}}", []int{4}, 0},
	{"sequence: {layer: {position_embedding: 32}}", []int{30, 4}, 128},
	{"sequence: {layer: class_token}", []int{31, 4}, 4},
	{"sequence: {layer: {attention: {heads: 2, kv_heads: 1, rope: 100, mask: keep, dropout: 0.2}}}", []int{30, 4}, 60},
	{"sequence: {layer: {transformer: {depth: 2, heads: 2, mlp: 3, causal: true, norm: rms}}}", []int{30, 4}, 242},
	{"residual: 3", []int{5, 6, 4}, 148},
}

func saveWeights(p pipetest.Project, name string, shapes map[string]tensor.Shape, values map[string][]float32) {
	var named []safetensors.Named
	for name, shape := range shapes {
		named = append(named, safetensors.Named{Name: name, Tensor: tensor.Of(values[name], shape...)})
	}
	file, err := os.Create(p.Path(name))
	p.Check(err)
	p.Check(safetensors.Write(file, named, nil))
	p.Check(file.Close())
}

func shapes(p pipetest.Project, name string) map[string]tensor.Shape {
	file, err := safetensors.Open(p.Path(name))
	p.Check(err)
	defer file.Close()
	shapes := map[string]tensor.Shape{}
	for _, name := range file.Names() {
		t, _ := file.Type(name)
		shapes[name] = t.Shape
	}
	return shapes
}

// With a rate of 1, a step's update is the gradient. Along a random direction it must match the loss's slope.
func TestEachLayersShapeAndGradient(t *testing.T) {
	const h = 1e-3
	for _, c := range layers {
		t.Run(c.layer, func(t *testing.T) {
			p := pipetest.New(t, fmt.Sprintf(oneLayer, c.layer))
			plan, err := p.Compile().Explain(t.Context(), false)
			p.Check(err)
			if !slices.Equal(plan.OutputShape, c.shape) || plan.Parameters != 16+c.parameters {
				t.Errorf("the output is %v, with %d parameters; want %v, with %d", plan.OutputShape, plan.Parameters-16, c.shape, c.parameters)
			}

			initial := p.Run("optimizer.sgd=0")
			start, stepped, slope := initial.Weights(), p.Run().Weights(), 0.0
			lossAt := func(distance float32) float64 {
				moved := maps.Clone(start)
				slope = 0
				for name, values := range start {
					moved[name] = slices.Clone(values)
					for i := range values {
						direction := random.Seed(1).Named(name).Float32(i) - 0.5
						moved[name][i] += distance * direction
						slope += float64(direction * (values[i] - stepped[name][i]))
					}
				}
				saveWeights(p, "moved.safetensors", shapes(initial.Project, "weights.safetensors"), moved)
				return p.Run("model.weights=" + p.Path("moved.safetensors")).Metric("loss")
			}
			if want := (lossAt(h) - lossAt(-h)) / (2 * h); !(math.Abs(slope-want) < 3e-4+0.01*math.Abs(want)) || math.Abs(want) < 1e-3 {
				t.Errorf("the gradient gives a slope of %v, and a finite difference %v", slope, want)
			}
		})
	}
}

func TestTheClassicUNetHasItsPublishedSize(t *testing.T) {
	p := pipetest.New(t, `
data:
  predict:
    source: {generate: {count: 1, fields: {image: {shape: [572, 572, 1], fill: zeros}}}}
    stages: [{batch: 1}]
model: {layers: [{unet: 2}]}
predict: {benchmark: true}
`)
	plan, err := p.Compile().Explain(t.Context(), false)
	p.Check(err)
	if plan.Parameters != 31_030_658 || !slices.Equal(plan.OutputShape, []int{388, 388, 2}) {
		t.Errorf("it has %d parameters and an output of %v", plan.Parameters, plan.OutputShape)
	}
	// The widest moment holds the first two activations, or the last skip beside its concat: nothing for a backward pass.
	if most := 3 * 570 * 570 * 64 * 4; plan.Memory[0].Activations > most {
		t.Errorf("inference plans %d bytes of activations, more than %d", plan.Memory[0].Activations, most)
	}
}

func TestBatchNormsAveragesMoveOnceABatchInOrder(t *testing.T) {
	p := pipetest.New(t, `
data:
  train:
    source: {generate: {count: 6, fields: {x: {shape: [1], fill: index}}}}
    stages: [{batch: 2}]
model: {layers: [{batch_norm: 0.5}]}
loss: {expr: mean(output)}
optimizer: sgd
`)
	for _, set := range []string{"train.accumulate=1", "train.accumulate=4", "device.mesh.replicas=2"} {
		w := p.Run(set).Weights() // The batches' means are 0.5, 2.5 and 4.5, and each variance is 0.25.
		got := []float32{w["batch_norm_0.moving_mean"][0], w["batch_norm_0.moving_variance"][0]}
		if want := []float32{0.5/8 + 2.5/4 + 4.5/2, 1.0/8 + 0.25*7/8}; !pipetest.Near(got, want, 1e-6) {
			t.Errorf("with %s the averages are %v, want %v", set, got, want)
		}
	}
}

func TestFineTuningKeepsFrozenLayersAndStartsSkippedOnesAfresh(t *testing.T) {
	p := pipetest.New(t, pipetest.Segmenter)
	first := p.Run()
	set := []string{
		"model.weights.path=" + first.Path("weights.safetensors"), "metrics=null", "loss=cross_entropy",
		"model.layers=[{unet: {name: net, classes: 12, filters: [4, 8], padding: same, norm: batch, trainable: false}}, {conv2d: {filters: 10, kernel: 1}}]",
	}
	_, err := pipeline.Compile(p.Path("spec.yaml"), pipeline.Options{Set: set})
	pipetest.WantError(t, err, "net.head.kernel has shape [1, 1, 4, 10], but the model's has [1, 1, 4, 12]; to start that layer afresh, add skip: [net.head]")
	pipetest.WantError(t, err, `has no ["conv2d_0.kernel" "conv2d_0.bias"]`)

	tuned := p.Run(append(set, "model.weights.skip=[net.head, conv2d_0]")...).Weights()
	for name, before := range first.Weights() {
		if frozen := name != "net.head.kernel" && name != "net.head.bias"; frozen != slices.Equal(before, tuned[name]) {
			t.Errorf("%s: kept is %v", name, !frozen)
		}
	}
	if !slices.ContainsFunc(tuned["conv2d_0.bias"], func(v float32) bool { return v != 0 }) {
		t.Error("the new layer did not train")
	}
}

func TestEmbeddingTrainsOnlyTheRowsThatOccur(t *testing.T) {
	p := pipetest.New(t, `
data:
  train:
    source: {arrays: {x: x.npy}}
    stages: [{batch: 2}]
model: {layers: [{embedding: {vocabulary: 4, size: 1}}]}
loss: {expr: sum(output)}
optimizer: {sgd: 1}
`)
	p.Array("x", tensor.Of([]int64{3, 0, 3, 3}, 2, 2))
	before, after := p.Run("optimizer.sgd=0").Weights()["embedding_0.embeddings"], p.Run().Weights()["embedding_0.embeddings"]
	if want := []float32{before[0] - 1, before[1], before[2], before[3] - 3}; !pipetest.Near(after, want, 1e-6) {
		t.Errorf("the table is %v, want %v", after, want)
	}
	_, err := p.Compile("model.layers.0.embedding.vocabulary=3").Run(t.Context(), pipeline.RunOptions{Out: p.Path("short")})
	pipetest.WantError(t, err, "the x of sample 0 holds 3, but embedding_0 takes whole numbers from 0 to 2")
}
