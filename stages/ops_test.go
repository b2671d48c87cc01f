package stages

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
)

// apply gives what a list of ops makes of one tensor, as each of n samples.
func apply(t *testing.T, ops string, in tensor.Tensor, n int) []tensor.Tensor {
	t.Helper()
	d := load(t, "ops: ["+ops+"]", nil)
	transform := CompileOps(d.Ops, "x", in.Type, Env{}, &d.faults)
	if transform == nil {
		t.Fatal(d.faults.Errors())
	}
	results := make([]tensor.Tensor, n)
	for i := range results {
		out, err := transform.Apply(t.Context(), i, in)
		if err != nil || transform.Type().Shape.Known() && !out.Equal(transform.Type()) {
			t.Fatalf("%s gave %v, %v; it promised %v", ops, out.Type, err, transform.Type())
		}
		results[i] = out.Clone()
	}
	return results
}

func near(a, b []float32, tolerance float32) bool {
	return slices.EqualFunc(a, b, func(x, y float32) bool { return x-y <= tolerance && y-x <= tolerance })
}

func TestOpsGiveTheirExactMeanings(t *testing.T) {
	type f = []float32
	grid, signed := tensor.Of([]uint8{1, 2, 3, 4, 5, 6}, 2, 3), tensor.Of(f{-1.7, 0.5, 2.9, 300}, 4)
	for _, c := range []struct {
		ops   string
		in    tensor.Tensor
		typed string
		want  f
	}{
		{"identity, delay: 0s", grid, "uint8 [2, 3]", f{1, 2, 3, 4, 5, 6}},
		{"cast: int32", signed, "int32 [4]", f{-1, 0, 2, 300}},
		{"cast: uint8", signed, "uint8 [4]", f{0, 0, 2, 255}},
		{"reshape: [-1, 2, 1]", grid, "uint8 [3, 2, 1]", f{1, 2, 3, 4, 5, 6}},
		{"clip: {min: 0, max: 1}", signed, "float32 [4]", f{0, 0.5, 1, 1}},
		{"clip: {min: 1.5, max: 999}", grid, "uint8 [2, 3]", f{2, 2, 3, 4, 5, 6}},
		{"cast: int16, clip: {max: 1}", signed, "int16 [4]", f{-1, 0, 1, 1}},
		{"rescale: {scale: 2, offset: -1}", grid, "float32 [2, 3]", f{1, 3, 5, 7, 9, 11}},
		{"normalize: {mean: [1, 2, 3], std: 2}", grid, "float32 [2, 3]", f{0, 0, 0, 1.5, 1.5, 1.5}},
		{"threshold: 0.5", signed, "int32 [4]", f{0, 1, 1, 1}},
		{"threshold: 16777217", tensor.Of([]int64{16777216, 16777217}, 2), "int32 [2]", f{0, 1}},
		{"one_hot: 3", tensor.Of([]int64{2, 7}, 2, 1), "float32 [2, 3]", f{0, 0, 1, 0, 0, 0}},
		{"one_hot: 2", tensor.Of([]uint8{1}), "float32 [2]", f{0, 1}},
		{"argmax", tensor.Of(f{1, 5, 5, 9, 0, 0}, 2, 3), "int32 [2]", f{1, 0}},
		{"expr: 'sum(x, 1) / max(x)'", grid, "float32 [2]", f{1, 2.5}},
		{"crop_or_pad: {size: [3, 2], fill: 9}", grid, "uint8 [3, 2]", f{1, 2, 4, 5, 9, 9}},
		{"crop_or_pad: {size: [1, 6], fill: {x: 7}}", grid, "uint8 [1, 6]", f{7, 1, 2, 3, 7, 7}},
		{"resize: [1, 6]", grid, "float32 [1, 6]", f{2.5, 2.75, 3.25, 3.75, 4.25, 4.5}},
		{"resize: {size: [3, 2], method: nearest}", grid, "uint8 [3, 2]", f{1, 3, 4, 6, 4, 6}},
		{"resize: {size: 1, keep_aspect: true}", grid, "float32 [1, 2]", f{2.75, 4.25}},
		{"resize: [1, 2]", tensor.Of(f{0, 0, 0, 7}, 1, 4), "float32 [1, 2]", f{0, 3.5}},
		{"resize: {size: [1, 2], antialias: true}", tensor.Of(f{0, 0, 7, 0}, 1, 4), "float32 [1, 2]", f{1, 3}},
		{"resize: {size: [2, 1], antialias: true}", tensor.Of(f{0, 0, 7, 0}, 4, 1), "float32 [2, 1]", f{1, 3}},
		{"random_rotate: 0, random_elastic: 0, random_zoom: 0", grid, "float32 [2, 3]", f{1, 2, 3, 4, 5, 6}},
		{"random_resized_crop: {size: [2, 1], scale: [1, 1], ratio: [1/2, 1/2]}", grid, "float32 [2, 1]", f{2, 5}},
		{"random_contrast: {lower: 2, upper: 2}", tensor.Of(f{1, 10, 3, 30}, 1, 2, 2), "float32 [1, 2, 2]", f{0, 0, 4, 40}},
		{"random_contrast: {lower: 2, upper: 2}", grid, "uint8 [2, 3]", f{0, 1, 3, 5, 7, 9}},
	} {
		if got := apply(t, c.ops, c.in, 1)[0]; got.String() != c.typed || !near(floats(got), c.want, 1e-6) {
			t.Errorf("%s: got %v %v, want %s %v", c.ops, got.Type, floats(got), c.typed, c.want)
		}
	}
}

