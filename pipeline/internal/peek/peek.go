// Package peek carries out pipe peek. It takes the first batches of a dataset, as next(iter(loader)) does in PyTorch, and
// saves them as arrays or as a picture.
package peek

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
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/sheet"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// Take gives the first count elements of one of a spec's datasets, or all if there are fewer.
func Take(ctx context.Context, r spec.Request, dataset string, count int) ([]result.Element, error) {
	r.DataOnly = true
	p, err := r.Compile()
	if err != nil {
		return nil, err
	}
	data := p.Data[dataset]
	if data == nil {
		present := slices.DeleteFunc(slices.Clone(spec.Datasets), func(name string) bool { return p.Data[name] == nil })
		return nil, usage.Errorf("the spec has no data.%s to show with --data%s", dataset, schema.Suggest(dataset, present))
	}
	for _, fault := range p.Warnings {
		p.Log().Warn(fault.Error(), warning.Key, fault.Name)
	}
	return read(ctx, data, stages.Options{Passes: 1, Limit: count, Logger: p.Log()})
}

func read(ctx context.Context, data *stages.Dataset, o stages.Options) (elements []result.Element, err error) {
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
		e := result.Element{Batched: data.BatchSize() > 0}
		for _, index := range batch.Indices {
			e.Samples = append(e.Samples, data.SampleName(index))
		}
		for i, field := range data.Fields() {
			e.Fields = append(e.Fields, result.Field{Name: field.Name, Tensor: batch.Fields[i].Clone()})
		}
		elements = append(elements, e)
	}
}

// Save writes elements to a .npz or a .safetensors, under the keys INDEX.FIELD, or draws them in a .png.
func Save(path string, elements []result.Element) error {
	if err := usage.CheckLocal(path); err != nil {
		return err
	}
	var named []result.Field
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
			return usage.Wrap(err)
		}
		return folder.Write(path, func(w io.Writer) error { return png.Encode(w, picture) })
	default:
		return usage.Errorf("elements cannot be saved as %q; use .png, .npz or .safetensors", extension)
	}
}

func samplesOf(elements []result.Element) (samples []sheet.Sample) {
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
