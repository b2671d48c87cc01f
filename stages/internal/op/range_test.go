package op

import (
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/stages/internal/sample"
)

func picture(name string, dtype tensor.DType) sample.Field {
	return sample.Field{Name: name, Type: tensor.Type{DType: dtype, Shape: tensor.Shape{8, 8, 3}}}
}

// wantWarning compiles ops, and wants one warning with this name and text, or none if the text is empty.
func wantWarning(t *testing.T, ops string, in sample.Field, name, text string) {
	t.Helper()
	_, c := compile(t, ops, in)
	got := c.Faults.Warnings()
	switch {
	case len(c.Faults.Errors()) > 0:
		t.Errorf("%s: %v", ops, c.Faults.Errors())
	case text == "" && len(got) > 0, text != "" && (len(got) != 1 || got[0].Name != name || !strings.Contains(got[0].Message, text)):
		t.Errorf("%s on %v warns %v, want %q", ops, in, got, text)
	}
}

func TestWarnsOfOptionsOnAnotherScale(t *testing.T) {
	photo, deep, mask := picture("image", tensor.Uint8), picture("image", tensor.Uint16), picture("mask", tensor.Uint8)
	const scaled, imageNet = "{rescale: 1/255}, ", "{normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}}"
	for _, c := range []struct {
		in        sample.Field
		ops, want string
	}{
		{photo, "{random_resized_crop: 4}, {random_brightness: 0.2}", "or write 51"},
		{photo, "{cast: float32}, random_flip, {random_brightness: 0.2}", "from 0 to 255"},
		{deep, "{resize: 4}, {random_brightness: 0.2}", "from 0 to 65535"},
		{photo, scaled + "{random_brightness: 32}", "drowns"},
		{photo, scaled + "{resize: 4}, {rescale: 1/255}", "scaled already"},
		{photo, "normalize, {rescale: 1/255}", "scaled already"},
		{deep, "{rescale: 1/255}, {random_brightness: 0.2}", "meant for 8 bits"},
		{photo, "{rescale: 255}", "multiplying by 255 leaves values from 0 to 65025; to divide, write 1/255"},
		{photo, "standardize, {rescale: 1/255}", "scaled already"},
		{photo, "{slice: {stop: 4, into: y}}, {rescale: {scale: 255, field: y}}", `field "y" holds values from 0 to 255`},
		{photo, "{resize: {size: 9, method: bicubic}}, " + imageNet, "put rescale: 1/255 before"},
		{photo, scaled + "{resize: {size: 9, method: bicubic}}, {rescale: 1/255}", "scaled already"},
		{photo, "{resize: 4}, {random_noise: 0.1}", "or write 25.5"},
		{photo, scaled + "{random_noise: 25}", "such as 25/255"},
		{photo, "{resize: 4}, {random_gamma: {lower: 1, upper: 2}}", "takes 1 for white"},
		{photo, scaled + "{random_noise: 0.1}, {random_blur: {lower: 1, upper: 2}}, {rescale: 1/255}", "scaled already"},
		{photo, imageNet, "put rescale: 1/255 before"},
		{photo, scaled + "{normalize: {mean: 127.5, std: 127.5}}", "meant for values up to 255"},
		{photo, "{resize: 4}, {clip: {min: 0, max: 1}}", "flattens"},
		{photo, scaled + "{clip: {min: 10, max: 200}}", "all the same"},
		{photo, scaled + "{random_brightness: 0.2}, {clip: {min: 0, max: 255}}", "never reaches"},
		{mask, scaled + "{threshold: 128}", "all 0"},
		{mask, "{threshold: 0}", "all 1"},
		{photo, "{threshold: 0.5}", "black from the rest"},
		{photo, scaled + "{random_rotate: {degrees: 10, fill: 128}}", "far outside"},
		{photo, "{resize: 4}, {crop_or_pad: {size: 9, fill: 0.5}}", "almost black"},
		{photo, scaled + "{cast: uint8}", "most of them 0"},
		{photo, "{cast: int8}", "from 0 to 127"},
		{deep, "{cast: uint8}", "from 0 to 255"},

		{photo, "{random_brightness: 0.2}, {resize: 4}, {random_brightness: 51}, {cast: uint8}", ""},
		{photo, scaled + "{random_brightness: 0.2}, {random_contrast: {lower: 0.5, upper: 2}}, {clip: {min: 0, max: 1}}, " + imageNet, ""},
		{photo, scaled + "{rescale: {scale: 255, offset: 0.5}}, {cast: uint8}, {normalize: {mean: 0, std: 255}}", ""},
		{photo, "{expr: image / 255}, {random_brightness: 0.2}, " + imageNet, ""},
		{photo, "{resize: {size: 9, method: bicubic}}, {clip: {min: 0, max: 255}}, {cast: uint8}, " + scaled + imageNet, ""},
		{photo, "{resize: {size: 9, method: bicubic}}, {threshold: 0}", ""},
		{photo, "{random_noise: 0.1}, {random_gamma: {lower: 0.5, upper: 2}}, " + scaled + imageNet, ""},
		{photo, scaled + "{random_noise: 0.5}, {random_gamma: {lower: 0.5, upper: 2}}, {clip: {min: 0, max: 1}}, " + imageNet, ""},
		{deep, "{rescale: 1/1023}, {random_noise: 0.1}, {random_gamma: {lower: 0.5, upper: 2}}, {random_brightness: 0.2}", ""},
		{deep, "{rescale: 1/1023}, {random_brightness: 0.2}, {clip: {min: 0, max: 1}}", ""},
		{deep, "{clip: {max: 255}}, {cast: uint8}, {rescale: 1/255}", ""},
		{picture("image", tensor.Float32), "{rescale: 1/255}, {random_brightness: 0.2}", ""},
		{mask, scaled + "{cast: int32}, {crop_or_pad: {size: 9, fill: 255}}", ""},
		{mask, "{clip: {max: 1}}, {threshold: 0.5}", ""},
		{picture("mask", tensor.Uint16), "{cast: uint8}", ""},
	} {
		wantWarning(t, c.ops, c.in, warning.WrongScale, c.want)
	}
}

