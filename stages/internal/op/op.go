// Package op holds the ops that a map stage applies to samples.
//
// Ops are lazy. Binding a chain to a sample only fixes each result's type and draws its random numbers. Values are
// computed when the last op is asked for a run of elements, and asks the op before it for just what it needs.
// A chain thus makes one pass, a cache-sized run at a time, and whatever a crop drops is never computed.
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
		kind[identity]("identity", "Changes nothing."),
		kind[delay]("delay", "Sleeps for each sample, to stand for slow storage."),
		kind[cast]("cast", "Changes the element type. On the way to an integer, values are cut towards zero."),
		kind[reshape]("reshape", "Gives the same values another shape."),
		kind[clip]("clip", "Holds values to a range."),
		kind[rescale]("rescale", "Gives x·scale + offset, as float32."),
		kind[normalize]("normalize", "Gives (x − mean) / std, as float32."),
		kind[resize]("resize", "Scales an image to a size."),
		kind[cropOrPad]("crop_or_pad", "Centres an image in a fixed frame, cutting or filling each axis."),
		kind[threshold]("threshold", "Gives 1 where the value is at least `at`, else 0, as int32."),
		kind[oneHot]("one_hot", "Turns class numbers into float32 rows of zeros and a one."),
		kind[argmax]("argmax", "Gives the place of the greatest value along the last axis, as int32."),
		kind[expression]("expr", "Computes an expression over the fields, as float32."),
		kind[randomFlip]("random_flip", "Mirrors half of the images."),
		kind[randomCrop]("random_crop", "Cuts a piece of fixed size from a random place."),
		kind[randomResizedCrop]("random_resized_crop", "Cuts a piece of random area and proportions, and resizes it."),
		kind[randomZoom]("random_zoom", "Cuts a random share off each side, and resizes back."),
		kind[randomRot90]("random_rot90", "Turns an image by 0 to 3 quarter turns."),
		kind[randomRotate]("random_rotate", "Turns an image about its centre by a random angle."),
		kind[randomElastic]("random_elastic", "Bends an image smoothly."),
		kind[randomBrightness]("random_brightness", "Adds one random amount to every value."),
		kind[randomContrast]("random_contrast", "Scales each channel about its mean by one random factor."),
	}}
}

func kind[T any, P interface {
	*T
	Op
}](name, doc string) schema.Kind[Op] {
	return schema.Kind[Op]{Name: name, Doc: doc, New: func() Op { return P(new(T)) }}
}

// Op is an op's options. It is applied to each of its fields apart.
type Op interface {
	fields() []string
	traits() trait
	// output gives the type of the result. It is asked again for each size that an unknown axis takes.
	// An error continues the sentence "crop_or_pad of field x".
	output(in sample.Field) (tensor.Type, error)
	// newNode makes the state that one worker needs to apply the op to one field.
	newNode(in sample.Field) node
}

// trait is a set of facts about an op.
type trait uint8

const (
	draws    trait = 1 << iota // it is random
	moves                      // it moves pixels at random, so an image's mask has to follow
	inPixels                   // its draws count pixels, so its fields must be of one size
	passive                    // its result has the same bytes as its input
	ambient                    // it acts on the sample as a whole, so any one field will do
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
	// read gives as many elements of the result as dst has room for, from a flat position on.
	// It returns dst, or other memory that already holds them, which stays valid until the next read.
	read(dst []byte, from int) []byte
}

// binding is a node's part in one sample.
type binding struct {
	ctx     context.Context
	in, out *Value     // out has its type already
	key     random.Key // the same for all of an op's fields
	runner  *Runner
}
