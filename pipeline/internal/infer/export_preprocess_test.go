package infer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
	"github.com/pipe/pipe/pipeline/internal/tooltest"
)

// The model gives its input back, so that the outputs show what the ops did.
const pictureOps = `
data:
  train:
    source: {shapes: {count: 2, size: 14}}
    stages: [{map: $ops}, {batch: 2}]
model: {parameters: {w: {shape: [], init: ones}}, layers: [{expr: image * w}]}
loss: {expr: mean(output)}
optimizer: {sgd: 0}
`

// speckles is a picture whose neighbouring pixels differ widely.
func speckles(height, width int) tensor.Tensor {
	t := tensor.New(tensor.Uint8, height, width, 3)
	for i := range t.Data {
		t.Data[i] = uint8(i * i * 37 >> 2)
	}
	return t
}

// predictAndExport leaves pipe predict's output.npy and a model.onnx in a run's folder.
func predictAndExport(r pipetest.Result, inputs ...string) *pipeline.Exported {
	r.T.Helper()
	_, err := load(r.Project).Predict(r.T.Context(), pipeline.Inputs{Paths: inputs, Save: r.Path("output.npy")})
	r.Check(err)
	exported, err := pipeline.ExportWithPreprocessing(r.Dir, r.Path("model.onnx"), pipeline.Options{})
	r.Check(err)
	return exported
}

func TestONNXRuntimePreparesPicturesAsPredictDoes(t *testing.T) {
	models, _ := filepath.Abs(filepath.FromSlash("../../../stages/internal/op/testdata/models"))
	const oneGrey = 0.018 // after ImageNet's normalization: Pillow's weights are rounded, so a pixel may round the other way
	cases := []struct {
		ops       string
		anySize   bool
		tolerance float64
	}{
		{"{rescale: 1/255}, normalize, random_flip, {random_brightness: 0.2}, {clip: {min: -1}}", false, 1e-5},
		{"standardize, {transpose: [2, 0, 1]}, {slice: {axis: 1, start: -5}}, {reshape: [-1]}", false, 1e-5},
		{"{rescale: {scale: 3, offset: -200}}, {cast: uint8}", false, 0},
		{`{expr: {field: image, value: "image / max(image) - mean(image, 0)"}}`, false, 1e-5},
		{"{threshold: 100}, {remap: {values: {0: 2, 1: 0}}}, {one_hot: 3}, argmax", false, 0},
		{"{resize: [9, 20]}", true, 1e-3},
		{"{resize: {size: [6, 33], method: nearest}}", true, 0},
		{"{resize: {size: 6, antialias: true}}", true, 1e-3},
		{"{resize: {size: [6, 40], method: bicubic, antialias: true}}", true, 2e-3},
		{"{resize: {size: [9, 20], method: bicubic}}", true, 0.5}, // of 255: TensorFlow's weights come from a table
		{"{crop_or_pad: {size: [16, 18], fill: 7}}", true, 0},
		{"{random_resized_crop: 8}", true, 1e-3},
		{"{preprocess: " + models + "/timm}", true, oneGrey},
		{"{preprocess: " + models + "/resnet}", true, oneGrey},
		{"{preprocess: " + models + "/vit}", true, oneGrey},
	}
	args := []string{filepath.FromSlash("../onnx/testdata/compare.py")}
	for _, c := range cases {
		r := pipetest.New(t, pictureOps+"vars: {ops: ["+c.ops+"]}").Run()
		var batches []pipeline.Element
		var files []string
		for i, size := range [][2]int{{14, 14}, {23, 15}, {13, 31}} {
			if !c.anySize && i > 0 {
				break
			}
			picture, name := speckles(size[0], size[1]), fmt.Sprint(i, ".png")
			r.Picture(name, picture)
			picture.Shape = append(tensor.Shape{1}, picture.Shape...)
			files, batches = append(files, r.Path(name)), append(batches, pipeline.Element{Fields: []pipeline.Field{{Name: "image", Tensor: picture}}})
		}
		r.Check(pipeline.SaveElements(r.Path("inputs.npz"), batches))
		if e := predictAndExport(r, files...); e.Inputs[0].DType != tensor.Uint8 || (e.Inputs[0].Shape[0] < 0) != c.anySize || e.LeftOut != nil {
			t.Errorf("%s: exported %+v", c.ops, e)
		}
		args = append(args, r.Dir)
	}
	var distances []float64
	tooltest.Python(t, "onnx, onnxruntime")(&distances, args...)
	for i, c := range cases {
		if t.Logf("%s: %.2g", c.ops, distances[i]); distances[i] > c.tolerance {
			t.Errorf("after %s the outputs differ by %g", c.ops, distances[i])
		}
	}
}

