// Package images reads a dataset from image files: a folder for each class, like torchvision's ImageFolder, or a folder,
// glob or TIFF stack for each field, such as images and their masks. It reads a few headers before the run, and decodes
// each image only when a worker asks for it.
package images

import (
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/source"
)

// Kinds lists the sources that this package provides.
func Kinds() []schema.Kind[source.Options] {
	return []schema.Kind[source.Options]{
		{Name: "images", Doc: "Reads image files: a stack, a folder or a glob for each field.", New: func() source.Options { return new(fieldOptions) }},
		{Name: "image_folder", Doc: "Reads a folder of images for each class, as the fields image and label.", New: func() source.Options { return new(folderOptions) }},
	}
}
