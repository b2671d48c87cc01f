package recipe

import (
	"reflect"
	"strings"
	"testing"

	"github.com/pipe/pipe/schema"
)

// The tests of package op hold the recipes' results against timm's and transformers' own.

const vit = `{"model_type": "vit"}`

var refused = []struct{ config, processor, want string }{
	{`{"architecture": "x", "pretrained_cfg": {"crop_mode": "border"}}`, "", `config.json: the crop_mode "border" is not implemented`},
	{`{"architecture": "x", "interpolation": "lanczos"}`, "", `"lanczos" is not implemented`},
	{`{"pretrained_cfg": {"input_size": [3, 224, 256]}}`, "", "oblong input_size"},
	{`{"pretrained_cfg": {"input_size": [4, 224, 224]}}`, "", "input_size is [4 224 224]"},
	{`{"pretrained_cfg": {"input_size": [1, 28, 28]}}`, "", "mean has 3 numbers"},
	{`{"pretrained_cfg": {"crop_pct": 1.15}}`, "", "padding a picture of 194×194 for a crop of 224×224"},
	{`{"pretrained_cfg": {"crop_pct": -1}}`, "", "crop_pct is -1"},
	{`{"pretrained_cfg": {"mean": "grey"}}`, "", "mean cannot be a JSON string"},
	{vit, `{"do_pad": true}`, `preprocessor_config.json: the setting "do_pad" is not implemented`},
	{vit, `{"crop_pct": 0.9}`, `"crop_pct" is not implemented`},
	{vit, `{"resample": 1}`, "resample 1"},
	{vit, `{"size": {"shortest_edge": 8, "longest_edge": 9}}`, `size: "longest_edge" is not implemented`},
	{vit, `{"size": {"height": 8}}`, "size: it must be a number of pixels"},
	{vit, `{"size": 1000000}`, "from 1 to 65536"},
	{vit, `{"do_center_crop": true}`, "needs a crop_size"},
	{vit, `{"image_std": 0}`, "above 0"},
	{vit, `{"rescale_factor": 0}`, "finite"},
	{vit, `{"image_processor_type": "DetrImageProcessor"}`, `"DetrImageProcessor" is not implemented`},
	{vit, `{"size": 2`, "not valid JSON"},
	{"", `{}`, "no image_processor_type"},
	{`{"model_type": "bert"}`, "", "name an image model"},
}

func orNil(text string) []byte {
	if text == "" {
		return nil
	}
	return []byte(text)
}

func TestWhatIsNotImplementedIsRefusedByName(t *testing.T) {
	for _, c := range refused {
		if _, err := parse(orNil(c.config), orNil(c.processor)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %s gives %v, want %q", c.config, c.processor, err, c.want)
		}
	}
}

func TestConvNextStretchesToALargeSize(t *testing.T) {
	got, err := parse(nil, []byte(`{"image_processor_type": "ConvNextImageProcessorFast", "do_pad": false, "crop_size": null, "image_mean": 0.485}`))
	want := Recipe{
		Resize: schema.Size2D{H: 384, W: 384}, Method: Bicubic, CropAt: floor,
		Mean: []float64{123.675, 123.675, 123.675}, Std: []float64{127.5, 127.5, 127.5},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, with the error %v", got, err)
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range refused {
		f.Add(c.config, c.processor)
	}
	f.Add(`{"model_type": "dinov2"}`, `{"size": {"shortest_edge": 256}, "crop_size": [224, 200]}`)
	f.Fuzz(func(t *testing.T, config, processor string) {
		r, err := parse(orNil(config), orNil(processor))
		if err != nil || r.Resize.H+r.ShorterSide == 0 {
			return
		}
		if size := r.Resized(3, 500); size.H < max(r.Crop.H, 1) || size.W < max(r.Crop.W, 1) {
			t.Errorf("%+v resizes to %v", r, size)
		}
	})
}
