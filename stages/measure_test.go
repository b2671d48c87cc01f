package stages

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
)

func TestNormalizeIsMeasuredOnTheTrainingSamples(t *testing.T) {
	d := load(t, `
train:
  source: {arrays: {x: train.npy}}
  stages: [take: 2, repeat: 3, cache, repeat, batch: 2, map: [rescale: 2, normalize]]
validation:
  source: {arrays: {x: other.npy}}
  stages: [map: [normalize: {std: 1/2}]]`, files{
		"train": tensor.Of([]float32{1, 1e6, 7, 3, 1e6 + 4, 7, 99, 99, 99}, 3, 3),
		"other": tensor.Of([]float32{5, 2e6, 14}, 1, 3),
	})
	train, validation := d.mustCompile(t, Part{})
	if got := floats(firstPass(t, validation)[0].fields[0]); !slices.Equal(got, []float32{2, -8, 0}) {
		t.Errorf("validation gives %v", got)
	}
	for _, s := range readPass(t, open(t, train, Options{}), 4) {
		if got := floats(s.fields[0]); !slices.Equal(got, []float32{-1, -1, 0, 1, 1, 0}) {
			t.Errorf("training gives %v", got)
		}
	}
	recorded := load(t, string(d.resolved.YAML()), nil)
	if again, _ := recorded.mustCompile(t, Part{}); len(again.measurements) > 0 || strings.Count(string(d.resolved.YAML()), "mean") != 2 {
		t.Errorf("the values were not recorded:\n%s", d.resolved.YAML())
	}
}

func TestMeasurementsLeaveTheSpecAsItIs(t *testing.T) {
	d := load(t, spec("{arrays: {x: x.npy}}", "map: [normalize: {std: 2}]", true), files{"x": tensor.Of([]float32{1, 3}, 2)})
	train, _ := d.mustCompile(t, Part{})
	values, err := train.Measurements(t.Context())
	if err != nil || len(firstPass(t, train)) != 2 || strings.Contains(string(d.resolved.YAML()), "mean") {
		t.Errorf("got the error %v, and the spec\n%s", err, d.resolved.YAML())
	}
	if resolved := string(d.resolved.With(values...).YAML()); len(values) != 1 || !strings.Contains(resolved, "mean: [2]") {
		t.Errorf("%d values give the spec\n%s", len(values), resolved)
	}
}

func TestNormalizeOutsideTrainingNeedsAPartnerThere(t *testing.T) {
	d := load(t, fmt.Sprintf("train: {source: %[1]s}\nvalidation: {source: %[1]s, stages: [map: normalize]}", smallShapes), nil)
	d.compile(Part{})
	wantFaults(t, d.faults.Errors(), `measures none for field "image"`)
}

func TestNormalizeRefusesToMeasureNaN(t *testing.T) {
	nan := files{"x": tensor.Of([]float32{1, float32(math.NaN())}, 2)}
	train, _ := load(t, spec("{arrays: {x: x.npy}}", "map: normalize", true), nan).mustCompile(t, Part{})
	wantError(t, train.Measure(t.Context()), `field "x"`, "NaN")
}

func heldOutSpec(source string) string {
	return "train: {source: " + source + ", stages: [shuffle]}\nvalidation: {}"
}

// ones counts the samples of the source photos whose label is 1.
func ones(indices []int) int {
	return len(slices.DeleteFunc(slices.Clone(indices), func(i int) bool { return i%4 != 3 }))
}

func TestFoldsNeverOverlapAndKeepEachClassesShare(t *testing.T) {
	for _, source := range []string{"{photos: 43}", "{photos: {count: 43, stream: true}}"} {
		var everyFold []int
		for fold := range 5 {
			train, validation := load(t, heldOutSpec(source), nil).mustCompile(t, Part{Folds: 5, Fold: fold})
			kept, held := indices(firstPass(t, train)), indices(firstPass(t, validation))
			if !slices.Equal(sorted(slices.Concat(kept, held)), upTo(43)) || ones(held) != 2 {
				t.Errorf("fold %d trains on %v and holds out %v", fold, kept, held)
			}
			if train.Len() != Unknown && (train.Len() != len(kept) || validation.Len() != len(held)) {
				t.Errorf("fold %d promised %d and %d samples", fold, train.Len(), validation.Len())
			}
			everyFold = append(everyFold, held...)
		}
		if !slices.Equal(sorted(everyFold), upTo(43)) {
			t.Errorf("the folds hold out %v", everyFold)
		}
	}
}

func TestValidationSplitReadsOnlyLabelsToChoose(t *testing.T) {
	train, validation := load(t, heldOutSpec("{photos: 80}"), nil).mustCompile(t, Part{Split: 0.2})
	held := indices(firstPass(t, validation))
	if len(held) != 16 || ones(held) != 4 || train.Len() != 64 || reads(train) != 16 || held[15]-held[0] < 40 {
		t.Errorf("held out %v of %d, after %d reads", held, train.Len(), reads(train))
	}
}

func TestSplitsThatCannotWorkAreRefused(t *testing.T) {
	d := load(t, heldOutSpec("{photos: 3}"), nil)
	d.compile(Part{Folds: 4, Place: d.Train.Place})
	wantFaults(t, d.faults.Errors(), "too few")

	d = load(t, "train: {source: {photos: 9}}\nvalidation: {source: {photos: 9}}", nil)
	d.compile(Part{Split: 0.5})
	wantFaults(t, d.faults.Errors(), "remove its source")
}
