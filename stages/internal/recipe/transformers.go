package recipe

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pipe/pipe/schema"
)

// processor holds the settings of one of transformers' image processors.
type processor struct {
	resizes, crops, rescales, normalizes bool
	size, cropSize                       size
	square                               bool // whether a size of one number is both sides, and not the shorter one
	resample                             int  // Pillow's number for the filter
	cropPct                              float64
	rescale                              float64
	mean, std                            numbers
}

const pillowBilinear, pillowBicubic = 2, 3

// defaults gives the settings that a class of processor has where its file is silent.
func defaults(class string) (processor, bool) {
	p := processor{resizes: true, rescales: true, normalizes: true, resample: pillowBicubic, rescale: 1.0 / 255, mean: numbers{0.5}, std: numbers{0.5}}
	switch class {
	case "ViT":
		p.size, p.square, p.resample = size{number: 224}, true, pillowBilinear
	case "DeiT":
		p.size, p.square, p.crops, p.cropSize = size{number: 256}, true, true, size{number: 224}
	case "ConvNext":
		p.size, p.cropPct = size{number: 384}, 0.875
	case "Bit":
		p.size, p.crops, p.cropSize = size{number: 224}, true, size{number: 224}
		p.mean, p.std = numbers{0.48145466, 0.4578275, 0.40821073}, numbers{0.26862954, 0.26130258, 0.27577711}
	default:
		return p, false
	}
	return p, true
}

// classOf names a model's processor, without the endings that its variants add. It also gives the name as it is written.
func classOf(text, config []byte) (class, written string) {
	var names struct {
		Processor string `json:"image_processor_type"`
		Extractor string `json:"feature_extractor_type"`
		Model     string `json:"model_type"`
	}
	_ = json.Unmarshal(config, &names) // The model's own file is only a fallback, and may be absent.
	_ = json.Unmarshal(text, &names)   // The caller reports what is wrong with this one.
	if class = cmp.Or(names.Processor, names.Extractor); class == "" {
		return map[string]string{"vit": "ViT", "deit": "DeiT", "resnet": "ConvNext", "convnext": "ConvNext", "dinov2": "Bit"}[names.Model], names.Model
	}
	written = class
	for _, ending := range []string{"Fast", "Pil", "ImageProcessor", "FeatureExtractor"} {
		class = strings.TrimSuffix(class, ending)
	}
	return class, written
}

// inert lists the keys that do not change the values which a processor gives for an RGB picture.
var inert = []string{
	"image_processor_type", "feature_extractor_type", "processor_class", "_processor_class", "_valid_processor_keys", "transformers_version",
	"do_convert_rgb", "data_format", "input_data_format", "device", "return_tensors", "disable_grouping",
}

func fromTransformers(text, config []byte) (Recipe, error) {
	var settings map[string]json.RawMessage
	if err := json.Unmarshal(text, &settings); err != nil {
		return Recipe{}, explain(err)
	}
	class, written := classOf(text, config)
	p, known := defaults(class)
	switch {
	case written == "":
		return Recipe{}, errors.New("it has no image_processor_type, and no config.json beside it has a model_type; add one of them")
	case !known:
		return Recipe{}, notImplemented("the image processor of %q", written)
	}
	targets := map[string]any{
		"do_resize": &p.resizes, "size": &p.size, "default_to_square": &p.square, "resample": &p.resample,
		"do_center_crop": &p.crops, "crop_size": &p.cropSize, "do_rescale": &p.rescales, "rescale_factor": &p.rescale,
		"do_normalize": &p.normalizes, "image_mean": &p.mean, "image_std": &p.std,
	}
	if class == "ConvNext" {
		targets["crop_pct"] = &p.cropPct
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		switch value, target := settings[key], targets[key]; {
		case string(value) == "null" || slices.Contains(inert, key):
		case target != nil:
			if err := json.Unmarshal(value, target); err != nil {
				return Recipe{}, fmt.Errorf("%s: %w", key, explain(err))
			}
		case strings.HasPrefix(key, "do_") && string(value) == "false":
		default:
			return Recipe{}, notImplemented("the setting %q", key)
		}
	}
	r, err := p.recipe()
	if err == nil && class == "ConvNext" && p.resizes {
		err = p.resizeAsConvNext(&r)
	}
	return r, err
}

