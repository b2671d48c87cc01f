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
)

// sources lists the built-in kinds of source, in the order of the reference.
func sources() schema.Registry[source.Options] {
	kinds := slices.Concat(synthetic.Kinds(), arrays.Kinds(), images.Kinds(), tables.Kinds(), text.Kinds(), command.Kinds())
	return schema.Registry[source.Options]{Noun: "source", Kinds: kinds}
}
