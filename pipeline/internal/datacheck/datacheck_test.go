package datacheck_test

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/png"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/datacheck"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

const model = `
model: [flatten, {dense: {units: 3, init: zeros}}]
loss: cross_entropy
optimizer: {sgd: 0.001}
`

const samples, pixels = 12, 16

// images gives 4×4 pictures with whole values below a limit.
func images(seed uint64, limit float64) tensor.Tensor {
	r, values := rand.New(rand.NewPCG(seed, 0)), make([]float32, samples*pixels)
	for i := range values {
		values[i] = float32(math.Floor(limit * r.Float64()))
	}
	return tensor.Of(values, samples, 4, 4, 1)
}

func labels(classes int) tensor.Tensor {
	values := make([]int64, samples)
	for i := range values {
		values[i] = int64(i % classes)
	}
	return tensor.Of(values, samples)
}

func dataset(name, x, y, ops string) string {
	return fmt.Sprintf("  %s: {source: {arrays: {x: %s.npy, label: %s.npy}}, stages: [map: [%s], batch: 5]}\n", name, x, y, ops)
}

func project(t *testing.T, datasets, rest string) pipetest.Project {
	p := pipetest.New(t, "data:\n"+datasets+model+rest)
	withNaN := images(5, 256)
	withNaN.Float32s()[7*pixels+3], withNaN.Float32s()[9*pixels] = float32(math.NaN()), float32(math.Inf(1))
	for name, array := range map[string]tensor.Tensor{
		"bytes": images(1, 256).As(tensor.Uint8), "others": images(2, 256).As(tensor.Uint8), "words": images(3, 65536).As(tensor.Uint16),
		"floats": images(4, 256), "nan": withNaN, "nan64": withNaN.As(tensor.Float64), "bits": images(6, 2), "two": labels(2), "three": labels(3), "four": labels(4),
	} {
		p.Array(name, array)
	}
	return p
}

// ours leaves out the warnings that do not come from comparing datasets.
func ours(faults []schema.Fault) []schema.Fault {
	return slices.DeleteFunc(slices.Clone(faults), func(f schema.Fault) bool { return f.Name == "wrong_scale" || f.Name == "nan_prediction" })
}

// wantWarning wants one warning with a place, a name and some texts, or none if the name is empty.
func wantWarning(t *testing.T, from string, got []schema.Fault, name string, texts ...string) {
	t.Helper()
	if got = ours(got); name == "" && len(got) == 0 {
		return
	}
	if len(got) != 1 || got[0].Name != name || got[0].Line == 0 || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(got[0].Message, text) }) {
		t.Errorf("%s gives the warnings %q, want %q with %q", from, got, name, texts)
	}
}

func validateData(p pipetest.Project, most int, o pipeline.Options) ([]pipeline.DataReport, []schema.Fault, error) {
	return pipeline.ValidateData(p.T.Context(), p.Path("spec.yaml"), o, pipeline.DataOptions{Samples: most})
}

func TestEveryCommandComparesEveryDatasetWithTrain(t *testing.T) {
	const scaled = "rescale: 1/255"
	for _, c := range []struct {
		about, trainOps, x, ops string
		static                  bool
		warning, text           string
	}{
		{"alike", scaled, "others", scaled, false, "", ""},
		{"augmented", "random_flip, rescale: 1/255, random_brightness: 0.2, clip: {min: 0, max: 1}", "others", scaled, false, "", ""},
		{"written in another way", scaled, "others", "normalize: {mean: 0, std: 256}", false, "", ""},
		{"scaled for its depth", scaled, "words", "rescale: 1/65535", false, "", ""},
		{"scaled in its file", scaled, "bits", "identity", false, "", ""},
		{"measured and given", "normalize", "others", "normalize: {mean: 127, std: 74}", false, "", ""},
		{"not scaled", scaled, "others", "identity", true, "scaling_differs", "no scaling, where data.train has rescale"},
		{"not shifted", "rescale: {scale: 2/255, offset: -1}", "others", scaled, true, "scaling_differs", "x·0.007843-1"},
		{"not normalized", "normalize", "others", scaled, true, "scaling_differs", "data.train has normalize"},
		{"not scaled before normalize", "rescale: 1/255, normalize", "others", "normalize", true, "scaling_differs", "rescale and normalize"},
		{"deeper", scaled, "words", scaled, true, "depth_differs", "uint16"},
		{"deeper behind an expression", "expr: x / 255", "words", "expr: x / 255", false, "range_differs", "from uint16"},
		{"floats that need scaling", scaled, "floats", "identity", false, "range_differs", "0 to 1"},
		{"scaled twice", scaled, "bits", scaled, false, "range_differs", "0 to 0.0039"},
		{"not finite", scaled, "nan", scaled, false, "non_finite_input", "sample 7"},
		{"not finite in 64 bits", "identity", "nan64", "identity", false, "non_finite_input", "sample 7"},
	} {
		for _, name := range []string{"validation", "test", "predict"} {
			t.Run(c.about+" in "+name, func(t *testing.T) {
				rest := ""
				if name == "predict" {
					rest = "predict: {save: p.npy}"
				}
				p := project(t, dataset("train", "bytes", "three", c.trainOps)+dataset(name, c.x, "three", c.ops), rest)
				if static := p.Compile().Warnings(); c.static {
					wantWarning(t, "validate", static, c.warning, c.text, "data."+name)
				} else {
					wantWarning(t, "validate", static, "")
				}
				_, warnings, err := validateData(p, 0, pipeline.Options{})
				p.Check(err)
				wantWarning(t, "validate --data", warnings, c.warning, c.text)

				if name == "validation" {
					summary, _ := p.Compile().Run(t.Context(), pipeline.RunOptions{Out: p.Path("run")}) // It may refuse a score of NaN.
					wantWarning(t, "run", summary.Warnings, c.warning, c.text)
					return
				}
				p.RunWith(pipeline.RunOptions{Out: p.Path("run"), Only: "train"})
				p.Check(os.Remove(p.Path("bytes.npy")))
				only := pipeline.RunOptions{Out: p.Path("run"), Only: name}
				plan, err := pipeline.CompileFor(p.Path("spec.yaml"), pipeline.Options{Device: "cpu"}, only)
				p.Check(err)
				summary, _ := plan.Run(t.Context(), only)
				wantWarning(t, "run --only", summary.Warnings, c.warning, c.text)
			})
		}
	}
}