const houses = `
x-fields: &fields
  x: {columns: "size*", missing: median}
  kind: {columns: kind, dtype: int32, classes: auto, missing: 3}
  place: {columns: [street, town], one_hot: true, missing: -1}
x-scale: &scale {map: [{normalize: {field: x}}, {normalize: {field: y}}]}
data:
  train:
    source: {csv: {path: train.csv, id: name, fields: {<<: *fields, y: [price]}}}
    stages: [*scale, {batch: 2}]
model: [{embedding: {name: kinds, input: kind, vocabulary: 4, size: 2}}, {concat: [x, kinds, place]}, {dense: 1}]
loss: mse
optimizer: adam
`

const (
	soldHouses = "name,size1,size2,kind,street,town,price\na,1,10,flat,x,p,100\nb,2,,barn,y,q,300\nc,9,30,flat,x,q,200\n"
	newHouses  = "town,street,kind,size2,size1,name\np,y,barn,,5,d\nnowhere,,castle,7,,=e\n"
)

func trainHouses(t *testing.T, set ...string) pipetest.Result {
	p := pipetest.New(t, houses)
	p.Check(os.WriteFile(p.Path("train.csv"), []byte(soldHouses), 0o666))
	r := p.Run(set...)
	p.Check(os.Remove(p.Path("train.csv")))
	r.Check(os.WriteFile(r.Path("table.csv"), []byte(newHouses), 0o666))
	return r
}

func TestONNXRuntimeEncodesATableAsPredictDoes(t *testing.T) {
	r := trainHouses(t)
	var inputs []string
	for _, input := range predictAndExport(r, r.Path("table.csv")).Inputs {
		inputs = append(inputs, input.Name+" "+input.TypeName())
	}
	if want := "kind string, street string, town string, size1 float32, size2 float32"; strings.Join(inputs, ", ") != want {
		t.Errorf("the inputs are %q", inputs)
	}
	windows := pipetest.New(t, `
data:
  train:
    source: {csv: {path: rows.csv, fields: {x: [a, b]}}}
    stages: [{map: [normalize]}, {window: 3}, {map: [{slice: {field: x, start: 2, into: y}}, {slice: {field: x, stop: 2}}]}, {batch: 2}]
model: [flatten, {dense: 2}, {reshape: [1, 2]}]
loss: mse
optimizer: adam`)
	const rows = "a,b\n1,50\n2,70\n4,20\n"
	windows.Check(os.WriteFile(windows.Path("rows.csv"), []byte(rows+"9,0\n"), 0o666))
	forecast := windows.Run()
	forecast.Check(os.WriteFile(forecast.Path("table.csv"), []byte(rows), 0o666))
	predictAndExport(forecast, forecast.Path("table.csv"))

	var distances []float64
	tooltest.Python(t, "onnx, onnxruntime")(&distances, filepath.FromSlash("../onnx/testdata/compare.py"), r.Dir, forecast.Dir)
	if max(distances[0], distances[1]) > 1e-4 {
		t.Errorf("the outputs, which are near 100, differ by %v", distances)
	}
}

func TestAnExportSaysWhatItLeavesOut(t *testing.T) {
	r := pipetest.New(t, pipetest.Segmenter).Run("train.epochs=1", "data.predict={source: {shapes: {count: 1, size: 16}}, stages: [{batch: 1}]}",
		"predict={flips: [0], ops: [argmax, largest_component], save: masks.npy}")
	e, err := pipeline.ExportWithPreprocessing(r.Dir, r.Path("model.onnx"), pipeline.Options{})
	if r.Check(err); len(e.LeftOut) != 2 || !strings.Contains(e.LeftOut[1], "largest_component") || e.OutputDType != tensor.Int32 {
		t.Errorf("exported %+v", e)
	}
}
