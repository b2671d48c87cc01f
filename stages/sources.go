package stages

import (
	"slices"

	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/source"
	"github.com/pipe/pipe/stages/internal/source/arrays"
	"github.com/pipe/pipe/stages/internal/source/command"
	"github.com/pipe/pipe/stages/internal/source/images"
	"github.com/pipe/pipe/stages/internal/source/synthetic"
	"github.com/pipe/pipe/stages/internal/source/tables"
	"github.com/pipe/pipe/stages/internal/source/text"
	"github.com/pipe/pipe/stages/internal/source/volumes"
)

// sources lists the built-in kinds of source, in the order of the reference.
func sources() schema.Registry[source.Options] {
	kinds := slices.Concat(synthetic.Kinds(), arrays.Kinds(), images.Kinds(), volumes.Kinds(), tables.Kinds(), text.Kinds(), command.Kinds(), []schema.Kind[source.Options]{
		{Name: "concat", Doc: "The samples of several sources, one source after the other.", New: func() source.Options { return new(concat) }},
		{Name: "zip", Doc: "The fields of several sources, side by side.", New: func() source.Options { return new(zip) }},
		{Name: "mix", Doc: "The samples of several sources, drawn by weight.", New: func() source.Options { return new(mix) }},
	})
	return schema.Registry[source.Options]{Noun: "source", Kinds: kinds}
}