func TestRandomOpsReachEachOfTheirOutcomes(t *testing.T) {
	for ops, want := range map[string][]string{
		"random_flip": {"[1 2 3 4 5 6]", "[3 2 1 6 5 4]"},
		"random_flip: {horizontal: false, vertical: true}": {"[1 2 3 4 5 6]", "[4 5 6 1 2 3]"},
		"random_flip: {vertical: true}":                    {"[1 2 3 4 5 6]", "[3 2 1 6 5 4]", "[4 5 6 1 2 3]", "[6 5 4 3 2 1]"},
		"random_rot90":                                     {"[1 2 3 4 5 6]", "[3 6 2 5 1 4]", "[4 1 5 2 6 3]", "[6 5 4 3 2 1]"},
		"random_crop: [1, 2]":                              {"[1 2]", "[2 3]", "[4 5]", "[5 6]"},
		"random_crop: {size: [2, 4], padding: [0, 1]}":     {"[0 1 2 3 0 4 5 6]", "[1 2 3 0 4 5 6 0]"},
		"random_zoom: {margin: 0.4, nearest: x}":           {"[1 2 2 4 5 5]", "[1 2 3 4 5 6]", "[2 2 2 5 5 5]", "[2 3 3 5 6 6]"},
	} {
		var got []string
		for _, out := range apply(t, ops, tensor.Of([]uint8{1, 2, 3, 4, 5, 6}, 2, 3), 60) {
			got = append(got, fmt.Sprint(floats(out)))
		}
		if slices.Sort(got); !slices.Equal(slices.Compact(slices.Clone(got)), want) {
			t.Errorf("%s gives %v, want %v", ops, slices.Compact(got), want)
		}
	}
}

func TestRandomBrightnessShiftsAllValuesAlike(t *testing.T) {
	for _, c := range []struct {
		in   tensor.Tensor
		most float32
	}{{tensor.Of([]float32{0, 1}, 2), 0.2}, {tensor.Of([]uint8{100, 101}, 2), 51}} {
		var shifts []float32
		for _, out := range apply(t, "random_brightness: 0.2", c.in, 200) {
			got := floats(out)
			if shifts = append(shifts, (got[0]-floats(c.in)[0])/c.most); out.DType != c.in.DType || !near(got[1:], []float32{got[0] + 1}, 1e-6) {
				t.Fatalf("got %v %v", out.Type, got)
			}
		}
		if low, high := slices.Min(shifts), slices.Max(shifts); low < -1 || low > -0.9 || high < 0.9 || high > 1 {
			t.Errorf("the shifts of %v span %v to %v of the most", c.in.DType, low, high)
		}
	}
}

// places is an image whose two channels hold each pixel's row and column, counted from the centre.
func places(size int) tensor.Tensor {
	var values []float32
	for i := range size * size {
		values = append(values, float32(i/size-size/2), float32(i%size-size/2))
	}
	return tensor.Of(values, size, size, 2)
}

func TestRandomRotateTurnsAboutTheCentreWithinItsAngle(t *testing.T) {
	var angles []float64
	for _, out := range apply(t, "random_rotate: {degrees: 30, fill: 99}", places(21), 100) {
		right := out.Row(10).Row(15).Float32s()
		angle := math.Atan2(float64(right[0]), float64(right[1])) * 180 / math.Pi
		angles = append(angles, angle)
		if radius := math.Hypot(float64(right[0]), float64(right[1])); math.Abs(radius-5) > 1e-4 || math.Abs(angle) > 10 && out.Float32s()[0] != 99 {
			t.Fatalf("at %v degrees, a point 5 from the centre moved to %v, and the corner holds %v", angle, radius, out.Float32s()[0])
		}
	}
	if low, high := slices.Min(angles), slices.Max(angles); low < -30 || low > -25 || high < 25 || high > 30 {
		t.Errorf("the angles span %v to %v", low, high)
	}
}

