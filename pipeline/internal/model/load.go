package model

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/format/safetensors"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
)

// WeightsFile names stored weights.
type WeightsFile struct {
	schema.Place
	Path schema.Path         `spec:"path,required" doc:"A safetensors file, with tensors named and laid out as in Keras."`
	Skip schema.List[string] `spec:"skip" doc:"Layers and parameters that keep their init."`
}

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
	file, err := safetensors.Open(string(f.Path))
	if err != nil {
		faults.Errorf(at, "%v", err)
		return
	}
	defer file.Close()

	var missing []string
	for _, w := range m.Weights {
		if _, ok := file.Type(w.Name); f.skips(w.Name) {
			continue
		} else if !ok {
			missing = append(missing, w.Name)
		} else if err := w.fits(file); err != nil {
			faults.Errorf(at, "%v; to start that layer afresh, add skip: [%s]", err, w.Layer)
		}
	}
	unused := slices.DeleteFunc(slices.Clone(file.Names()), func(name string) bool { return m.weight(name) != nil || f.skips(name) })
	if len(missing) > 0 {
		faults.Errorf(at, "the file has no %s; rename the layers to match it, or list them in skip", some(missing))
	}
	if len(unused) > 0 {
		faults.NamedWarnf(warning.UnusedWeights, at, "the model does not use the file's %s", some(unused))
	}
}

func some(names []string) string {
	const shown = 4
	if len(names) > shown {
		return fmt.Sprintf("%q and %d more", names[:shown], len(names)-shown)
	}
	return fmt.Sprintf("%q", names)
}

func (w *Weight) fits(file *safetensors.File) error {
	switch t, ok := file.Type(w.Name); {
	case !ok:
		return fmt.Errorf("the file has no tensor %s", w.Name)
	case !t.Shape.Equal(w.Shape):
		return fmt.Errorf("the file's %s has shape %v, but the model's has %v", w.Name, t.Shape, w.Shape)
	case !t.DType.IsFloat():
		return fmt.Errorf("the file's %s is %v, but weights are floating-point", w.Name, t.DType)
	}
	return nil
}

// Load hands each weight to store, one at a time: from the file, or else its Initial values. The file may be nil.
func (m *Model) Load(f *WeightsFile, store func(*Weight, tensor.Tensor) error) error {
	read := func(w *Weight) (tensor.Tensor, error) { return w.Initial(), nil }
	if f != nil {
		file, err := safetensors.Open(string(f.Path))
		if err != nil {
			return err
		}
		defer file.Close()
		read = func(w *Weight) (tensor.Tensor, error) {
			if f.skips(w.Name) {
				return w.Initial(), nil
			}
			if err := w.fits(file); err != nil {
				return tensor.Tensor{}, fmt.Errorf("%s: %w", f.Path, err)
			}
			return file.Read(w.Name)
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
