package stages

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
)

func TestGenerateFillsFollowTheirDistributions(t *testing.T) {
	for fill, want := range map[string]struct{ mean, std, low, high float64 }{
		"zeros":                         {0, 0, 0, 0},
		"ones":                          {1, 0, 1, 1},
		"index":                         {1, math.Sqrt(2.0 / 3), 0, 2},
		"{uniform: {low: -2, high: 4}}": {1, math.Sqrt(3), -2, 4},
		"{normal: {mean: 5, std: 2}}":   {5, 2, -9, 19},
		"{integers: {low: 1, high: 4}}": {2, math.Sqrt(2.0 / 3), 1, 3},
	} {
		for _, dtype := range []string{"float32", "float16"} {
			source := fmt.Sprintf("{generate: {count: 3, fields: {x: {shape: 5001, dtype: %s, fill: %s}}}}", dtype, fill)
			values := floats(firstPass(t, dataset(t, source, "batch: 3", true))[0].fields[0])
			var mean, squares float64
			for _, v := range values {
				mean, squares = mean+float64(v)/15003, squares+float64(v*v)/15003
			}
			std, low, high := math.Sqrt(max(squares-mean*mean, 0)), float64(slices.Min(values)), float64(slices.Max(values))
			if math.Abs(mean-want.mean) > 0.05 || math.Abs(std-want.std) > 0.05 || low < want.low || high > want.high {
				t.Errorf("%s as %s has mean %v and deviation %v, from %v to %v", fill, dtype, mean, std, low, high)
			}
		}
	}
}

func TestMadeUpSamplesAreFixedButDifferBetweenDatasets(t *testing.T) {
	for _, source := range []string{smallShapes, "{generate: {count: 4, fields: {x: {shape: 9, fill: normal}}}}"} {
		train, validation := load(t, fmt.Sprintf("train: {source: %[1]s}\nvalidation: {source: %[1]s}", source), nil).mustCompile(t, Part{})
		first, later := firstPass(t, train), readPass(t, open(t, train, Options{Start: Position{Pass: 5}}), all)
		if !slices.EqualFunc(first, later, seen.equal) || first[0].equal(firstPass(t, validation)[0]) {
			t.Errorf("%s changes between passes, or not between datasets", source)
		}
	}
}

func TestShapesMasksAgreeWithTheirImagesAndLabels(t *testing.T) {
	d := dataset(t, "{shapes: {count: 100, size: 16}}", "", true)
	labels := map[byte]bool{}
	for _, s := range firstPass(t, d) {
		image, mask, label := s.fields[0].Data, s.fields[1].Data, byte(tensor.View[int64](s.fields[2].Data)[0])
		if labels[label] = true; slices.Max(mask) != label {
			t.Fatalf("the label is %d, and the mask holds %d", label, slices.Max(mask))
		}
		for i, class := range mask {
			if class != 0 && (class != label || image[3*i+int(label-1)%3] < 120) {
				t.Fatalf("a pixel of a %s is %v", d.Classes()[label], image[3*i:3*i+3])
			}
		}
	}
	if len(labels) != 10 || len(d.Classes()) != 10 || d.SampleName(7) != "7" {
		t.Errorf("%d of the classes %q occur", len(labels), d.Classes())
	}
}

func TestUniformFractionsAsIntegersGetAWarning(t *testing.T) {
	d := load(t, spec("{generate: {count: 2, fields: {x: {dtype: int32, fill: uniform}}}}", "", true), nil)
	d.mustCompile(t, Part{})
	wantFaults(t, d.faults.Warnings(), "use the fill integers")
}