func TestFieldsThatNothingReadsAreNotCompared(t *testing.T) {
	p := project(t, `
  train: {source: {arrays: {x: bytes.npy, label: two.npy, extra: floats.npy}}, stages: [map: [rescale: {scale: 0.001, field: extra}], batch: 5]}
  test: {source: {arrays: {x: others.npy, label: two.npy, extra: nan.npy}}, stages: [batch: 5]}`, "")
	wantWarning(t, "run", p.Run().Warnings, "")
}

func TestClassesThatTrainingLacks(t *testing.T) {
	for _, ops := range []string{"identity", "one_hot: {classes: 3, field: label}"} {
		p := project(t, dataset("train", "bytes", "two", ops)+dataset("validation", "others", "three", ops), "")
		_, warnings, err := validateData(p, 0, pipeline.Options{})
		p.Check(err)
		wantWarning(t, "validate --data", warnings, "classes_differ", "learn them: 2;")
		wantWarning(t, "run", p.Run().Warnings, "classes_differ", "learn them: 2;")
	}
	p := project(t, dataset("train", "bytes", "two", "identity")+dataset("validation", "others", "three", "identity"), "")
	wantWarning(t, "a run that ignores the class", p.Run("loss={cross_entropy: {ignore: 2}}").Warnings, "")
	wantWarning(t, "a run that has seen only some samples", p.Run("train.steps_per_epoch=1").Warnings, "")
}

func TestTablesThatListTheirClassesInAnotherOrder(t *testing.T) {
	const table = "  %s: {source: {csv: {path: t.csv, fields: {x: [a], label: {columns: b, dtype: int32, classes: [%s]}}}}, stages: [batch: 2]}\n"
	for classes, want := range map[string]string{"dog, cat": "classes_differ", "cat, dog": ""} {
		p := project(t, fmt.Sprintf(table, "train", "cat, dog")+fmt.Sprintf(table, "test", classes), "")
		p.Check(os.WriteFile(p.Path("t.csv"), []byte("a,b\n1,cat\n2,dog\n"), 0o666))
		wantWarning(t, classes, p.Compile().Warnings(), want, `"dog" here, but "cat"`)
	}
}

func TestReportDescribesEachField(t *testing.T) {
	p := project(t, dataset("train", "nan", "three", "identity"), "")
	reports, _, err := validateData(p, 0, pipeline.Options{})
	p.Check(err)
	finite := slices.DeleteFunc(p.LoadArray("nan.npy").Float32s(), func(v float32) bool { return !(v < 256) })
	x, label := reports[0].Fields[0], reports[0].Fields[1]
	if *x.Min != float64(slices.Min(finite)) || *x.Max != float64(slices.Max(finite)) || x.NaNs != 1 || x.Infinities != 1 || x.Classes != nil {
		t.Errorf("x is %+v, from %v to %v", x, *x.Min, *x.Max)
	}
	if got := fmt.Sprint(label.Classes); got != "[{0  4} {1  4} {2  4}]" {
		t.Errorf("the classes are %s", got)
	}
	// Four samples, evenly spread, are 0, 3, 6 and 9.
	reports, warnings, err := validateData(p, 4, pipeline.Options{})
	p.Check(err)
	if r := reports[0]; r.Samples != samples || r.Read != 4 || fmt.Sprint(r.Fields[1].Classes) != "[{0  4}]" {
		t.Errorf("a part of the samples gives %+v", r)
	}
	wantWarning(t, "a part", warnings, "non_finite_input", "sample 9")
}

