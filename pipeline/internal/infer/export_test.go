package infer_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
	"github.com/pipe/pipe/pipeline/internal/tooltest"
)

// exportable trains for a few steps, so that no bias or statistic is as it started, and predicts batches of 5 and 1.
const exportable = `
vars: {shape: [12, 11, 4]}
data:
  train: &data
    source:
      generate:
        count: 6
        fields:
          x: {shape: $shape, fill: normal}
          word: {shape: [5], dtype: int64, fill: {integers: 7}}
          level: {dtype: uint8, fill: {integers: 4}}
    stages: [{batch: 5}]
  predict: *data
loss: {expr: "mean(pow(output - 1, 2))"}
optimizer: {adam: 0.02}
train: {epochs: 2}
predict: {save: output.npy}
`

var exportedModels = []struct{ name, shape, model string }{
	{"CNN", "[28, 28, 1]", `
  layers: [{conv2d: {filters: 8, activation: relu}}, max_pool2d, {conv2d: {filters: 8, activation: relu}}, max_pool2d,
    flatten, {dropout: 0.3}, {dense: {units: 16, activation: relu}}, {dense: 10}]`},
	{"ResNet", "[16, 16, 3]", `
  blocks:
    residual:
      params: [filters, stride]
      layers:
        - conv2d: {filters: $filters, stride: $stride, padding: same, bias: false}
        - batch_norm: {momentum: 0.5}
        - activation: relu
        - conv2d: {filters: $filters, padding: 1, bias: false}
        - batch_norm: {name: main, momentum: 0.5}
        - conv2d: {name: shortcut, input: input, filters: $filters, kernel: 1, stride: $stride}
        - add: [main, shortcut]
        - activation: relu
  layers: [{conv2d: {filters: 8, kernel: 7, stride: 2, padding: 3}}, {max_pool2d: {size: 3, stride: 2, padding: same}},
    {residual: {filters: 8, stride: 1}}, {residual: {filters: 16, stride: 2}}, global_avg_pool2d, {dense: 10}]`},
	{"U-Net", "[44, 44, 1]", `
  layers: [{unet: {classes: 2, filters: [4, 8, 16], dropout: 0.5}}]`},
	{"padded U-Net", "[16, 24, 3]", `
  layers: [{unet: {classes: 3, filters: [32, 32], padding: same, norm: group}}]`},
	{"windows", "[13, 12, 4]", `
  layers:
    - conv2d: {filters: 6, kernel: [2, 3], dilation: [2, 1], groups: 2, padding: same}
    - depthwise_conv2d: {kernel: 4, stride: [1, 2], multiplier: 2, padding: same}
    - avg_pool2d: {size: 3, stride: 2, padding: same}
    - conv2d_transpose: {filters: 3, kernel: 3, padding: same}
    - conv2d_transpose: {filters: 3, kernel: [1, 5], stride: [3, 2]}
    - conv2d_transpose: {filters: 2, kernel: [4, 2], stride: [1, 4], padding: 1}
    - avg_pool2d: {size: 3, padding: 1}
    - upsample2d: {size: [2, 3], method: bilinear}
    - max_pool2d: {size: [3, 4], padding: [2, 1]}
    - upsample2d: [3, 2]
    - center_crop: [7, 10]`},
	{"sequence", "[20, 3]", `
  layers: [{conv1d: {filters: 4, padding: causal, dilation: 2}}, instance_norm, {max_pool1d: 2}, {conv1d_transpose: {filters: 3, kernel: 3}},
    {avg_pool1d: 3}, {upsample1d: 2}, {unet: {classes: 2, filters: [2, 4], padding: same}}]`},
	{"volume", "[4, 8, 6, 2]", `
  layers: [{unet: {classes: 3, filters: [4, 8], padding: same, norm: instance}}, {conv3d: {filters: 2, kernel: [1, 3, 2], stride: [1, 2, 1]}},
    {upsample3d: 2}, {avg_pool3d: 2}, {conv3d_transpose: 2}, global_avg_pool3d]`},
	{"activations and norms", "[6, 4]", `
  layers: [{dense: {units: 8, activation: gelu}}, layer_norm, {activation: leaky_relu}, {group_norm: 2}, {activation: silu},
    {reshape: [-1, 3]}, {dense: {units: 4, activation: relu6}}, {activation: tanh}, {activation: sigmoid}, {activation: softmax}]`},
	{"several inputs", "[3]", `
  layers: [{embedding: {input: word, vocabulary: 7, size: 2}}, {flatten: {name: words}}, {concat: [words, x, level]}, {dense: 2}]`},
	{"expressions", "[4, 3]", `
  parameters: {p: {shape: [2, 4], init: normal}}
  layers:
    - expr: {name: unused, value: lgamma(x)}
    - expr: {name: a, value: "matmul(p, matmul(x, transpose(x))) - mean(p, 0)"}
    - expr: {name: b, value: "where(a > 0 && a != 1 || !(a <= -1), sqrt(abs(a) + 1), -exp(minimum(a, 1))) / 3 + log_softmax(a)"}
    - expr: "maximum(max(b, 1), min(b, 1) + 1) + log(pow(mean(x * x), 1.5)) + sum(b, 0, 1) / 10"`},
}

