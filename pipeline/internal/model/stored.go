package model

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/statedict"
)

// stored is an open WeightsFile, whose tensors it gives under the model's names and in the model's layouts.
type stored struct {
	model *Model
	spec  *WeightsFile
	file  *statedict.File
	names map[string]string // each tensor's name after renaming, to its name in the file
}

// form is one way in which a file may hold a weight.
type form struct {
	name    string
	shape   tensor.Shape
	convert func(tensor.Tensor) tensor.Tensor // nil if the values are in order already
}

func (f form) apply(t tensor.Tensor) tensor.Tensor {
	if f.convert == nil {
		return t
	}
	return f.convert(t)
}

func (m *Model) open(ctx context.Context, f *WeightsFile) (*stored, error) {
	if f.isTorch() {
		if err := m.traceTorchOrder(f); err != nil {
			return nil, err
		}
	}
	file, err := statedict.Open(ctx, string(f.Path))
	if err != nil {
		return nil, err
	}
	names, err := rename(f.Rename, file.Names())
	if err != nil {
		file.Close()
		return nil, err
	}
	s := &stored{m, f, file, names}
	if err := s.checkAdapters(); err != nil {
		file.Close()
		return nil, err
	}
	return s, nil
}

func (s *stored) Close() error { return s.file.Close() }

// find gives the form in which the file has a weight. If it has none, that is the usual form.
func (s *stored) find(w *Weight) (form, bool) {
	forms := []form{{name: w.Name, shape: w.Shape}}
	if s.spec.isTorch() {
		forms = s.model.torchForms(w)
	}
	at := slices.IndexFunc(forms, func(f form) bool { return s.names[f.name] != "" })
	return forms[max(at, 0)], at >= 0
}

// lacks reports whether the file should have a weight, and does not.
func (s *stored) lacks(w *Weight) bool {
	_, ok := s.find(w)
	return !ok && s.loads(w)
}

// loads reports whether a weight is to come from the file. Only checkpoints hold adapters, which otherwise start afresh.
func (s *stored) loads(w *Weight) bool {
	return !s.spec.skips(w.Name) && (!w.isAdapter() || s.names[w.Name] != "")
}

// check reports whether the file's tensor can be the weight.
func (s *stored) check(w *Weight) error {
	f, ok := s.find(w)
	if !ok {
		return fmt.Errorf("the file has no tensor %s", f.name)
	}
	name := s.names[f.name]
	t, _ := s.file.Type(name)
	// PyTorch's tables of positions and class tokens often have a batch axis.
	for s.spec.isTorch() && f.convert == nil && len(t.Shape) > len(f.shape) && t.Shape[0] == 1 {
		t.Shape = t.Shape[1:]
	}
	switch {
	case !t.Shape.Equal(f.shape):
		return fmt.Errorf("the file's %s has shape %v, but the model's has %v", name, t.Shape, f.shape)
	case !t.DType.IsFloat():
		return fmt.Errorf("the file's %s is %v, but weights are floating-point", name, t.DType)
	}
	return nil
}

func (s *stored) read(w *Weight) (tensor.Tensor, error) {
	if err := s.check(w); err != nil {
		return tensor.Tensor{}, fmt.Errorf("%s: %w", s.spec.Path, err)
	}
	f, _ := s.find(w)
	t, err := s.file.Read(s.names[f.name])
	if err != nil {
		return t, err
	}
	t = f.apply(t)
	t.Shape = w.Shape
	return t, nil
}

// unused lists the file's tensors that are no weight of the model's, and that the spec does not skip.
func (s *stored) unused() []string {
	rest := maps.Clone(s.names)
	for _, w := range s.model.Weights {
		f, _ := s.find(w)
		delete(rest, f.name)
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(rest)), func(name string) bool {
		return s.spec.skips(name) || s.spec.isTorch() && strings.HasSuffix(name, ".num_batches_tracked")
	})
}

// looksLikeTorch reports whether the file names its tensors as PyTorch does, though the spec does not say so.
func (s *stored) looksLikeTorch() bool {
	return !s.spec.isTorch() && slices.ContainsFunc(s.file.Names(), func(name string) bool { return strings.HasSuffix(name, ".weight") })
}
