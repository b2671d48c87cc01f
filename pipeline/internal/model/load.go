package model

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
)

// WeightsFile names stored weights.
type WeightsFile struct {
	schema.Place
	Path   schema.Path         `spec:"path,required" doc:"A safetensors file, or a state dict that torch.save wrote."`
	Skip   schema.List[string] `spec:"skip" doc:"Layers and parameters that keep their init."`
	Layout string              `spec:"layout" default:"keras" enum:"keras,torch" doc:"Whose names and layouts the tensors have."`
	Rename renames             `spec:"rename" doc:"New starts for the names in the file, such as features.0: conv. A * stands for any text."`
}

// Check checks the patterns of rename.
func (f *WeightsFile) Check(faults *schema.Faults) { checkRenames(f.Rename, faults) }

func (f *WeightsFile) isTorch() bool { return f.Layout == "torch" }

// Start is the file that the spec starts from, or nil.
func (m *Model) Start() *WeightsFile { return m.spec.Weights }

func (f *WeightsFile) skips(name string) bool {
	return slices.ContainsFunc(f.Skip, func(skip string) bool { return within(name, skip) })
}

func within(name, group string) bool { return name == group || strings.HasPrefix(name, group+".") }

// CheckFile compares the header of a file with the Weights of a model that has been built.
func (m *Model) CheckFile(f *WeightsFile, faults *schema.Faults) {
	for i, skip := range f.Skip {
		names := slices.Concat(m.Names(), m.spec.Parameters.Names())
		if !slices.ContainsFunc(names, func(name string) bool { return within(name, skip) }) {
			faults.Errorf(f.At("skip").Item(i), "there is no layer %q to skip%s", skip, schema.Suggest(skip, names))
		}
	}
	at := f.At("path")
	file, err := m.open(context.Background(), f)
	if err != nil {
		faults.Errorf(at, "%v", err)
		return
	}
	defer file.Close()
	if file.looksLikeTorch() && f == m.Start() && slices.ContainsFunc(m.Weights, file.lacks) {
		faults.Errorf(at, "the file's tensors are named as PyTorch's are; write weights: {path: …, layout: torch}")
		return
	}

	var missing []string
	for _, w := range m.Weights {
		if form, ok := file.find(w); !file.loads(w) {
			continue
		} else if !ok {
			missing = append(missing, form.name)
		} else if err := file.check(w); err != nil {
			faults.Errorf(at, "%v; to start that layer afresh, add skip: [%s]", err, w.Layer)
		}
	}
	if len(missing) > 0 {
		faults.Errorf(at, "the file has no %s; rename the layers to match it, or list them in skip", some(missing))
	}
	if unused := file.unused(); len(unused) > 0 {
		faults.NamedWarnf(warning.UnusedWeights, at, "the model does not use the file's %s", some(unused))
	}
	if f.isTorch() {
		m.warnOfTorchDefaults(f, faults)
	}
}

func some(names []string) string {
	const shown = 4
	if len(names) > shown {
		return fmt.Sprintf("%q and %d more", names[:shown], len(names)-shown)
	}
	return fmt.Sprintf("%q", names)
}

// Load hands each weight to store, one at a time: from the file, or else from its published model or its init.
// The file may be nil.
func (m *Model) Load(ctx context.Context, f *WeightsFile, store func(*Weight, tensor.Tensor) error) error {
	start := startingWeights{}
	defer start.close()
	read := func(w *Weight) (tensor.Tensor, error) { return start.read(ctx, w) }
	if f != nil {
		file, err := m.open(ctx, f)
		if err != nil {
			return err
		}
		defer file.Close()
		read = func(w *Weight) (tensor.Tensor, error) {
			if !file.loads(w) {
				return start.read(ctx, w)
			}
			return file.read(w)
		}
	}
	for _, w := range m.Weights {
		t, err := read(w)
		if err != nil {
			return err
		}
		if t.DType != tensor.Float32 {
			t = t.As(tensor.Float32)
		}
		if err := store(w, t); err != nil {
			return err
		}
	}
	return nil
}