func TestRandomElasticShiftsGridPointsBySigmaAndSmoothly(t *testing.T) {
	var squares float64
	for _, out := range apply(t, "random_elastic: 2", places(41), 200) {
		centre, next := out.Row(20).Row(20).Float32s(), out.Row(20).Row(21).Float32s()
		if squares += float64(centre[0]*centre[0] + centre[1]*centre[1]); !near(next, []float32{centre[0], centre[1] + 1}, 0.4) {
			t.Fatalf("neighbours come from %v and %v", centre, next)
		}
	}
	if sigma := math.Sqrt(squares / 400); sigma < 1.8 || sigma > 2.2 {
		t.Errorf("the shifts' deviation is %v", sigma)
	}
}

func TestRandomResizedCropKeepsToItsRanges(t *testing.T) {
	for _, out := range apply(t, "random_resized_crop: {size: 99, scale: [0.2, 0.5], nearest: x}", places(61), 100) {
		first, last := out.Float32s(), out.Row(98).Row(98).Float32s()
		h, w := last[0]-first[0]+1, last[1]-first[1]+1
		if share := h * w / (61 * 61); share < 0.19 || share > 0.52 || w/h < 0.72 || w/h > 1.39 {
			t.Fatalf("it cut %v by %v", h, w)
		}
	}
}

func TestMaskKeepsItsClassesAndStaysAligned(t *testing.T) {
	mask := tensor.New(tensor.Uint8, 1, 40, 40)
	for i := range mask.Data {
		if y, x := i/40, i%40; y > 5 && y < 22 && x > 12 && x < 36 {
			mask.Data[i] = 7
		}
	}
	for _, op := range []string{
		"random_rotate: {degrees: 90,", "random_elastic: {sigma: 3,", "random_zoom: {margin: 0.3,", "random_resized_crop: {size: 33,",
		"random_crop: {size: 30, padding: 4,", "random_flip: {vertical: true,", "random_rot90: {",
	} {
		text := spec("{arrays: {image: m.npy, mask: m.npy}}", "repeat: 20, map: ["+op+" field: [image, mask]}]", true)
		train, _ := load(t, text, files{"m": mask}).mustCompile(t, Part{})
		for _, s := range firstPass(t, train) {
			image := floats(s.fields[0])
			for i, class := range s.fields[1].Data {
				// The nearest of four pixels has at least a quarter of the weight.
				if s.fields[1].DType != tensor.Uint8 || class != 0 && class != 7 || !near(image[i:i+1], []float32{float32(class)}, 7*0.7501) {
					t.Fatalf("%s: pixel %d is %v in the image and %v in the mask", op, i, image[i], class)
				}
			}
		}
	}
}

func TestFusingAChainOfOpsChangesNoBit(t *testing.T) {
	ops := []string{
		"identity", "cast: uint8", "cast: float16", "cast: int64", "clip: {min: 3, max: 200}", "rescale: {scale: 1/3, offset: 1}",
		"normalize: {mean: [1, 2, 3], std: [3, 5, 7]}", "threshold: 100", "argmax, one_hot: 3", "expr: image - mean(image) / 9",
		"reshape: [-1, 1, 3], crop_or_pad: [420, 1], reshape: [20, 21, 3]", "reshape: [-1, 3], crop_or_pad: [90, 6], reshape: [10, 18, 3]",
		"resize: [200, 230]", "resize: [41, 59]", "resize: [13, 22]", "resize: {size: [27, 45], method: nearest}", "resize: {size: [9, 30], antialias: true}",
		"resize: {size: 25, keep_aspect: true}", "crop_or_pad: [11, 50]", "crop_or_pad: {size: [44, 7], fill: 1}",
		"random_flip: {vertical: true}", "random_crop: {size: 19, padding: 9}", "random_resized_crop: 31", "random_zoom: 0.3",
		"random_zoom: {margin: 0.3, nearest: image}", "random_rot90", "random_rotate: 40", "random_elastic: {sigma: 2, nearest: image}",
		"random_brightness: 0.2", "random_contrast: {lower: 0.5, upper: 2}",
	}
	r := rand.New(rand.NewPCG(2, 2))
	for range 200 {
		chain := make([]string, 2+r.IntN(5))
		for i := range chain {
			chain[i] = ops[r.IntN(len(ops))]
		}
		source, stages := []string{"{shapes: {count: 4, size: 37}}", "{photos: 4}"}[r.IntN(2)], "map: ["+strings.Join(chain, ", ")+"]"
		if !slices.EqualFunc(firstPass(t, dataset(t, source, stages, true)), firstPass(t, dataset(t, source, stages, false)), seen.equal) {
			t.Fatalf("fusing changes %s on %s", stages, source)
		}
	}
}
