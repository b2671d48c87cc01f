// Package recipe reads how a published image model wants its pictures resized, cropped and scaled, from the files that
// timm and transformers keep beside the weights.
package recipe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/schema"
)

// Recipe is the steps that make a model's input from an 8-bit picture, in order. It is both a set of options in a spec
// and a stored value in JSON. A step whose option is zero is left out.
type Recipe struct {
	Resize      schema.Size2D        `spec:"resize" min:"1" json:"resize,omitzero" doc:"The size that the picture is stretched to."`
	ShorterSide int                  `spec:"shorter_side" min:"1" max:"65536" json:"shorter_side,omitzero" doc:"In place of resize: the length that the shorter side is scaled to. The longer one is rounded down."`
	Method      string               `spec:"method" default:"bilinear" enum:"bilinear,bicubic" json:"method" doc:"Pillow's filter of that name."`
	Crop        schema.Size2D        `spec:"crop" min:"1" json:"crop,omitzero" doc:"The size of the central part that is then kept."`
	CropAt      string               `spec:"crop_at" default:"floor" enum:"floor,even" json:"crop_at" doc:"How a crop's offset of half a pixel is rounded: down, as in transformers, or to an even number, as in timm."`
	Mean        schema.List[float64] `spec:"mean,required" json:"mean" doc:"What is taken from each channel's values, which run from 0 to 255. There are 1 or 3 channels."`
	Std         schema.List[float64] `spec:"std,required" above:"0" json:"std" doc:"What each channel is then divided by."`
}

// The values of Method and of CropAt.
const (
	Bilinear = "bilinear"
	Bicubic  = "bicubic"
	floor    = "floor"
	Even     = "even"
)

// maxSide is the longest side that a recipe may ask for.
const maxSide = 1 << 16

// Read finds the recipe of the model in a folder, which may be remote.
func Read(ctx context.Context, folder string) (Recipe, error) {
	config, err := readFile(ctx, folder, "config.json")
	if err != nil {
		return Recipe{}, err
	}
	var processor []byte
	if !isTimm(config) {
		if processor, err = readFile(ctx, folder, "preprocessor_config.json"); err != nil {
			return Recipe{}, err
		}
	}
	return parse(config, processor)
}

// readFile gives nil if there is no such file.
func readFile(ctx context.Context, folder, name string) (text []byte, err error) {
	const limit = 16 << 20 // A config.json may list tens of thousands of classes.
	err = storage.View(ctx, storage.Join(folder, name), func(r *io.SectionReader) error {
		if r.Size() > limit {
			return fmt.Errorf("%s is over %v, which is too large for a model's settings", name, schema.Bytes(limit))
		}
		text, err = io.ReadAll(r)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text, err
}

// parse takes the text of config.json and of preprocessor_config.json. Either may be nil.
func parse(config, processor []byte) (r Recipe, err error) {
	file := "config.json"
	switch {
	case isTimm(config):
		r, err = fromTimm(config)
	case processor != nil:
		file = "preprocessor_config.json"
		r, err = fromTransformers(processor, config)
	default:
		return r, errors.New("found neither transformers' preprocessor_config.json nor a config.json of timm's there; name an image model, or the folder that holds its files")
	}
	if err == nil {
		err = r.Validate()
	}
	if err != nil {
		return Recipe{}, fmt.Errorf("%s: %w", file, err)
	}
	return r, nil
}

// Validate checks the steps against each other.
func (r Recipe) Validate() error {
	sides := []int{r.Resize.H, r.Resize.W, r.ShorterSide, r.Crop.H, r.Crop.W}
	least := schema.Size2D{H: max(r.Resize.H, r.ShorterSide), W: max(r.Resize.W, r.ShorterSide)}
	switch {
	case slices.Min(sides) < 0 || slices.Max(sides) > maxSide || (r.Resize.H == 0) != (r.Resize.W == 0) || (r.Crop.H == 0) != (r.Crop.W == 0):
		return fmt.Errorf("every size must be from 1 to %d pixels", maxSide)
	case r.Resize.H > 0 && r.ShorterSide > 0:
		return errors.New("resize and shorter_side cannot both be given")
	case least.H > 0 && (r.Crop.H > least.H || r.Crop.W > least.W):
		return notImplemented("padding a picture of %d×%d for a crop of %d×%d", least.H, least.W, r.Crop.H, r.Crop.W)
	case len(r.Mean) != len(r.Std) || len(r.Mean) != 1 && len(r.Mean) != 3:
		return fmt.Errorf("the mean and the deviation need 1 or 3 numbers each, but have %d and %d", len(r.Mean), len(r.Std))
	case slices.Min(r.Std) <= 0 || slices.ContainsFunc(slices.Concat(r.Mean, r.Std), func(v float64) bool { return !(math.Abs(v) <= math.MaxFloat32) }):
		return errors.New("the mean and the deviation must be finite, and the deviation above 0")
	}
	return nil
}

func notImplemented(format string, args ...any) error {
	return fmt.Errorf(format+" is not implemented; write the steps with resize, crop_or_pad and normalize", args...)
}

// Channels is the number of channels that the model takes.
func (r Recipe) Channels() int { return len(r.Mean) }

// Resized gives the size of a picture before the crop.
func (r Recipe) Resized(height, width int) schema.Size2D {
	switch {
	case r.Resize.H > 0:
		return r.Resize
	case r.ShorterSide == 0 || min(height, width) == 0:
		return schema.Size2D{H: height, W: width}
	}
	return schema.Size2D{H: r.ShorterSide * height / min(height, width), W: r.ShorterSide * width / min(height, width)}
}

// CropOffset says where the crop starts along an axis that is longer than it by some pixels.
func (r Recipe) CropOffset(spare int) int {
	if r.CropAt == Even {
		return int(math.RoundToEven(float64(spare) / 2))
	}
	return spare / 2
}

// Options gives the recipe as a spec writes it.
func (r Recipe) Options() map[string]any {
	options := map[string]any{"method": r.Method, "crop_at": r.CropAt, "mean": []float64(r.Mean), "std": []float64(r.Std)}
	for key, size := range map[string]schema.Size2D{"resize": r.Resize, "crop": r.Crop} {
		if size.H > 0 {
			options[key] = []int{size.H, size.W}
		}
	}
	if r.ShorterSide > 0 {
		options["shorter_side"] = r.ShorterSide
	}
	return options
}

// onBytes turns a mean or a deviation of rescaled values into that of bytes, with a number for each channel.
// It rounds away the noise of the division, so that 0.485 becomes 123.675 in a stored spec.
func onBytes(values []float64, rescale float64, channels int) []float64 {
	if len(values) == 1 {
		values = slices.Repeat(values, channels)
	}
	scaled := make([]float64, len(values))
	for i, v := range values {
		scaled[i] = math.Round(v/rescale*1e9) / 1e9
	}
	return scaled
}

// beforeCrop is the length to which a side is resized, so that the crop keeps a share of it.
func beforeCrop(side int, share float64) (int, error) {
	if !(share >= 1.0/maxSide) {
		return 0, fmt.Errorf("crop_pct is %v, but must be above 0", share)
	}
	return max(int(float64(min(side, maxSide+1))/share), 1), nil
}
