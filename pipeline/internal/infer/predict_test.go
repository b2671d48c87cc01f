package infer_test

import (
	"bytes"
	"image"
	"image/png"
	"os"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const doubler = `
data:
  predict:
    source: {arrays: {x: x.npy}}
    stages: [{batch: 2}]
model: {layers: [{expr: 2 * x}]}
predict: {save: out.npy}
`

func TestPredictionsKeepTheirOrderInEachFormat(t *testing.T) {
	p := pipetest.New(t, doubler)
	p.Array("x", tensor.Of([]uint8{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, 5, 1, 2))
	for _, mesh := range []string{"device.mesh.replicas=1", "device.mesh.replicas=3"} {
		got := p.Run(mesh).LoadArray("out.npy")
		if !got.Shape.Equal(tensor.Shape{5, 1, 2}) || !pipetest.Near(got.Float32s(), []float32{2, 4, 6, 8, 10, 12, 14, 16, 18, 20}, 0) {
			t.Errorf("with %s the array is %v %v", mesh, got.Shape, got.Float32s())
		}
	}
	if got := p.Run("predict={save: out.csv, ops: [{rescale: 0.25}]}").Read("out.csv"); !strings.HasPrefix(got, "sample,output_0,output_1\n0,0.5,1\n1,1.5,2\n") {
		t.Errorf("the table is\n%s", got)
	}
	picture, err := png.Decode(strings.NewReader(p.Run("predict={save: masks, ops: [{cast: uint8}]}").Read("masks/4.png")))
	p.Check(err)
	if grey, _, _, _ := picture.At(1, 0).RGBA(); grey>>8 != 20 {
		t.Errorf("the last picture ends in %d, not 20", grey>>8)
	}
	_, err = pipeline.Compile(p.Path("spec.yaml"), pipeline.Options{Set: []string{"predict.save=masks"}})
	pipetest.WantError(t, err, "uint8")
}

func TestClassesAreNamedAndNeverBecomeFormulas(t *testing.T) {
	p := pipetest.New(t, `
data:
  predict:
    source: {image_folder: {path: photos, channels: 1}}
    stages: [{batch: 1}]
model: {layers: [flatten, {expr: flatten_0 - 100}]}
predict: {save: out.csv}
`)
	for class, grey := range map[string]uint8{"=cmd()": 90, "dog": 120} {
		var file bytes.Buffer
		p.Check(png.Encode(&file, &image.Gray{Pix: []uint8{grey}, Stride: 1, Rect: image.Rect(0, 0, 1, 1)}))
		p.Check(os.MkdirAll(p.Path("photos", class), 0o777))
		p.Check(os.WriteFile(p.Path("photos", class, "a.png"), file.Bytes(), 0o666))
	}
	if got := p.Run().Read("out.csv"); got != "sample,class,output\n'=cmd()/a.png,'=cmd(),-10\ndog/a.png,dog,20\n" {
		t.Errorf("the table is\n%s", got)
	}
}

func TestTiledPredictionEqualsWholeImagePrediction(t *testing.T) {
	// The net takes 8 pixels off each side. The whole image gets the mirrored border that the tiles make for themselves.
	const height, width, margin = 30, 44, 8
	p := pipetest.New(t, doubler)
	mirror := func(i, n int) int { return max(min(i, 2*n-2-i), -i) }
	picture := func(border int) tensor.Tensor {
		var values []float32
		for y := -border; y < height+border; y++ {
			for x := -border; x < width+border; x++ {
				values = append(values, random.Seed(2).With(mirror(y, height)).Float32(mirror(x, width)))
			}
		}
		return tensor.Of(values, 1, height+2*border, width+2*border, 1)
	}
	model := "model.layers=[{unet: {classes: 2, filters: [4, 8]}}]"
	p.Array("x", picture(margin))
	want := p.Run(model).LoadArray("out.npy")
	p.Array("x", picture(0))
	for _, set := range [][]string{
		{"predict.tile=28"},
		{"predict.tile={size: [32, 24], overlap: 2}", "device.mesh={replicas: 2, stages: 2}"},
		{"predict.tile=64", "data.predict.stages=[]"},
	} {
		if got := p.Run(append(set, model)...).LoadArray("out.npy"); !got.Shape.Equal(want.Shape) || !pipetest.Near(got.Float32s(), want.Float32s(), 2e-5) {
			t.Errorf("with %v the tiles give other values, or %v in place of %v", set, got.Shape, want.Shape)
		}
	}
	_, err := pipeline.Compile(p.Path("spec.yaml"), pipeline.Options{Set: []string{"predict.tile=28", "model.layers=[max_pool2d]"}})
	pipetest.WantError(t, err, "tile needs a model that gives a pixel for each pixel")
}

func TestOnlyAddsToAFinishedRun(t *testing.T) {
	p := pipetest.New(t, pipetest.Overshoot)
	best := "callbacks=[{checkpoint: {monitor: val_miss, mode: min}}]"
	data := "={source: {generate: {count: 1, fields: {x: {shape: [1], fill: ones}}}}, stages: [{batch: 1}]}"
	o := pipeline.RunOptions{Out: p.Path("run")}
	stored := p.RunWith(o, best).Read("spec.yaml")

	o.Only = "predict"
	for weights, want := range map[string]float32{"null": 3, "best": 3, "last": 9} {
		r := p.RunWith(o, best, "data.predict"+data, "predict={save: "+weights+".npy, weights: "+weights+"}")
		if got := r.LoadArray(weights + ".npy").Float32s()[0]; got != want {
			t.Errorf("weights: %s predicts %v, want %v", weights, got, want)
		}
	}
	_, err := p.Compile("data.predict"+data, "predict=last.npy").Run(t.Context(), o)
	pipetest.WantError(t, err, "last.npy exists already")

	o.Only = "test"
	r := p.RunWith(o, "data.test"+data)
	if r.Metric("test_miss") != 0 || r.Metric("val_miss") != 6 || r.Steps != 9 || r.Read("spec.yaml") != stored {
		t.Errorf("the summary is %+v, or the spec changed", r.Summary)
	}
}

func TestABenchmarkNeedsNeitherWeightsNorSave(t *testing.T) {
	p := pipetest.New(t, doubler)
	p.Array("x", tensor.New(tensor.Float32, 4, 3))
	b := p.Run("predict={save: null, benchmark: true}").Benchmark
	if b.Batches < 10 || b.SamplesPerSecond <= 0 || b.MedianMillis > b.P90Millis || b.P90Millis > b.P99Millis {
		t.Errorf("the benchmark gives %+v", b)
	}
}
