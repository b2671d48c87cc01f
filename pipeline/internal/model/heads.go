package model

import (
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
)

// SideHeads lists the layers but the last that no other layer reads. Only a loss or a metric can use them.
func (m *Model) SideHeads() (heads []*Layer) {
	read := map[string]bool{}
	for _, layer := range m.Layers {
		for _, input := range layer.inputs {
			read[input.name] = true
		}
	}
	for _, layer := range m.Layers[:max(len(m.Layers)-1, 0)] {
		if !read[layer.Name] {
			heads = append(heads, layer)
		}
	}
	return heads
}

// Place is where the layer was written.
func (l *Layer) Place() schema.Place { return l.place }

// OutputPosition is Position for a name that may also be "output", which means the last layer.
func (m *Model) OutputPosition(name string) (int, bool) {
	if name == "output" {
		return len(m.Layers) - 1, len(m.Layers) > 0
	}
	return m.Position(name)
}

// GivesPublishedLogits reports whether a layer is the head of a published model, whose outputs are logits of classes.
func (m *Model) GivesPublishedLogits(layer int) bool {
	o := m.Layers[layer].origin
	return o != nil && o.logits && (layer == len(m.Layers)-1 || m.Layers[layer+1].origin != o)
}

// OutputShape is that of one sample of the last layer, as the model was first built.
func (m *Model) OutputShape() tensor.Shape { return m.Layers[len(m.Layers)-1].shapes.out }
