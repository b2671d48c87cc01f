package step

import (
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
)

// Layer describes one layer to people.
type Layer struct {
	Name       string       `json:"name"`
	Kind       string       `json:"kind"`
	Shape      tensor.Shape `json:"output_shape"` // of one sample
	Parameters int          `json:"parameters"`
	FLOPs      int          `json:"flops"` // of the forward pass of a full batch
	Stage      int          `json:"stage"`
}

// survey builds the model on a full batch of each input, which finds its faults and declares its weights.
// It describes the layers on the first.
func survey(job Job, faults *schema.Faults) (layers []Layer) {
	for _, input := range job.Inputs {
		found := len(faults.Errors())
		b := newCompiled(job).newBuilder()
		f := b.forward(input, input.Largest(), faults)
		if len(faults.Errors()) > found {
			break // The other inputs would mostly repeat them.
		}
		if layers == nil && !slices.Contains(f.net.Layers, nil) {
			layers = b.describe(f)
		}
	}
	return layers
}

func (b *builder) describe(f *forward) []Layer {
	flops, parameters := map[string]int{}, map[string]int{}
	for _, instr := range b.g.Lower("").Instrs {
		flops[instr.Layer] += instr.FLOPs()
	}
	for _, w := range b.job.Model.Weights {
		parameters[w.Layer] += w.Shape.Size()
	}
	layers := make([]Layer, len(f.net.Layers))
	for i, l := range b.job.Model.Layers {
		shape := f.net.Layers[i].Shape
		layers[i] = Layer{l.Name, l.Kind, append(tensor.Shape{}, shape[min(1, len(shape)):]...), parameters[l.Name], flops[l.Name], 0}
	}
	return layers
}

func (c *Compiled) assignStages() {
	ends := c.Job.Settings.SplitAfter
	if ends == nil {
		costs := make([]int, len(c.Layers))
		for i, layer := range c.Layers {
			costs[i] = layer.FLOPs
		}
		ends = balance(costs, c.Job.Settings.Stages)
	}
	c.stageOf = map[string]int{}
	for i := range c.Layers {
		c.Layers[i].Stage, _ = slices.BinarySearch(ends, i)
		c.stageOf[c.Layers[i].Name] = c.Layers[i].Stage
	}
}

// balance cuts costs into runs so that the most expensive is as cheap as it can be, and gives where all but the last end.
func balance(costs []int, runs int) []int {
	// cut fills each run up to limit, but leaves a layer for each run after it.
	cut := func(limit int) (ends []int) {
		load := 0
		for i, cost := range costs {
			if i > 0 && (load+cost > limit || len(costs)-i < runs-len(ends)) {
				ends, load = append(ends, i-1), 0
			}
			load += cost
		}
		return ends
	}
	low, high := slices.Max(costs), 0
	for _, cost := range costs {
		high += cost
	}
	for low < high {
		if middle := (low + high) / 2; len(cut(middle)) < runs {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return cut(low)
}
