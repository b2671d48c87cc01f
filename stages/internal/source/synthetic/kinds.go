// Package synthetic provides sources that make up their samples and read no file, like torchvision's FakeData.
package synthetic

import (
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/source"
)

// Kinds lists the sources that this package provides.
func Kinds() []schema.Kind[source.Options] {
	return []schema.Kind[source.Options]{
		{Name: "generate", Doc: "Generates samples of constants or random numbers.", New: func() source.Options { return new(generate) }},
		{Name: "shapes", Doc: "Draws coloured shapes on noise, each with its mask and label.", New: func() source.Options { return new(shapes) }},
	}
}
