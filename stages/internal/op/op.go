// Package op holds the ops that a map stage applies to samples: the counterpart of torchvision's transforms.
//
// Ops are lazy. Binding a chain to a sample only fixes each result's type and draws its random numbers. Values are
// computed when the last op is asked for a run of elements, and it asks the op before it for only what it needs.
// So a chain makes one pass over a sample, in runs that fit the cache, and what a crop drops is never computed.
package op

import (
	"context"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Registry lists the kinds of op.
func Registry() schema.Registry[Op] {
	return schema.Registry[Op]{Noun: "op", Kinds: []schema.Kind[Op]{
		{Name: "identity", Doc: "Changes nothing.", New: func() Op { return new(identity) }},
		{Name: "delay", Doc: "Sleeps for each sample, to simulate slow storage.", New: func() Op { return new(delay) }},
		{Name: "cast", Doc: "Changes the element type. Casting to an integer truncates towards zero.", New: func() Op { return new(cast) }},
		{Name: "reshape", Doc: "Gives the same values another shape.", New: func() Op { return new(reshape) }},
		{Name: "transpose", Doc: "Reorders the axes, as in moving the channels of an image last.", New: func() Op { return new(transpose) }},
		{Name: "slice", Doc: "Keeps a part of one axis, as x[start:stop] does in Python.", New: func() Op { return new(slice) }},
		{Name: "clip", Doc: "Clamps values to a range.", New: func() Op { return new(clip) }},
		{Name: "rescale", Doc: "Gives x·scale + offset, as float32.", New: func() Op { return new(rescale) }},
		{Name: "normalize", Doc: "Gives (x − mean) / std, as float32.", New: func() Op { return new(normalize) }},
		{Name: "standardize", Doc: "Gives each channel of each sample mean 0 and deviation 1, as float32. A constant channel gives 0.", New: func() Op { return new(standardize) }},
		{Name: "resize", Doc: "Scales an image or a volume to a size.", New: func() Op { return new(resize) }},
		{Name: "crop_or_pad", Doc: "Centres an image or a volume in a fixed frame, cutting or filling each axis.", New: func() Op { return new(cropOrPad) }},
		{Name: "preprocess", Doc: "Resizes, crops and scales a picture as a pretrained model expects, to float32.", New: func() Op { return new(preprocess) }},
		{Name: "threshold", Doc: "Gives 1 where the value is at least `at`, else 0, as int32.", New: func() Op { return new(threshold) }},
		{Name: "remap", Doc: "Replaces each whole number by another, as int32, such as a mask's greys by class numbers.", New: func() Op { return new(remap) }},
		{Name: "one_hot", Doc: "Turns class numbers into float32 rows of zeros and a one.", New: func() Op { return new(oneHot) }},
		{Name: "argmax", Doc: "Gives the index of the largest value along the last axis, as int32.", New: func() Op { return new(argmax) }},
		{Name: "largest_component", Doc: "Keeps the largest connected part of each class in a mask, and makes the rest 0.", New: func() Op { return new(largestComponent) }},
		{Name: "expr", Doc: "Computes an expression over the fields, as float32.", New: func() Op { return new(expression) }},
		{Name: "random_flip", Doc: "Flips each image with probability 0.5.", New: func() Op { return new(randomFlip) }},
		{Name: "random_crop", Doc: "Crops a region of fixed size at a random position.", New: func() Op { return new(randomCrop) }},
		{Name: "random_resized_crop", Doc: "Crops a region of random area and aspect ratio, and resizes it.", New: func() Op { return new(randomResizedCrop) }},
		{Name: "random_zoom", Doc: "Cuts a random share off each side, and resizes back.", New: func() Op { return new(randomZoom) }},
		{Name: "random_rot90", Doc: "Rotates an image by a random multiple of 90 degrees.", New: func() Op { return new(randomRot90) }},
		{Name: "random_rotate", Doc: "Rotates an image about its centre by a random angle.", New: func() Op { return new(randomRotate) }},
		{Name: "random_elastic", Doc: "Applies a smooth random elastic deformation.", New: func() Op { return new(randomElastic) }},
		{Name: "random_brightness", Doc: "Adds one random amount to every value.", New: func() Op { return new(randomBrightness) }},
		{Name: "random_contrast", Doc: "Scales each channel about its mean by one random factor.", New: func() Op { return new(randomContrast) }},
		{Name: "random_gamma", Doc: "Raises every value, as a share of white, to one random power.", New: func() Op { return new(randomGamma) }},
		{Name: "random_noise", Doc: "Adds Gaussian noise, drawn for each value.", New: func() Op { return new(randomNoise) }},
		{Name: "random_blur", Doc: "Blurs an image with a Gaussian of random width.", New: func() Op { return new(randomBlur) }},
		{Name: "color_jitter", Doc: "Changes a picture's brightness, contrast, saturation and hue by random amounts, in a random order.", New: func() Op { return new(colorJitter) }},
		{Name: "rand_augment", Doc: "Makes a few changes to a picture, each drawn from RandAugment's fourteen moves and changes of colour.", New: func() Op { return new(randAugment) }},
		{Name: "random_erasing", Doc: "Fills a rectangle of random size and place.", New: func() Op { return new(randomErasing) }},
	}}
}

// Op is an op's options. It is applied to each of its fields separately.
type Op interface {
	fields() []string
	traits() trait
	// output gives the type of the result. It is called again whenever the length of an unknown axis changes.
	// An error continues the sentence "crop_or_pad of field x".
	output(in sample.Field) (tensor.Type, error)
	// newNode makes the state that one worker needs to apply the op to one field.
	newNode(in sample.Field) node
}

// trait is a set of facts about an op.
type trait uint8

const (
	isRandom      trait = 1 << iota // it draws random numbers
	isGeometric                     // it moves pixels at random, so an image's mask has to follow
	needsSameSize                   // its random numbers are in pixels, so all its fields must have the same size
	keepsBytes                      // its result has the same bytes as its input
	keepsRange                      // its result's values lie between those of its input
	takesVolumes                    // it works in three dimensions on a volume
	perSample                       // it acts on the sample as a whole, so any one field will do
)

// Target is the option that every op has. Embed it last: a shorthand sets the first option.
type Target struct {
	Field schema.List[string] `spec:"field" doc:"The field or fields to work on. The default is the only field, else image or x."`
}

func (t Target) fields() []string { return t.Field }
func (Target) traits() trait      { return 0 }

// node computes one op's result for one field, sample after sample.
type node interface {
	// bind starts on a sample.
	bind(b binding) error
	// read computes as many elements of the result as fit in dst, starting at the flat index from.
	// It returns dst, or other memory that already holds them, which stays valid until the next read.
	read(dst []byte, from int) []byte
}

// binding is what a node is given for one sample.
type binding struct {
	ctx     context.Context
	in, out *Value     // out's type is already set
	key     random.Key // the same for all of an op's fields
	volume  bool       // as in sample.Field
	runner  *Runner
}
