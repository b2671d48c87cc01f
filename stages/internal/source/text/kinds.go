// Package text reads text files as one long run of tokens, and cuts it into the samples that a language model learns from.
// A small corpus is tokenized into memory. A large one is tokenized once, into the cache, and read from there.
package text

import (
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/source"
)

// Kinds lists the sources that this package provides.
func Kinds() []schema.Kind[source.Options] {
	return []schema.Kind[source.Options]{
		{Name: "text", Doc: "Cuts text files into runs of tokens, x, each with the tokens one place later, y.", New: func() source.Options { return new(options) }},
	}
}
