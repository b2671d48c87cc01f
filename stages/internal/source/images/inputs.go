package images

import (
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// ForInputs reads new pictures. They are converted to as many channels as the training samples had.
func ForInputs(in source.Inputs) source.Options {
	return &fieldOptions{ImageOptions: in.ImageOptions(), Fields: source.Entries(in, func(field sample.Field, paths source.Paths) (f imageField) {
		switch like := in.Like.(type) {
		case *fieldOptions:
			f, _ = like.Fields.Get(field.Name)
		case *folderOptions:
			f.Channels = like.Channels
		}
		if shape := field.Type.Shape; f.Channels == 0 && f.Colors == nil && f.Pages != "channels" {
			if len(shape) == 2 {
				f.Channels = 1
			} else if len(shape) == 3 && shape.Last() <= 4 {
				f.Channels = max(shape.Last(), 0)
			}
		}
		f.Path = paths
		return f
	})}
}
