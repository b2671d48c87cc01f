package pipeline

import (
	"context"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/peek"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
)

// Peek gives the first count elements of one of a spec's datasets, or all if there are fewer. Only the data section
// needs to be free of faults.
func Peek(ctx context.Context, path string, o Options, dataset string, count int) ([]Element, error) {
	r, err := spec.NewRequest(path, spec.Options(o))
	if err != nil {
		return nil, err
	}
	return peek.Take(ctx, r, dataset, count)
}

// Element is one batch of a dataset if it is Batched, or else one sample. It has the names of its Samples, and its Fields.
type Element = result.Element

// Field is a tensor with a Name. [Values] gives its numbers.
type Field = result.Field

// Values gives a copy of a field's values, whatever their type.
func Values(f Field) []float64 { return tensor.View[float64](f.As(tensor.Float64).Data) }

// SaveElements writes elements to a .npz or a .safetensors, under the keys INDEX.FIELD, or draws them in a .png.
func SaveElements(path string, elements []Element) error {
	return peek.Save(path, elements)
}
