package infer_test

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
	"github.com/pipe/pipe/schema"
)

func values(r pipetest.Result) string {
	return fmt.Sprint(pipeline.Values(pipeline.Field{Tensor: r.LoadArray("out.npy")}))
}

func wantWarning(t *testing.T, warnings []schema.Fault, name, text string) {
	t.Helper()
	if !slices.ContainsFunc(warnings, func(f schema.Fault) bool { return f.Name == name && strings.Contains(f.Message, text) }) {
		t.Errorf("there is no %s with %q in %v", name, text, warnings)
	}
}

func TestOnlyAShuffleIsUndone(t *testing.T) {
	p := pipetest.New(t, doubler)
	p.Array("x", tensor.Of([]float32{0, 1, 2, 3, 4, 5, 6}, 7))
	for stages, want := range map[string]string{
		"shuffle, {batch: 3}":                         "[0 2 4 6 8 10 12]",
		"{batch: 2}, shuffle":                         "[0 2 4 6 8 10 12]",
		"{take: 3}, shuffle, {repeat: 2}, {batch: 4}": "[0 2 4 0 2 4]",
		"{shuffle: 3}, {filter: x > 3}, {batch: 2}":   "[8 10 12]",
	} {
		if got := values(p.Run("data.predict.stages=[" + stages + "]")); got != want {
			t.Errorf("%s gives %s, want %s", stages, got, want)
		}
	}
	// The shuffle still decides what a later stage keeps.
	set := "data.predict.stages=[shuffle, {take: 4}, {batch: 4}]"
	batches, err := pipeline.Peek(t.Context(), p.Path("spec.yaml"), pipeline.Options{Set: []string{set}}, "predict", 1)
	p.Check(err)
	want := slices.Sorted(slices.Values(pipeline.Values(batches[0].Fields[0])))
	if got := values(p.Run(set, "model.layers=[{expr: x}]")); got != fmt.Sprint(want) {
		t.Errorf("the rows are %s, want %v", got, want)
	}
}

func TestRowsWithGapsKeepTheirPlaces(t *testing.T) {
	p := pipetest.New(t, doubler)
	p.Check(os.WriteFile(p.Path("x.csv"), []byte("a,b\n,0\n1,0\n2,0\n,0\n4,0\n5,0\n,0\n"), 0o666))
	source := "data.predict.source={csv: {path: " + p.Path("x.csv") + ", fields: {x: {columns: [a], missing: skip}}}}"
	for set, want := range map[string]string{
		"seed=0":                                                          "[NaN 2 4 NaN 8 10 NaN]",
		"device.mesh.replicas=2":                                          "[NaN 2 4 NaN 8 10 NaN]",
		"predict.ops=[{threshold: 0}]":                                    "[-1 1 1 -1 1 1 -1]",
		"data.predict.stages=[shuffle, {batch: 3}]":                       "[NaN 2 4 NaN 8 10 NaN]",
		"data.predict.stages=[{repeat: 2}, {batch: 3}]":                   "[NaN 2 4 NaN 8 10 NaN NaN 2 4 NaN 8 10 NaN]",
		"data.predict.stages=[{take: 2}, {batch: 3}]":                     "[NaN 2 4]",
		"data.predict.stages=[{skip: 2}, {batch: 3}]":                     "[NaN 8 10 NaN]",
		"data.predict.stages=[{shard: {count: 2, index: 1}}, {batch: 3}]": "[4 10 NaN]",
	} {
		if got := values(p.Run(source, set)); got != want {
			t.Errorf("%s gives %s, want %s", set, got, want)
		}
	}
	if got := p.Run(source, "predict=out.csv").Read("out.csv"); got != "sample,output\n0,\n1,2\n2,4\n3,\n4,8\n5,10\n6,\n" {
		t.Errorf("the table is\n%s", got)
	}
	r := p.Run(source, "predict.ops=[{cast: uint8}]")
	if wantWarning(t, r.Warnings, warning.MissingPrediction, "samples 0, 3, 6;"); values(r) != "[2 4 8 10]" {
		t.Errorf("as uint8 the rows are %s", values(r))
	}
}

