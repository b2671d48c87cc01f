package model

import "github.com/pipe/pipe/schema"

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
