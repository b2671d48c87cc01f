// Package torch reads the tensors of a state dict that torch.save wrote, as a .pt, .pth or .bin file.
//
// Such a file holds a pickle, which is a program that builds Python objects and may call any function to do so. Here only
// the calls that make tensors and dictionaries have a meaning, so a file that needs anything else is refused, and nothing
// in it ever runs.
package torch

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// StateDict is the table of contents of a file. Tensors are read when they are asked for.
type StateDict struct {
	views    map[string]view
	storages map[string]contents
}

// contents are the bytes of one storage, which several tensors may share.
type contents struct {
	size int64
	// from gives a reader that starts at an offset.
	from func(offset int64) (io.Reader, error)
}

// Sniff reports whether a file that starts with these bytes may be one of torch.save's.
func Sniff(start []byte) bool { return isArchive(start) || isStream(start) }

// Open reads the names and types of the tensors, and checks that each lies inside the file.
func Open(file *io.SectionReader) (*StateDict, error) {
	start := make([]byte, 16)
	if _, err := file.ReadAt(start, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	open := openArchive
	if isStream(start) {
		open = openStream
	} else if !isArchive(start) {
		return nil, errors.New("not a file from torch.save, or one from before PyTorch 0.2; load it in PyTorch and save it again")
	}
	root, storages, err := open(file)
	if err != nil {
		return nil, err
	}
	d := &StateDict{views: map[string]view{}, storages: storages}
	d.collect("", modelOf(root), map[*dict]bool{})
	if len(d.views) == 0 {
		return nil, errors.New("the file holds no dictionary of tensors; save it with torch.save(model.state_dict(), path)")
	}
	for _, name := range d.Names() {
		if v := d.views[name]; v.end() > storages[v.storage.key].size {
			return nil, fmt.Errorf("%q: the file lacks some of the tensor's values; it is cut off or damaged", name)
		}
	}
	return d, nil
}

// modelOf gives the model's part of a training checkpoint, which scripts by custom keep under one of a few keys.
func modelOf(root any) any {
	if top, ok := root.(*dict); ok {
		for _, key := range []string{"state_dict", "model_state_dict", "model"} {
			if inner, ok := top.items[key].(*dict); ok {
				return inner
			}
		}
	}
	return root
}

// collect finds the tensors in nested dictionaries, and names each by its keys, joined with dots.
func (d *StateDict) collect(prefix string, value any, seen map[*dict]bool) {
	const longestName = 1024
	entries, ok := value.(*dict)
	if !ok || seen[entries] || len(prefix) > longestName {
		return
	}
	seen[entries] = true
	for _, key := range slices.Sorted(maps.Keys(entries.items)) {
		if v, ok := entries.items[key].(view); ok {
			d.views[prefix+key] = v
		} else {
			d.collect(prefix+key+".", entries.items[key], seen)
		}
	}
}

// Names lists the tensors, sorted.
func (d *StateDict) Names() []string { return slices.Sorted(maps.Keys(d.views)) }

// Type gives a tensor's type, and whether the file has a tensor of that name.
func (d *StateDict) Type(name string) (tensor.Type, bool) {
	v, ok := d.views[name]
	return v.Type, ok
}

// Read copies a tensor into new memory, in row-major order.
func (d *StateDict) Read(name string) (tensor.Tensor, error) {
	v, ok := d.views[name]
	if !ok {
		return tensor.Tensor{}, fmt.Errorf("there is no tensor %q", name)
	}
	if v.Shape.Size() == 0 {
		return tensor.New(v.DType, v.Shape...), nil
	}
	stored := tensor.Alloc(int(v.end() - v.start()))
	r, err := d.storages[v.storage.key].from(v.start())
	if err == nil {
		_, err = io.ReadFull(r, stored)
	}
	if err != nil {
		return tensor.Tensor{}, fmt.Errorf("reading %q: %w", name, err)
	}
	return v.gather(stored), nil
}
