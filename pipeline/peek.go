package pipeline

import (
	"context"
	"errors"
	"fmt"
	"image/png"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/format/npy"
	"github.com/pipe/pipe/internal/format/safetensors"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/sheet"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// Element is one batch of a dataset, or one sample if it has no batch stage.
type Element struct {
	Samples []string // their files, or else their indices in the source
	Batched bool
	Fields  []Field
}

// Field is a named tensor.
type Field = safetensors.Named

// Peek gives the first count elements of one of a spec's datasets, or all if there are fewer. Only the data section
// needs to be free of faults.
func Peek(ctx context.Context, path string, o Options, dataset string, count int) ([]Element, error) {
	r, err := newRecipe(path, o)
	if err != nil {
		return nil, err
	}
	r.dataOnly = true
	p, err := r.compile()
	if err != nil {
		return nil, err
	}
	data := p.data[dataset]
	if data == nil {
		present := slices.DeleteFunc(slices.Clone(datasetNames), func(name string) bool { return p.data[name] == nil })
		return nil, usagef("the spec has no data.%s to show with --data%s", dataset, schema.Suggest(dataset, present))
	}
	for _, warning := range p.warnings {
		r.options.Logger.Warn(warning.Error())
	}
	return peek(ctx, data, stages.Options{Passes: 1, Limit: count, Logger: r.options.Logger})
}

func peek(ctx context.Context, data *stages.Dataset, o stages.Options) (elements []Element, err error) {
	it, err := data.Open(ctx, o)
	if err != nil {
		return nil, err
	}
	defer it.Close()
	for {
		batch, err := it.Next(ctx)
		if errors.Is(err, io.EOF) {
			return elements, nil
		} else if err != nil {
			return nil, err
		}
		e := Element{Batched: data.BatchSize() > 0}
		for _, index := range batch.Indices {
			e.Samples = append(e.Samples, data.SampleName(index))
		}
		for i, field := range data.Fields() {
			e.Fields = append(e.Fields, Field{Name: field.Name, Tensor: batch.Fields[i].Clone()})
		}
		elements = append(elements, e)
	}
}

// Values gives a copy of a field's values, whatever their type.
func Values(f Field) []float64 { return tensor.View[float64](f.As(tensor.Float64).Data) }

// SaveElements writes elements to a .npz or a .safetensors, under the keys INDEX.FIELD, or draws them in a .png.
func SaveElements(path string, elements []Element) error {
	var named []Field
	var names []string
	var tensors []tensor.Tensor
	for i, e := range elements {
		for _, field := range e.Fields {
			field.Name = fmt.Sprint(i, ".", field.Name)
			named, names, tensors = append(named, field), append(names, field.Name), append(tensors, field.Tensor)
		}
	}
	switch extension := strings.ToLower(filepath.Ext(path)); extension {
	case ".safetensors":
		return folder.Write(path, func(w io.Writer) error { return safetensors.Write(w, named, nil) })
	case ".npz":
		return folder.Write(path, func(w io.Writer) error { return npy.WriteZip(w, names, tensors) })
	case ".png":
		picture, err := sheet.Draw(samplesOf(elements))
		if err != nil {
			return usageError{err}
		}
		return folder.Write(path, func(w io.Writer) error { return png.Encode(w, picture) })
	default:
		return usagef("elements cannot be saved as %q; use .png, .npz or .safetensors", extension)
	}
}

func samplesOf(elements []Element) (samples []sheet.Sample) {
	for _, e := range elements {
		for i, name := range e.Samples {
			sample := sheet.Sample{Caption: filepath.Base(name)}
			for _, field := range e.Fields {
				if e.Batched {
					field.Tensor = field.Row(i)
				}
				sample.Fields = append(sample.Fields, sheet.Field{Name: field.Name, Tensor: field.Tensor})
			}
			samples = append(samples, sample)
		}
	}
	return samples
}
