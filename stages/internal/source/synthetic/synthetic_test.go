package synthetic_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages"
	"github.com/pipe/pipe/stages/internal/source/sourcetest"
)

// elements returns a copy of the fields of each element of a dataset's first pass.
func elements(t *testing.T, d *stages.Dataset) (pass [][]tensor.Tensor) {
	t.Helper()
	it, err := d.Open(t.Context(), stages.Options{Passes: 1})
	sourcetest.Must(t, err)
	defer it.Close()
	for range d.Len() {
		b, err := it.Next(t.Context())
		sourcetest.Must(t, err)
		var fields []tensor.Tensor
		for _, f := range b.Fields {
			fields = append(fields, f.Clone())
		}
		pass = append(pass, fields)
	}
	return pass
}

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
			values := elements(t, sourcetest.Dataset(t, source, "batch: 3", nil))[0][0].As(tensor.Float32).Float32s()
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

func TestSyntheticSamplesAreFixedButDifferBetweenDatasets(t *testing.T) {
	for _, source := range []string{"{shapes: {count: 10, size: 8}}", "{generate: {count: 4, fields: {x: {shape: 9, fill: normal}}}}"} {
		d := sourcetest.Load(t, fmt.Sprintf("train: {source: %[1]s}\nvalidation: {source: %[1]s}", source), nil, stages.Part{})
		read := func(d *stages.Dataset, pass int) []string {
			samples, err := sourcetest.ReadPass(t, d, stages.Position{Pass: pass})
			sourcetest.Must(t, err)
			return samples
		}
		if first := read(d.Train, 0); !slices.Equal(first, read(d.Train, 5)) || first[0] == read(d.Validation, 0)[0] {
			t.Errorf("%s changes between passes, or not between datasets", source)
		}
	}
}

func TestShapesMasksAgreeWithTheirImagesAndLabels(t *testing.T) {
	d := sourcetest.Dataset(t, "{shapes: {count: 100, size: 16}}", "", nil)
	labels := map[byte]bool{}
	for _, s := range elements(t, d) {
		image, mask, label := s[0].Data, s[1].Data, byte(tensor.View[int64](s[2].Data)[0])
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
	d := sourcetest.Load(t, "train: {source: {generate: {count: 2, fields: {x: {dtype: int32, fill: uniform}}}}}", nil, stages.Part{})
	if warnings := d.Faults.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0].Message, "use the fill integers") {
		t.Errorf("got the warnings %q", warnings)
	}
}
