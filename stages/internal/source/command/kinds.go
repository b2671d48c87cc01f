// Package command reads a dataset from a program that writes its samples to stdout as .npy records, like PyTorch's
// IterableDataset or tf.data's from_generator. The program is started again for each pass.
package command

import (
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/source"
)

// Kinds lists the sources that this package provides.
func Kinds() []schema.Kind[source.Options] {
	return []schema.Kind[source.Options]{
		{Name: "command", Doc: "Runs a program that writes samples as .npy records, once for each pass.", New: func() source.Options { return new(options) }},
	}
}
