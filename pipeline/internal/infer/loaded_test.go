package infer_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

func load(run pipetest.Project) *pipeline.Model {
	run.T.Helper()
	m, err := pipeline.Load(run.T.Context(), run.Path(), pipeline.Options{Device: "cpu"})
	run.Check(err)
	run.T.Cleanup(func() { run.Check(m.Close()) })
	return m
}

func answers(run pipetest.Project, in pipeline.Inputs) []pipeline.Prediction {
	run.T.Helper()
	all, err := load(run).Predict(run.T.Context(), in)
	run.Check(err)
	return all.Predictions
}

func outputs(predictions []pipeline.Prediction) (values []float32) {
	for _, p := range predictions {
		values = append(values, p.Output.As(tensor.Float32).Float32s()...)
	}
	return values
}

// photos trains on pictures of two classes, with augmentation, and predicts two new ones. It then loses its training data.
func photos(t *testing.T, set ...string) (pipetest.Project, pipetest.Result) {
	p := pipetest.New(t, `
x-plain: &plain [{map: [{resize: 6}, normalize]}, {batch: 2}]
data:
  train:
    source: {image_folder: train}
    stages: [{map: [{random_resized_crop: 6}, random_flip, normalize]}, {batch: 4}]
  validation: {stages: *plain}
  predict: {source: {images: {image: new}}, stages: *plain}
model: [{conv2d: 2}, batch_norm, flatten, {dense: 2}]
loss: cross_entropy
optimizer: adam
train: {validation_split: 0.25}
predict: {save: own.npy}`)
	for i := range 8 {
		p.Picture(fmt.Sprintf("train/%s/%d.png", []string{"cat", "dog"}[i%2], i), speckles(8+i, 9))
	}
	p.Picture("new/a.png", speckles(20, 11))
	p.Picture("new/b.png", speckles(7, 7))
	r := p.Run(set...)
	p.Check(os.RemoveAll(p.Path("train")))
	moved := filepath.Join(t.TempDir(), "moved")
	p.Check(os.Rename(r.Dir, moved))
	return p, pipetest.Result{Project: pipetest.At(t, moved), Summary: r.Summary}
}

func TestAMovedRunPredictsAsItDidAndIsLeftAlone(t *testing.T) {
	p, r := photos(t)
	before, _ := os.ReadDir(r.Path())
	got, want := answers(r.Project, pipeline.Inputs{Paths: []string{p.Path("new")}, Top: 2}), r.LoadArray("own.npy").Float32s()
	if after, _ := os.ReadDir(r.Path()); !pipetest.Near(outputs(got), want, 1e-5) || len(after) != len(before) {
		t.Fatalf("got %v, want %v, and no new file", outputs(got), want)
	}
	dog := 1 / (1 + math.Exp(float64(want[0]-want[1])))
	if first := got[0]; first.Sample != "a.png" || (*first.Class == "dog") != (dog > 0.5) || math.Abs(*first.Probability-max(dog, 1-dog)) > 1e-5 || len(first.Top) != 2 {
		t.Errorf("got %s as %s with %v, where a dog has %v", first.Sample, *first.Class, *first.Probability, dog)
	}
}

func TestFoldsPredictTheMeanOfTheirProbabilities(t *testing.T) {
	p, r := photos(t, "train={validation_split: null, folds: 2}", "predict.ensemble=true")
	var want [4]float32
	for fold := range 2 {
		logits := r.LoadArray(fmt.Sprintf("fold-%d/own.npy", fold)).Float32s()
		for i := range want {
			want[i] += float32(0.5 / (1 + math.Exp(float64(logits[i^1]-logits[i]))))
		}
	}
	for i := range want {
		want[i] = float32(math.Log(float64(want[i])))
	}
	got := outputs(answers(r.Project, pipeline.Inputs{Paths: []string{p.Path("new")}}))
	if saved := r.LoadArray("own.npy").Float32s(); !pipetest.Near(got, want[:], 1e-5) || !pipetest.Near(saved, want[:], 1e-5) {
		t.Errorf("got %v, and the run saved %v; want %v", got, saved, want)
	}
}

func TestManyGoroutinesGetTheirOwnAnswers(t *testing.T) {
	p, r := photos(t)
	m, want := load(r.Project), r.LoadArray("own.npy").Float32s()
	files := []string{p.Read("new/a.png"), p.Read("new/b.png"), p.Read("new/a.png")[:60]}
	var all sync.WaitGroup
	for i := range 60 {
		all.Go(func() {
			got, err := m.Predict(t.Context(), pipeline.Inputs{Data: []byte(files[i%3])})
			if i%3 == 2 && !errors.Is(err, pipeline.ErrUsage) || i%3 < 2 && (err != nil || !pipetest.Near(outputs(got.Predictions), want[i%3*2:][:2], 1e-5)) {
				t.Errorf("call %d gave %v, %v", i, got, err)
			}
		})
	}
	all.Wait()
}