func (p processor) recipe() (Recipe, error) {
	if !p.rescales {
		p.rescale = 1
	}
	if !p.normalizes {
		p.mean, p.std = numbers{0}, numbers{1}
	}
	r := Recipe{Method: Bilinear, CropAt: floor, Mean: onBytes(p.mean, p.rescale, 3), Std: onBytes(p.std, p.rescale, 3)}
	if p.resizes {
		r.Resize, r.ShorterSide = p.size.resolve(p.square)
		if p.resample == pillowBicubic {
			r.Method = Bicubic
		} else if p.resample != pillowBilinear {
			return r, notImplemented("resample %d, which is neither bilinear (2) nor bicubic (3),", p.resample)
		}
	}
	if p.crops {
		if r.Crop, _ = p.cropSize.resolve(true); r.Crop.H == 0 {
			return r, errors.New("do_center_crop needs a crop_size with a height and a width")
		}
	}
	return r, nil
}

// resizeAsConvNext reads the size as the side of a square result, which is cropped if it is small and else stretched to.
func (p processor) resizeAsConvNext(r *Recipe) (err error) {
	const leastStretched = 384
	side := r.ShorterSide
	square := schema.Size2D{H: side, W: side}
	switch {
	case side == 0:
		return errors.New("size needs a shortest_edge")
	case side >= leastStretched:
		r.Resize, r.ShorterSide = square, 0
		return nil
	case p.crops && r.Crop != square:
		return notImplemented("do_center_crop after the crop of crop_pct")
	}
	r.Crop = square
	r.ShorterSide, err = beforeCrop(side, p.cropPct)
	return err
}

// size is written as a number, as [height, width], or as an object. Only one of its fields is set.
type size struct {
	number, shortest int
	sides            schema.Size2D
}

func (s *size) UnmarshalJSON(text []byte) error {
	var (
		pair  []int
		named map[string]*int
	)
	*s = size{}
	switch {
	case json.Unmarshal(text, &s.number) == nil:
	case json.Unmarshal(text, &pair) == nil && len(pair) == 2:
		s.sides = schema.Size2D{H: pair[0], W: pair[1]}
	case json.Unmarshal(text, &named) == nil:
		targets := map[string]*int{"height": &s.sides.H, "width": &s.sides.W, "shortest_edge": &s.shortest}
		for _, key := range slices.Sorted(maps.Keys(named)) {
			if named[key] == nil {
				continue
			}
			if targets[key] == nil {
				return notImplemented("%q", key)
			}
			*targets[key] = *named[key]
		}
	}
	if (s.number > 0 || s.shortest > 0) == (min(s.sides.H, s.sides.W) > 0) {
		return errors.New("it must be a number of pixels, a height and a width, or a shortest_edge")
	}
	return nil
}

// resolve gives either both sides or the shorter one.
func (s size) resolve(square bool) (sides schema.Size2D, shorter int) {
	if square && s.number > 0 {
		return schema.Size2D{H: s.number, W: s.number}, 0
	}
	return s.sides, s.number + s.shortest
}

// numbers is written as a list, or as one number for all channels.
type numbers []float64

func (n *numbers) UnmarshalJSON(text []byte) error {
	var one float64
	if json.Unmarshal(text, &one) == nil {
		*n = numbers{one}
		return nil
	}
	return json.Unmarshal(text, (*[]float64)(n))
}

// explain rewords an error of package json that speaks of Go's types.
func explain(err error) error {
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %s", cmp.Or(e.Field, "it"), e.Value)
	}
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("it is not valid JSON: %w", err)
	}
	return err
}
