package op

import (
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

var segmentation = []sample.Field{
	{Name: "image", Type: tensor.Type{DType: tensor.Uint8, Shape: tensor.Shape{8, 8, 3}}},
	{Name: "mask", Type: tensor.Type{DType: tensor.Uint8, Shape: tensor.Shape{8, 8, 1}}},
	{Name: "label", Type: tensor.Type{DType: tensor.Int64, Shape: tensor.Shape{}}},
}

// wantFaults checks that there is one fault, with a position, for each fragment in order.
func wantFaults(t *testing.T, ops string, faults []schema.Fault, fragments []string) {
	t.Helper()
	matches := func(f schema.Fault, fragment string) bool { return f.Line > 0 && strings.Contains(f.Message, fragment) }
	if !slices.EqualFunc(faults, fragments, matches) {
		t.Errorf("%s: got %q, want %q", ops, faults, fragments)
	}
}

func TestOpsRefuseWhatTheyCannotDoAndNameTheFix(t *testing.T) {
	for ops, want := range map[string][]string{
		"rescale: {scale: 2, field: imag}":                        {`no field "imag"; did you mean "image"?`},
		"clip: {min: 0, field: [mask, mask]}":                     {"twice"},
		"clip":                                                    {"needs min, max or both"},
		"clip: {min: 1.2, max: 1.8}":                              {"has no uint8 value between"},
		"reshape: [5, -1], resize: 4, argmax":                     {"cannot make the 192 values of [8, 8, 3] into [5, ?]"},
		"reshape: [-1, -1], resize: {size: 4, field: label}":      {"at most one -1", "add a reshape"},
		"resize: 1000000":                                         {"over the limit"},
		"resize: {size: 4, method: nearest, antialias: true}":     {"cannot antialias"},
		"one_hot: 100000000":                                      {"over the limit"},
		"slice: {field: label}":                                   {"needs an axis"},
		"slice: {axis: -4}":                                       {"give one from 0 to 2"},
		"slice: 8":                                                {"keeps nothing of axis 0"},
		"slice: {start: -2, stop: 0}":                             {"leave it out to reach the end"},
		"slice: {field: [image, mask], into: y}":                  {"one slice for each"},
		"slice: {start: a, into: y}, argmax: y":                   {"whole number"},
		"standardize: label":                                      {"use normalize"},
		"remap: {values: {}}":                                     {"needs some values"},
		"remap: {values: {cat: 1}}":                               {`got "cat"`},
		"remap: {values: {1: 1, '+1': 2}}":                        {"the value 1 twice"},
		"remap: {values: {1: 3000000000}}":                        {"at most"},
		"argmax: label":                                           {"needs an axis"},
		"normalize: {mean: [1, 2], std: 1}":                       {"give 1 or 3"},
		"normalize: {field: [image, mask]}":                       {"one field at a time"},
		"crop_or_pad: {size: 9, fill: -1}":                        {"cannot fill uint8 with -1"},
		"crop_or_pad: {size: 9, fill: {mask: 255}}":               {`does not work on a field "mask"`},
		"expr: {field: y, value: y + labl}":                       {`"labl"; did you mean "label"`, `no field "y"`},
		"expr: {field: [a, b], value: label}":                     {"one expr for each"},
		"random_flip: {field: label}":                             {"add a reshape"},
		"random_rot90: label":                                     {"add a reshape"},
		"random_crop: {size: 9, field: [image, mask]}":            {`"image" cannot cut`, `"mask" cannot cut`},
		"resize: 6, random_crop: {size: 4, field: [image, mask]}": {"resize one of them first"},
		"random_resized_crop: {size: 4, scale: [1, 0.5]}":         {"as [least, greatest]"},
		"random_zoom: {margin: 0.1, nearest: depth}":              {`does not work on a field "depth"`},
		"random_rotate: {degrees: 9, fill: 0.5, field: mask}":     {"cannot fill uint8 with 0.5"},
		"random_elastic: {sigma: 1, field: label}":                {"add a reshape"},
		"random_flip: {probability: 50}":                          {"at most 1"},
		"random_noise: 25":                                        {"write 25/255"},
		"random_gamma: {lower: 2, upper: 1}":                      {"swap them"},
		"random_gamma: {lower: 0, upper: 1}":                      {"above 0"},
		"random_blur: {lower: 2, upper: 1}":                       {"swap them"},
		"random_blur: {lower: 1, upper: 2, field: label}":         {"add a reshape"},
		"random_brightness: 32":                                   {"write 32/255"},
		"random_contrast: {lower: 2, upper: 1}":                   {"lower 2 above upper 1"},
	} {
		_, c := compile(t, ops, segmentation...)
		wantFaults(t, ops, c.Faults.Errors(), want)
	}
}

func TestOpNeedsAFieldWhereThereIsNoDefault(t *testing.T) {
	const ops = "identity, delay: 1ms, rescale: 2"
	_, c := compile(t, ops, segmentation[1:]...)
	wantFaults(t, ops, c.Faults.Errors(), []string{"rescale needs the option field, since none of mask, label"})
}

func TestOpsThatWouldSpoilAMaskGetAWarning(t *testing.T) {
	for ops, want := range map[string][]string{
		"resize: {size: 4, field: [image, mask]}":                  {`blends the class numbers of "mask"`},
		"resize: {size: 4, method: nearest, field: [image, mask]}": nil,
		"resize: {size: 4, method: bicubic, field: mask}":          {"a bicubic resize blends"},
		"random_blur: {lower: 1, upper: 2, field: [image, mask]}":  {`random_blur blends the class numbers of "mask"`},
		"random_flip": {`moves "image" but not "mask"`},
		"random_rotate: {degrees: 9, field: mask}":                  {`moves "mask" but not "image"`},
		"random_flip: {field: [image, mask]}, random_brightness: 0": nil,
	} {
		_, c := compile(t, ops, segmentation...)
		wantFaults(t, ops, append(c.Faults.Errors(), c.Faults.Warnings()...), want)
	}
}

func TestOpsOnImagesOfUnknownSize(t *testing.T) {
	photo := sample.Field{Name: "image", Type: tensor.Type{DType: tensor.Uint8, Shape: tensor.Shape{tensor.Unknown, tensor.Unknown, 3}}}
	for ops, want := range map[string]string{
		"resize: [4, 5]":                                   "float32 [4, 5, 3]",
		"resize: {size: 4, keep_aspect: true}":             "float32 [?, ?, 3]",
		"random_crop: 9":                                   "uint8 [9, 9, 3]",
		"random_rotate: 9":                                 "float32 [?, ?, 3]",
		"crop_or_pad: [4, 6], random_rot90":                "uint8 [?, ?, 3]",
		"slice: 2, slice: {stop: 1, axis: 2}, standardize": "float32 [?, ?, 1]",
		"reshape: [-1, 3]":                                 "uint8 [?, 3]",
		"argmax, one_hot: 2":                               "float32 [?, ?, 2]",
		"expr: 'image[:100, 8, 1:]'":                       "float32 [?, 2]",
		"expr: 'image[:, -3:]'":                            "float32 [?, ?, 3]",
		"expr: 'mean(image, 0)'":                           "float32 [?, 3]",
	} {
		chain := mustCompile(t, ops, photo)
		if got := chain.Out[0].Type.String(); got != want {
			t.Errorf("%s gives %s, want %s", ops, got, want)
		}
		run(t, chain, false, 4, noise(tensor.Uint8, 10, 13, 3))
	}
	_, err := runOnce(t, mustCompile(t, "random_crop: 9", photo).NewRunner(false), 0, noise(tensor.Uint8, 8, 11, 3))
	if want := `random_crop of field "image" cannot cut [9, 9] out of [8, 11, 3]`; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}