func TestWhatWouldStopARunIsAnError(t *testing.T) {
	for _, c := range []struct{ x, y, ops, want string }{
		{"bytes", "four", "identity", "the label of sample 3 holds 3"},
		{"nan", "three", "normalize", "measuring field"},
	} {
		reports, _, err := validateData(project(t, dataset("train", c.x, c.y, c.ops), ""), 0, pipeline.Options{})
		pipetest.WantError(t, err, c.want)
		failure, ok := errors.AsType[*pipeline.SpecError](err)
		if !ok || len(reports) != 1 || reports[0].Read != samples {
			t.Fatalf("%s gives %v and %+v", c.ops, err, reports)
		}
		if c.x == "nan" {
			wantWarning(t, "a field that cannot be measured", failure.Warnings, "non_finite_input", "sample 7")
		}
	}
}

func TestDuplicatesAreFoundByTheSourcesBytes(t *testing.T) {
	const stages = "  %s: {source: {arrays: {x: %s.npy, label: %s.npy}}, stages: [%s, batch: 5]}\n"
	train := fmt.Sprintf(stages, "train", "bytes", "three", "take: 8, cache, shuffle, map: [random_crop: {size: 4, padding: 1}], repeat: 2")
	for choice, want := range map[string]int{"skip: 8": 0, "skip: 6": 2, "filter: label == 1": 4} {
		p := project(t, train+fmt.Sprintf(stages, "test", "bytes", "two", choice), "")
		reports, warnings, err := validateData(p, 0, pipeline.Options{})
		if p.Check(err); reports[0].Samples != 8 || reports[1].AlsoInTrain != want || len(warnings) != min(want, 1) {
			t.Errorf("%s: got %+v and %q, want %d duplicates", choice, reports, warnings, want)
		}
		if want == 2 {
			wantWarning(t, choice, warnings, "duplicate_samples", "sample 6 has the same bytes as training sample 6")
			_, _, err = validateData(p, 0, pipeline.Options{Strict: true})
			pipetest.WantError(t, err, "allow: [duplicate_samples]")
			_, _, err = validateData(p, 0, pipeline.Options{Strict: true, Set: []string{"allow=[duplicate_samples]"}})
			p.Check(err)
		}
	}
}

func TestDuplicatesAreFoundBetweenAnyTwoFolds(t *testing.T) {
	// Stratifying deals each class's samples out to different folds, so the twins, alone in their class, are parted.
	for twin := 1; twin < samples; twin += 5 {
		p := project(t, dataset("train", "twins", "classes", "identity")+"  validation: {stages: [batch: 5]}", "train: {folds: 6}\nallow: [classes_differ]")
		x, y := images(1, 256), make([]int64, samples)
		copy(x.Row(twin).Data, x.Row(0).Data)
		y[0], y[twin] = 1, 1
		p.Array("twins", x)
		p.Array("classes", tensor.Of(y, samples))
		_, warnings, err := validateData(p, 0, pipeline.Options{})
		p.Check(err)
		wantWarning(t, "folds", warnings, "duplicate_samples", "2 samples", fmt.Sprintf("sample %d in fold", twin))
		_, warnings, err = validateData(p, 0, pipeline.Options{Set: []string{"train.group=x"}})
		p.Check(err)
		wantWarning(t, "grouped folds", warnings, "")
	}
}

func TestRowsOfAFewValuesMayBeEqualByChance(t *testing.T) {
	p := project(t, dataset("train", "flags", "two", "identity")+"  validation: {stages: [batch: 5]}", "train: {validation_split: 0.25}")
	p.Array("flags", tensor.Of(labels(2).As(tensor.Float32).Float32s(), samples, 1))
	reports, warnings, err := validateData(p, 0, pipeline.Options{})
	if p.Check(err); reports[1].AlsoInTrain != 3 || len(warnings) > 0 {
		t.Errorf("got %+v and %q", reports[1], warnings)
	}
}