func TestValuesStayInTheirRange(t *testing.T) {
	in := noise(tensor.Uint8, 8, 8, 3)
	copy(in.Data, []byte{0, 0, 0, 255, 255, 255})
	for _, ops := range []string{
		"{rescale: {scale: -2/255, offset: 1}}",
		"{resize: 5}, {random_brightness: 40}",
		"{cast: float32}, {random_contrast: {lower: 2, upper: 3}}",
		"{normalize: {mean: [10, 100, 200], std: [50, 20, 70]}}",
		"{rescale: 1/255}, {crop_or_pad: {size: 10, fill: -1}}, {random_rotate: {degrees: 40, fill: 2}}",
		"{rescale: 1/2}, {clip: {min: 3.5, max: 100.5}}, {cast: int16}",
		"{slice: 1}", "{threshold: 64}, {resize: {size: 29, method: bicubic}}", "{threshold: 9}, {remap: {values: {0: 7, 1: -2}}}",
		"{threshold: 64}, {random_noise: 3}", "{clip: {min: 50, max: 99}}, {random_noise: 0.2}", "{random_blur: {lower: 0, upper: 2}}",
		"{clip: {min: 50, max: 99}}, {random_gamma: {lower: 0.5, upper: 2}}", "{rescale: {scale: 1/100, offset: -0.5}}, {random_gamma: {lower: 0.5, upper: 2}}",
		"argmax", "{threshold: 9}", "{one_hot: 256}",
	} {
		chain, c := compile(t, ops, field("x", in))
		r := c.Range(chain.Out[0])
		for _, fields := range run(t, chain, false, 20, in) {
			if v := floats(fields[0]); !r.Strict() || float64(slices.Min(v)) < r.Low-1e-4 || float64(slices.Max(v)) > r.High+1e-4 {
				t.Fatalf("%s gave %v to %v, but promised %v", ops, slices.Min(v), slices.Max(v), r)
			}
		}
	}
}

// warningsOf runs ops on a few samples that all hold in, and gives the warnings that they draw.
func warningsOf(t *testing.T, ops string, in tensor.Tensor) (warnings []string) {
	t.Helper()
	runner := mustCompile(t, ops, field("x", in)).NewRunner(false)
	s := sample.Sample{Fields: []sample.Buffer{{Tensor: in}}, OnWarning: func(name, _, message string) { warnings = append(warnings, name+": "+message) }}
	for i := range 3 {
		values, err := runner.Bind(t.Context(), &s, random.Seed(0).With(i))
		if err != nil {
			t.Fatal(err)
		}
		values[0].materialize()
	}
	return warnings
}

func TestFirstSampleShowsTheScaleOfFloats(t *testing.T) {
	for ops, want := range map[string]int{
		"random_flip, {random_brightness: 0.2}":               1,
		"{normalize: {mean: 0.5, std: 0.5}}":                  1,
		"{random_noise: 0.1}":                                 1,
		"{random_gamma: {lower: 1, upper: 2}}":                1,
		"{random_brightness: 20}":                             0,
		"{rescale: 1/255}, {random_brightness: 0.2}":          0,
		"{expr: x / 255}, {normalize: {mean: 0.5, std: 0.5}}": 0,
	} {
		got := warningsOf(t, ops, noise(tensor.Float32, 8, 8, 3))
		if len(got) != want || want > 0 && (!strings.HasPrefix(got[0], "wrong_scale") || !strings.Contains(got[0], "from 0 to 255")) {
			t.Errorf("%s warns %q", ops, got)
		}
	}
}