func TestAFileThatCannotBeReadKeepsItsRow(t *testing.T) {
	p := pipetest.New(t, `
data: {predict: {source: {images: {fields: {x: "x/*.png"}, on_error: skip}}}}
model: [{expr: 2 * x}]
predict: out.npy
`)
	for i := range 5 {
		p.Picture(fmt.Sprintf("x/%d.png", i), tensor.Of([]uint8{uint8(i)}, 1, 1, 1))
	}
	for _, name := range []string{"x/2.png", "x/4.png"} {
		p.Check(os.WriteFile(p.Path(name), []byte("damaged"), 0o666))
	}
	for stages, want := range map[string]string{
		"{batch: 2}":                       "[0 2 NaN 6 NaN]",
		"cache, shuffle, {batch: 2}":       "[0 2 NaN 6 NaN]",
		"{take: 3}, {batch: 2}":            "[0 2 NaN]",
		"{filter: sum(x) > 0}, {batch: 2}": "[2 NaN 6 NaN]",
	} {
		if got := values(p.Run("data.predict.stages=[" + stages + "]")); got != want {
			t.Errorf("%s gives %s, want %s", stages, got, want)
		}
	}
}

func TestANaNNeverBecomesAClass(t *testing.T) {
	p := pipetest.New(t, doubler)
	nan := float32(math.NaN())
	p.Array("x", tensor.Of([]float32{1, 2, 4, 3, nan, 2, 1, 3}, 2, 1, 2, 2)) // two images of two pixels
	for ops, want := range map[string]string{
		"":                          "[2 4 8 6 NaN 4 2 6]",
		"argmax":                    "[1 0 -1 1]",
		"argmax, {cast: float32}":   "[1 0 NaN 1]",
		"argmax, {one_hot: 2}":      "[0 1 1 0 NaN NaN 0 1]",
		"{threshold: 5}":            "[0 0 1 1 -1 0 0 1]",
		"{reshape: [2, 2]}, argmax": "[1 0 -1 -1]",
		"argmax, {cast: uint8}":     "[1 0]",
	} {
		r := p.Run("predict.ops=[" + ops + "]")
		if wantWarning(t, r.Warnings, warning.NaNPrediction, "sample 1,"); values(r) != want {
			t.Errorf("[%s] gives %s, want %s", ops, values(r), want)
		}
	}
	p.Check(os.WriteFile(p.Path("x.csv"), []byte("a,kind\n1,cat\n4,dog\n"), 0o666))
	table := p.Run("data.predict.source={csv: {path: "+p.Path("x.csv")+", fields: {x: [a], label: {columns: kind, classes: [cat, dog]}}}}",
		"model.layers=[{expr: sqrt(x - 2)}]", "predict={save: out.csv, ops: [{threshold: 0}]}").Read("out.csv")
	if table != "sample,class,output\n0,,\n1,dog,1\n" {
		t.Errorf("the table is\n%s", table)
	}
}

func TestWhatPredictionsWouldLoseIsPointedOut(t *testing.T) {
	p := pipetest.New(t, doubler)
	p.Array("x", tensor.New(tensor.Float32, 4, 2))
	wantWarning(t, p.Compile("model.layers=[{dense: 1}]", "predict.ops=[argmax]").Warnings(), warning.ConstantOutput, "always 0")
	const heads = "model.layers=[{dense: {name: age, units: 1}}, {dense: {name: kind, input: x, units: 2}}"
	wantWarning(t, p.Compile(heads+"]").Warnings(), warning.UnsavedHead, "age")
	if warnings := p.Compile(heads+", {concat: [age, kind]}]", "predict.ops=[argmax]").Warnings(); len(warnings) > 0 {
		t.Errorf("a sound spec gives %v", warnings)
	}
}
