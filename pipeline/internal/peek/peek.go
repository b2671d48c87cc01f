// Package peek hands a dataset's batches to its caller, as iterating over a DataLoader does in PyTorch. It carries out
// Plan.Batches, and pipe peek, which saves the first batches as arrays or as a picture.
package peek

import (
	"context"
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
	"github.com/pipe/pipe/stages"
)

// Take gives the first count elements of one of a spec's datasets, or all if there are fewer.
func Take(ctx context.Context, r spec.Request, dataset string, count int) ([]result.Element, error) {
	r.Scope = spec.DataOnly
	p, err := r.Compile()
	if err != nil {
		return nil, err
	}
	data := p.Data[dataset]
	if data == nil {
		return nil, usage.Errorf("the spec has no data.%s to show with --data%s", dataset, suggest(p, dataset))
	}
	for _, fault := range p.Warnings {
		p.Log().Warn(fault.Error(), warning.Key, fault.Name)
	}
	var elements []result.Element
	err = read(ctx, data, stages.Options{Passes: 1, Limit: count, Logger: p.Log()}, func(e result.Element) bool {
		e.Samples, e.Fields = slices.Clone(e.Samples), slices.Clone(e.Fields)
		for i := range e.Fields {
			e.Fields[i].Tensor = e.Fields[i].Clone()
		}
		elements = append(elements, e)
		return true
	})
	if err != nil {
		return nil, err
	}
	return elements, nil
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
