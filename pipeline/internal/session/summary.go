package session

import (
	"slices"
	"strings"

	"github.com/pipe/pipe/pipeline/internal/step"
)

// maxLoggedLayers is the most lines that a run logs about its layers.
const maxLoggedLayers = 24

// summarize joins the layers of each block's instance into one, which has the output of the last. If there are still too
// many, it joins all but the first and the last. Layers on different stages stay apart.
func summarize(layers []step.Layer) []step.Layer {
	layers = slices.Clone(layers)
	for i := range layers {
		layers[i].Name, _, _ = strings.Cut(layers[i].Name, ".")
	}
	layers = join(layers, func(i int) bool { return layers[i].Name == layers[i-1].Name })
	if len(layers) <= maxLoggedLayers {
		return layers
	}
	return join(layers, func(i int) bool { return i > 1 && i < len(layers)-1 })
}

// join merges each layer that continues the one before into it.
func join(layers []step.Layer, continues func(i int) bool) (joined []step.Layer) {
	var first string
	for i, layer := range layers {
		if i == 0 || layer.Stage != layers[i-1].Stage || !continues(i) {
			first, joined = layer.Name, append(joined, layer)
			continue
		}
		last := &joined[len(joined)-1]
		last.Shape, last.Parameters = layer.Shape, last.Parameters+layer.Parameters
		if layer.Name != first {
			last.Name = first + " to " + layer.Name
		}
	}
	return joined
}