func TestATableGivesItsIDsAndItsTargetsUnits(t *testing.T) {
	r := trainHouses(t, "optimizer={sgd: 0}", "model.layers.2.dense.init=zeros")
	const rows = `[{"name": "d", "size1": 5, "size2": null, "kind": "barn", "street": "y", "town": "p"}]`
	for _, in := range []pipeline.Inputs{{Paths: []string{r.Path("table.csv")}}, {Data: []byte(newHouses)}, {Data: []byte(rows)}} {
		if got := answers(r.Project, in); got[0].Sample != "d" || got[0].Class != nil || !pipetest.Near(outputs(got[:1]), []float32{200}, 1e-6) {
			t.Errorf("got %+v, want d at the mean price", got[0])
		}
	}
	for want, in := range map[string]pipeline.Inputs{
		`no column "kind"`: {Data: []byte("size1,size2,street,town\n1,2,x,p\n")},
		"size1":            {Data: []byte(strings.Replace(rows, "5", `"big"`, 1))},
		"not text alone":   {Texts: []string{"a barn"}},
		"could replace":    {Paths: []string{r.Path("table.csv")}, Save: r.Path("table.csv")},
	} {
		_, err := load(r.Project).Predict(t.Context(), in)
		pipetest.WantError(t, err, want)
	}
}

func TestTextIsTokenizedAsInTraining(t *testing.T) {
	p := pipetest.New(t, `
x-text: &text {columns: text, tokenizer: characters}
data:
  train:
    source: {csv: {path: rows.csv, fields: {x: *text, label: {columns: mood, dtype: int64, classes: auto}}}}
    stages: [{batch: {size: 2, pad: {x: 0}, lengths: [4, 8]}}]
  predict:
    source: {csv: {path: rows.csv, fields: {x: *text}}}
    stages: [{batch: {size: 1, pad: {x: 0}, lengths: [4, 8]}}]
model: [{embedding: {input: x, vocabulary: 16, size: 4}}, {global_avg_pool1d: {mask: present}}, {dense: 2}]
loss: cross_entropy
optimizer: adam
predict: {save: own.npy}`)
	p.Check(os.WriteFile(p.Path("rows.csv"), []byte("text,mood\ngood,up\nso bad,down\n"), 0o666))
	r := p.Run()
	got := answers(r.Project, pipeline.Inputs{Texts: []string{"good", "so bad"}})
	if !pipetest.Near(outputs(got), r.LoadArray("own.npy").Float32s(), 1e-5) || got[1].Sample != "so bad" || !slices.Contains([]string{"up", "down"}, *got[1].Class) {
		t.Errorf("got %+v", got)
	}
}

func TestASegmenterWithNoPredictSectionSavesMasks(t *testing.T) {
	r := pipetest.New(t, pipetest.Segmenter).Run("train.epochs=1")
	r.Picture("in/a.png", speckles(8, 12))
	got := answers(r.Project, pipeline.Inputs{Paths: []string{r.Path("in")}, Save: r.Path("masks")})
	if !got[0].Output.Shape.Equal(tensor.Shape{8, 12}) || r.Read("masks/a.png") == "" {
		t.Errorf("got %v", got[0].Output.Type)
	}
}

func TestOutputsAndFlipsAreSavedByName(t *testing.T) {
	p := pipetest.New(t, `
data: {predict: {source: {arrays: {x: x.npy}}, stages: [{batch: 1}]}}
model: [{expr: {name: ramp, value: x * x}}, {expr: {name: first, value: "ramp[:, :1]"}}]
predict: {outputs: [ramp, first], flips: [0], save: out.csv}`)
	p.Array("x", tensor.Of([]float32{1, 2, 3}, 1, 3, 1))
	r := p.Run()
	if got := r.Read("out.csv"); got != "sample,ramp_0,ramp_1,ramp_2,first\n0,1,4,9,5\n" {
		t.Errorf("saved %q", got)
	}
	if got := answers(r.Project, pipeline.Inputs{Paths: []string{p.Path("x.npy")}})[0]; !slices.Equal(got.Outputs["first"].Float32s(), []float32{5}) {
		t.Errorf("got %+v", got)
	}
}

func TestBlendedTilesOfAVolumeEqualAPointwiseModel(t *testing.T) {
	p := pipetest.New(t, `
data: {predict: {source: {shapes: {count: 1, size: 11, depth: 7}}, stages: [{map: [{rescale: 1/255}]}]}}
model: [{conv3d: {filters: 2, kernel: 1}}]
predict: {save: out.npy, tile: {size: [4, 6, 5], overlap: 2, blend: gaussian}, flips: [0, 2]}`)
	tiled, whole := p.Run().LoadArray("out.npy"), p.Run("predict={tile: null, flips: null}", "data.predict.stages=[{map: [{rescale: 1/255}]}, {batch: 1}]").LoadArray("out.npy")
	if !tiled.Shape.Equal(whole.Shape) || !pipetest.Near(tiled.Float32s(), whole.Float32s(), 1e-5) {
		t.Errorf("the tiles give %v, which differs from the whole %v", tiled.Type, whole.Type)
	}
}

func TestLabelsAreNamedByTheirColumns(t *testing.T) {
	p := pipetest.New(t, `
data: {train: {source: {csv: {path: rows.csv, fields: {x: [x], y: $y}}}, stages: [{batch: 2}]}}
model: [{dense: $units}]
loss: binary_cross_entropy
optimizer: {adam: 0.5}
train: {epochs: 20}`)
	p.Write("rows.csv", "x,wet,cold\n-1,0,1\n1,1,0\n")
	for vars, want := range map[string][]string{
		"{y: [wet, cold], units: 2}":                           {"wet"},
		"{y: {columns: [wet, cold], one_hot: true}, units: 4}": {"cold=0", "wet=1"},
	} {
		r := p.Run("vars=" + vars)
		got := answers(r.Project, pipeline.Inputs{Data: []byte(`{"x": 1}`)})[0].Labels
		if slices.Sort(got); !slices.Equal(got, want) || !strings.Contains(r.Read("report.html"), "<td>"+want[0]) {
			t.Errorf("with %s got the labels %q, or the report lacks them", vars, got)
		}
	}
}
