package recipe

import (
	"encoding/json"
	"fmt"

	"github.com/pipe/pipe/schema"
)

// timmSettings are all of a pretrained_cfg that timm's own transform for evaluation reads.
type timmSettings struct {
	InputSize     []int     `json:"input_size"` // channels, height, width
	Interpolation string    `json:"interpolation"`
	CropPct       float64   `json:"crop_pct"`
	CropMode      string    `json:"crop_mode"`
	Mean          []float64 `json:"mean"`
	Std           []float64 `json:"std"`
}

// isTimm reports whether a config.json is timm's. Those of transformers have architectures, in the plural.
func isTimm(config []byte) bool {
	var keys struct {
		Architecture string          `json:"architecture"`
		Settings     json.RawMessage `json:"pretrained_cfg"`
	}
	return json.Unmarshal(config, &keys) == nil && (keys.Architecture != "" || keys.Settings != nil)
}

func fromTimm(config []byte) (Recipe, error) {
	s := timmSettings{
		InputSize: []int{3, 224, 224}, Interpolation: Bicubic, CropPct: 0.875, CropMode: "center",
		Mean: []float64{0.485, 0.456, 0.406}, Std: []float64{0.229, 0.224, 0.225},
	}
	var outer struct {
		Settings json.RawMessage `json:"pretrained_cfg"`
	}
	if json.Unmarshal(config, &outer) == nil && outer.Settings != nil { // Older files have the settings at the top.
		config = outer.Settings
	}
	if err := json.Unmarshal(config, &s); err != nil {
		return Recipe{}, explain(err)
	}
	switch size := s.InputSize; {
	case len(size) != 3 || size[0] != 1 && size[0] != 3 || min(size[1], size[2]) < 1:
		return Recipe{}, fmt.Errorf("input_size is %v, but must be 1 or 3 channels, a height and a width", size)
	case s.Interpolation != Bilinear && s.Interpolation != Bicubic:
		return Recipe{}, notImplemented("the interpolation %q", s.Interpolation)
	case s.CropMode != "center" && s.CropMode != "squash":
		return Recipe{}, notImplemented("the crop_mode %q", s.CropMode)
	case s.CropMode == "center" && size[1] != size[2]:
		return Recipe{}, notImplemented("the crop_mode center with the oblong input_size %v", size)
	}
	channels, crop := s.InputSize[0], schema.Size2D{H: s.InputSize[1], W: s.InputSize[2]}
	r := Recipe{Method: s.Interpolation, Crop: crop, CropAt: Even, Mean: onBytes(s.Mean, 1.0/255, channels), Std: onBytes(s.Std, 1.0/255, channels)}
	if r.Channels() != channels {
		return r, fmt.Errorf("mean has %d numbers, but input_size has %d channels", len(s.Mean), channels)
	}
	height, err := beforeCrop(crop.H, s.CropPct)
	if s.CropMode == "center" || err != nil {
		r.ShorterSide = height
		return r, err
	}
	width, err := beforeCrop(crop.W, s.CropPct)
	r.Resize = schema.Size2D{H: height, W: width}
	return r, err
}
