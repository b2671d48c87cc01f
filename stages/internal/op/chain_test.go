package op

import (
	"bytes"
	geometry "image"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

func TestFusingAChainOfOpsChangesNoBit(t *testing.T) {
	ops := []string{
		"identity", "cast: uint8", "cast: float16", "cast: int64", "clip: {min: 3, max: 200}", "rescale: {scale: 1/3, offset: 1}",
		"normalize: {mean: [1, 2, 3], std: [3, 5, 7]}", "threshold: 100", "argmax, one_hot: 3", "expr: image - mean(image) / 9",
		"reshape: [-1, 1, 3], crop_or_pad: [420, 1], reshape: [20, 21, 3]", "reshape: [-1, 3], crop_or_pad: [90, 6], reshape: [10, 18, 3]",
		"resize: [200, 230]", "resize: [41, 59]", "resize: [13, 22]", "resize: {size: [27, 45], method: nearest}", "resize: {size: [9, 30], antialias: true}",
		"resize: {size: [33, 12], method: bicubic}", "resize: {size: 11, method: bicubic, antialias: true, keep_aspect: true}",
		"resize: {size: 25, keep_aspect: true}", "crop_or_pad: [11, 50]", "crop_or_pad: {size: [44, 7], fill: 1}",
		"random_flip: {vertical: true}", "random_crop: {size: 19, padding: 9}", "random_resized_crop: 31", "random_zoom: 0.3",
		"random_zoom: {margin: 0.3, nearest: image}", "random_rot90", "random_rotate: 40", "random_elastic: {sigma: 2, nearest: image}",
		"slice: {start: -30}", "slice: {stop: 17, axis: 1}", "slice: {start: 1, axis: 2}, argmax, one_hot: 3", "standardize",
		"threshold: 50, remap: {values: {0: 9, 1: 70}}", "slice: {stop: 20, into: y}, rescale: 2, slice: {field: y, into: image}",
		"random_rot90: {probability: 0.5}", "random_rotate: {degrees: 40, probability: 0.5}", "random_flip: {probability: 0.5}",
		"random_noise: 0.1", "random_gamma: {lower: 0.5, upper: 1}", "random_blur: {lower: 0, upper: 4}", "random_blur: {lower: 1, upper: 1}, crop_or_pad: 5",
		"random_brightness: 0.2", "random_contrast: {lower: 0.5, upper: 2}", "random_erasing: {probability: 0.7}",
		"cast: uint8, rand_augment", "clip: {min: 0, max: 1}, cast: uint8, rescale: 1/255, color_jitter: {hue: 0.2, contrast: 0.5}",
		"cast: uint8, preprocess: {from: x, steps: {shorter_side: 20, crop: 18, method: bicubic, mean: [1, 2, 3], std: [3, 5, 7]}}",
	}
	r := rand.New(rand.NewPCG(2, 2))
	for range 200 {
		chain := make([]string, 2+r.IntN(5))
		for i := range chain {
			chain[i] = ops[r.IntN(len(ops))]
		}
		// Half of the chains are compiled without knowing the image's size.
		image := noise(tensor.Uint8, 8+r.IntN(30), 9+r.IntN(30), 3)
		in := field("image", image)
		if r.IntN(2) == 0 {
			in.Type.Shape = tensor.Shape{tensor.Unknown, tensor.Unknown, 3}
		}
		compiled := mustCompile(t, strings.Join(chain, ", "), in)
		fused, eager := run(t, compiled, false, 4, image), run(t, compiled, true, 4, image)
		for i := range fused {
			if !fused[i][0].Equal(eager[i][0].Type) || !bytes.Equal(fused[i][0].Data, eager[i][0].Data) {
				t.Fatalf("fusing changes %q on %v", chain, image.Type)
			}
		}
	}
}

func TestOpsAllocateNothingOnceWarm(t *testing.T) {
	image := noise(tensor.Uint8, 40, 50, 3)
	for _, ops := range []string{
		"slice: {start: 1, axis: 2, into: y}, slice: 3", "standardize", "threshold: 9, remap: {values: {0: 1, 1: 0}}",
		"resize: {size: 30, method: bicubic}", "random_rotate: {degrees: 9, probability: 0.5}",
		"random_noise: {std: 0.1, into: y}", "random_gamma: {lower: 0.5, upper: 2}", "random_blur: {lower: 0, upper: 5}",
		"rand_augment", "color_jitter: {brightness: 0.4, contrast: 0.4, saturation: 0.4, hue: 0.1}", "random_erasing", preprocessOf(t, "timm"),
	} {
		runner, n := mustCompile(t, ops, field("x", image)).NewRunner(false), 0
		in, out := sample.Sample{Fields: []sample.Buffer{{Tensor: image}}}, tensor.Alloc(4*len(image.Data))
		samples := func() {
			for range 10 {
				n++
				values, err := runner.Bind(t.Context(), &in, random.Seed(0).With(n))
				if err != nil {
					t.Fatal(err)
				}
				for _, v := range values {
					v.WriteTo(out[:v.Bytes()])
				}
			}
		}
		if count := testing.AllocsPerRun(1, samples); count > 0 {
			t.Errorf("%s allocates %v times in 10 samples", ops, count)
		}
	}
}

func TestOnlyKeepsWhatOneFieldDependsOn(t *testing.T) {
	x := tensor.Of([]float32{3}, 1)
	chain := mustCompile(t, "rescale: {scale: 2, field: [a, b]}, expr: {field: d, value: a + c}, expr: {field: c, value: b}",
		field("a", x), field("b", x), field("c", x))
	only, needed := chain.Only(3)
	got, err := runOnce(t, only.NewRunner(false), 0, x, x, x)
	if err != nil || !slices.Equal(needed, []bool{true, false, true}) || floats(got[3])[0] != 9 || floats(got[1])[0] != 3 {
		t.Errorf("it needs %v, and gives %v with the error %v", needed, got, err)
	}
}

func TestPixelsOutsideTheWindowDoNotMatter(t *testing.T) {
	for _, op := range []string{"random_crop: {size: 9, padding: 4}", "crop_or_pad: [5, 40]", "random_resized_crop: 17", "random_zoom: 0.4",
		"random_zoom: {margin: 0.4, probability: 0.5}"} {
		image := noise(tensor.Uint8, 30, 31, 1)
		chain := mustCompile(t, op+", random_flip", field("x", image))
		for i, want := range run(t, chain, false, 20, image) {
			key, masked := random.Seed(0).With(i), image.Clone()
			window := chain.Window(0)(image.Type, key)
			for j := range masked.Data {
				if !geometry.Pt(j%31, j/31).In(window) {
					masked.Data[j] = 255
				}
			}
			if got, err := runOnce(t, chain.NewRunner(false), key, masked); err != nil || !bytes.Equal(got[0].Data, want[0].Data) {
				t.Fatalf("%s reads outside %v, or fails with %v", op, window, err)
			}
		}
	}
}