func TestResumingNoticesChangedData(t *testing.T) {
	edit := func(change func(x tensor.Tensor)) func(pipetest.Project) {
		return func(p pipetest.Project) {
			x := p.LoadArray("bytes.npy")
			change(x)
			p.Array("bytes", x)
		}
	}
	for about, c := range map[string]struct {
		change func(pipetest.Project)
		want   string
	}{
		"written again": {edit(func(tensor.Tensor) {}), ""},
		"touched":       {func(p pipetest.Project) { p.Check(os.Chtimes(p.Path("bytes.npy"), time.Time{}, time.Unix(1, 0))) }, ""},
		"edited":        {edit(func(x tensor.Tensor) { x.Data[100]++ }), "other values"},
		"shorter": {func(p pipetest.Project) {
			p.Array("bytes", tensor.Of(make([]uint8, 6*pixels), 6, 4, 4, 1))
			p.Array("two", tensor.Of(make([]int64, 6), 6))
		}, "had 12 samples, and now has 6"},
		"edited after an older release's run": {func(p pipetest.Project) {
			edit(func(x tensor.Tensor) { x.Data[100]++ })(p)
			p.Check(os.Remove(p.Path("run", "training-data.json")))
		}, ""},
	} {
		t.Run(about, func(t *testing.T) {
			p := project(t, dataset("train", "bytes", "two", "identity"), "callbacks: [checkpoint]")
			resume := pipeline.RunOptions{Out: p.Path("run"), Resume: true}
			p.RunWith(resume)
			c.change(p)
			if c.want == "" {
				wantWarning(t, "resuming", p.RunWith(resume, "train.epochs=2").Warnings, "")
				return
			}
			strict, err := pipeline.Compile(p.Path("spec.yaml"), pipeline.Options{Device: "cpu", Strict: true, Set: []string{"train.epochs=2"}})
			p.Check(err)
			_, err = strict.Run(t.Context(), resume)
			pipetest.WantError(t, err, c.want)
			wantWarning(t, "resuming", p.RunWith(resume, "train.epochs=2").Warnings, "data_changed", c.want)
		})
	}
}

func TestEveryUnreadableFileIsNamed(t *testing.T) {
	p := pipetest.New(t, "data: {train: {source: {images: {image: '*.png'}}, stages: [filter: mean(image) >= 0, batch: 2]}}")
	var file bytes.Buffer
	p.Check(png.Encode(&file, image.NewGray(image.Rect(0, 0, 64, 64))))
	for i := range 5 { // The odd ones are cut off after their headers.
		p.Check(os.WriteFile(p.Path(fmt.Sprint(i, ".png")), file.Bytes()[:file.Len()-i%2*30], 0o666))
	}
	reports, _, err := validateData(p, 0, pipeline.Options{})
	pipetest.WantError(t, err, "2 of 5 samples cannot be read")
	if len(reports) != 1 || len(reports[0].Failures) != 2 || reports[0].Failures[0].Sample != "1.png" || reports[0].Failures[1].Sample != "3.png" {
		t.Errorf("got %+v", reports)
	}
}

func TestMonitorScalesTheBytesThatADeviceWould(t *testing.T) {
	p := project(t, dataset("train", "rgb", "two", "normalize: {mean: [10, 20, 30], std: [1, 2, 5]}"), "")
	p.Array("rgb", tensor.Of(bytes.Repeat([]byte{11, 24, 45}, samples*32*32), samples, 32, 32, 3))
	plan, err := spec.Compile(p.Path("spec.yaml"), spec.Options{})
	p.Check(err)
	monitor, view := datacheck.NewMonitor(plan.Checked, datacheck.Profile{}, func(...schema.Fault) {}), plan.Data["train"].DeferScaling()
	it, err := view.Open(t.Context(), stages.Options{Passes: 1, Observe: monitor.Observer("train", view.Fields(), stages.Position{})})
	p.Check(err)
	defer it.Close()
	for err == nil {
		_, err = it.Next(t.Context())
	}
	got := monitor.Train()
	if x := got.Fields[0]; view.Fields()[0].Type.DType != tensor.Uint8 || !got.Complete || !pipetest.Near([]float64{x.Min, x.Max}, []float64{1, 3}, 1e-6) {
		t.Errorf("got %+v", got)
	}
}

func TestAMaskOfZerosAndOnesThatIsDividedBy255IsPointedOut(t *testing.T) {
	for limit, want := range map[float64]int{2: 1, 256: 0} {
		p := pipetest.New(t, "data:\n"+dataset("train", "x", "y", "rescale: {field: [x, label], scale: 1/255}")+
			"model: [{dense: 1}]\nloss: binary_cross_entropy\noptimizer: adam")
		p.Array("x", images(1, 256).As(tensor.Uint8))
		p.Array("y", images(2, limit).As(tensor.Uint8))
		_, inspected, err := validateData(p, 0, pipeline.Options{})
		p.Check(err)
		for _, got := range [][]schema.Fault{inspected, p.Run().Warnings} {
			if len(got) != want || want > 0 && !strings.Contains(got[0].Message, "at most 0.003922") {
				t.Errorf("targets below %v give the warnings %q", limit, got)
			}
		}
	}
}