// export trains and exports a model, and leaves the batches that it predicted in the run's folder.
func export(t *testing.T, shape, model string) string {
	t.Helper()
	p := pipetest.New(t, exportable+"model:"+model)
	set := []string{"vars.shape=" + shape}
	r := p.Run(set...)
	_, err := pipeline.Export(r.Dir, r.Path("model.onnx"), pipeline.Options{})
	p.Check(err)
	batches, err := pipeline.Peek(t.Context(), p.Path("spec.yaml"), pipeline.Options{Set: set}, "predict", 2)
	p.Check(err)
	p.Check(pipeline.SaveElements(r.Path("inputs.npz"), batches))
	return r.Dir
}

func TestONNXRuntimeGivesTheSameOutputs(t *testing.T) {
	args := []string{filepath.FromSlash("../onnx/testdata/compare.py")}
	for _, m := range exportedModels {
		args = append(args, export(t, m.shape, m.model)) // Even with no runtime, every layer must be exported.
	}
	var distances []float64
	tooltest.Python(t, "onnx, onnxruntime")(&distances, args...)
	for i, m := range exportedModels {
		if t.Logf("%s: %.2g", m.name, distances[i]); distances[i] > 1e-4 {
			t.Errorf("the outputs of %s differ by %g", m.name, distances[i])
		}
	}
}

func TestTensorBoardReadsAResumedRun(t *testing.T) {
	read, p := tooltest.Python(t, "tensorboard"), pipetest.New(t, pipetest.Classifier+"callbacks: [tensorboard, checkpoint]")
	r := p.RunWith(pipeline.RunOptions{Out: p.Run().Dir, Resume: true}, "train.epochs=3")
	var curves map[string]struct{ Steps, Values []float64 }
	read(&curves, filepath.FromSlash("../tfevents/testdata/read.py"), r.Path("tensorboard"))
	for _, name := range []string{"learning_rate", "loss", "accuracy", "val_loss", "val_accuracy"} {
		if got := curves[name]; !slices.Equal(got.Steps, []float64{1, 2, 3}) || !pipetest.Near(got.Values, r.Column(name), 1e-6) {
			t.Errorf("%s is %v, want %v", name, got, r.Column(name))
		}
	}
}

func TestExportReadsNoData(t *testing.T) {
	p := pipetest.New(t, "data: {train: {source: {arrays: {x: x.npy, y: x.npy}}, stages: [{batch: 2}]}}\n"+
		"model: {layers: [{dense: 3}]}\nloss: mse\noptimizer: sgd")
	p.Array("x", tensor.New(tensor.Uint8, 4, 3))
	r := p.Run()
	p.Check(os.Remove(p.Path("x.npy")))
	e, err := pipeline.Export(r.Dir, p.Path("model.onnx"), pipeline.Options{})
	p.Check(err)
	if len(e.Inputs) != 1 || e.Inputs[0].Name != "x" || e.Inputs[0].DType != tensor.Uint8 || !slices.Equal(e.OutputShape, []int{3}) {
		t.Errorf("exported %+v", e)
	}
}
