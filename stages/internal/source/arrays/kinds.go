// Package arrays reads a dataset from .npy, .npz, safetensors and IDX files, like PyTorch's TensorDataset: each field is
// one array, and its first axis is the sample. A small or compressed array is loaded whole, and a large one is read a
// sample at a time.
package arrays

import (
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/source"
)

// Kinds lists the sources that this package provides.
func Kinds() []schema.Kind[source.Options] {
	return []schema.Kind[source.Options]{
		{Name: "arrays", Doc: "Reads .npy, .npz, safetensors and IDX files; the first axis is the sample.", New: func() source.Options { return new(options) }},
	}
}
