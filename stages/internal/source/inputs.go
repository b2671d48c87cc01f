package source

import (
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Inputs asks for a source of new files, which gives a trained model some fields as its own source did.
type Inputs struct {
	// Like is the source that the model was validated on, which may be of any kind. It is nil if there were several.
	Like Options
	// Fields are those to give. A type is that of the training samples, or zero if it is not known.
	Fields []sample.Field
	// Paths has the files of each field.
	Paths []Paths
}

// ImageOptions gives those of the source that the inputs are like, or else the defaults.
func (in Inputs) ImageOptions() ImageOptions {
	if like, ok := in.Like.(interface{ imageOptions() ImageOptions }); ok {
		return like.imageOptions()
	}
	return ImageOptions{Decoder: "auto", EXIF: true}
}

func (o ImageOptions) imageOptions() ImageOptions { return o }

// Entries makes the option fields of a source.
func Entries[T any](in Inputs, value func(field sample.Field, paths Paths) T) (fields schema.Map[T]) {
	for i, f := range in.Fields {
		fields = append(fields, schema.Entry[T]{Name: f.Name, Value: value(f, in.Paths[i])})
	}
	return fields
}
