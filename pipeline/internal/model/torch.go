package model

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
)

// torchNames are PyTorch's last parts of the names of tensors, where they differ.
var torchNames = map[string]string{
	"kernel": "weight", "embeddings": "weight", "gamma": "weight", "beta": "bias",
	"moving_mean": "running_mean", "moving_variance": "running_var",
}

// torchForms lists the ways in which a PyTorch module may hold a weight, the usual one first.
func (m *Model) torchForms(w *Weight) []form {
	at, ok := m.Position(w.Layer)
	if !ok || w.Name == w.Layer { // One of model.parameters is as declared.
		return []form{{name: w.Name, shape: w.Shape}}
	}
	dot := strings.LastIndex(w.Name, ".")
	module, part := w.Name[:dot], w.Name[dot+1:]
	own := torchLayout(m.Layers[at], w, part)
	own.name = w.Name
	usual := own
	if name, ok := torchNames[part]; ok {
		usual.name = module + "." + name
	}
	return slices.Concat([]form{usual, own}, multiheadForms(usual))
}

func torchLayout(layer *Layer, w *Weight, part string) form {
	f, axes := form{shape: w.Shape}, len(w.Shape)
	if part == "kernel" {
		// Kernels are [out, in, window…]. Those of transposed convolutions swap the first two, here as there.
		shape := w.Shape
		if layer.Kind == "depthwise_conv2d" {
			shape = tensor.Shape{shape[0], shape[1], 1, shape[2] * shape[3]}
		}
		f.shape = slices.Concat(tensor.Shape{shape[axes-1], shape[axes-2]}, shape[:axes-2])
		f.convert = func(t tensor.Tensor) tensor.Tensor { return t.Permute(append(ascending(2, axes), 1, 0)...) }
	}
	// A dense layer's bias belongs to its outputs, and all else to the inputs.
	if order := layer.torchOrder; order != nil && part != "bias" {
		unordered := f
		f.convert = func(t tensor.Tensor) tensor.Tensor { return pickRows(unordered.apply(t), order) }
	}
	return f
}

// multiheadForms are for torch.nn.MultiheadAttention, which stacks the projections of its inputs in one tensor.
func multiheadForms(f form) []form {
	parts := strings.Split(f.name, ".")
	if len(parts) < 3 {
		return nil
	}
	module, projection, part := strings.Join(parts[:len(parts)-2], "."), parts[len(parts)-2], parts[len(parts)-1]
	if projection == "output" {
		return []form{{module + ".out_proj." + part, f.shape, f.convert}}
	}
	third := slices.Index([]string{"query", "key", "value"}, projection)
	if third < 0 {
		return nil
	}
	return []form{{module + ".in_proj_" + part, f.shape.With(0, 3*f.shape[0]), func(t tensor.Tensor) tensor.Tensor {
		return f.apply(pickRows(t, ascending(third*f.shape[0], (third+1)*f.shape[0])))
	}}}
}

func ascending(from, to int) (numbers []int) {
	for i := from; i < to; i++ {
		numbers = append(numbers, i)
	}
	return numbers
}

func pickRows(t tensor.Tensor, rows []int) tensor.Tensor {
	picked := tensor.New(t.DType, t.Shape.With(0, len(rows))...)
	for i, row := range rows {
		copy(picked.Row(i).Data, t.Row(row).Data)
	}
	return picked
}

// keepsOrder holds the kinds of layer that leave each value of their input in its place.
var keepsOrder = []string{"activation", "dropout", "drop_path", "batch_norm", "layer_norm", "rms_norm"}

// traceTorchOrder sets torchOrder on the layers that read flattened images. PyTorch flattens a channel at a time, and
// pipe a pixel at a time.
func (m *Model) traceTorchOrder(f *WeightsFile) error {
	orders := map[string][]int{} // of the layers' outputs
	for _, layer := range m.Layers {
		var in []int
		if slices.ContainsFunc(layer.inputs, func(r reference) bool { return orders[r.name] != nil }) {
			in = layer.joinOrders(orders)
		}
		switch shape := layer.shapes.out; {
		case in == nil && (layer.Kind == "flatten" || layer.Kind == "reshape") && len(shape) == 1 && m.readsImages(layer):
			orders[layer.Name] = channelsFirstOrder(layer.shapes.in[0])
		case in == nil && layer.Kind == "reshape" && len(layer.shapes.in[0]) == 1 && len(shape) > 2 && m.makesLoadedImages(layer, f):
			return fmt.Errorf("%s makes images, whose channels PyTorch would have first; reshape to that shape, and add permute: [1, 2, 0]", layer.Name)
		case in == nil:
		case layer.Kind == "dense":
			layer.torchOrder = in
		case slices.Contains(keepsOrder, layer.Kind) || layer.Kind == "concat":
			layer.torchOrder, orders[layer.Name] = in, in
		default:
			return fmt.Errorf("%s reads flattened images, whose values PyTorch has in another order; add permute: [2, 0, 1] before they are flattened", layer.Name)
		}
	}
	return nil
}

// joinOrders gives the order of the layer's inputs, side by side.
func (l *Layer) joinOrders(orders map[string][]int) (joined []int) {
	for i, input := range l.inputs {
		start, order := len(joined), orders[input.name]
		if order == nil {
			order = ascending(0, l.shapes.in[i].Size())
		}
		for _, at := range order {
			joined = append(joined, start+at)
		}
	}
	return joined
}

// channelsFirstOrder gives, for each value of a sample, its position when the channels come first. It is nil if that changes nothing.
func channelsFirstOrder(shape tensor.Shape) (order []int) {
	channels := shape.Last()
	pixels := shape.Size() / channels
	if channels == 1 || pixels == 1 {
		return nil
	}
	for i := range shape.Size() {
		order = append(order, i%channels*pixels+i/channels)
	}
	return order
}

// readsImages reports whether PyTorch would have the channels of the layer's input first. It has for images and volumes,
// and for sequences that come from a convolution or a pool. What the spec has rearranged itself is taken as it is.
func (m *Model) readsImages(layer *Layer) bool {
	axes := len(layer.shapes.in[0])
	for {
		at, ok := m.Position(layer.inputs[0].name)
		if !ok {
			return axes > 2
		}
		if layer = m.Layers[at]; !slices.Contains(keepsOrder, layer.Kind) && layer.Kind != "add" {
			return axes > 2 && layer.Kind != "permute" || axes == 2 && strings.Contains(layer.Kind, "1d")
		}
	}
}

// makesLoadedImages reports whether a reshape makes images from what a loaded layer computed, with no permute to follow.
func (m *Model) makesLoadedImages(reshape *Layer, f *WeightsFile) bool {
	from, ok := m.Position(reshape.inputs[0].name)
	return ok && !f.skips(m.Layers[from].Name) && channelsFirstOrder(reshape.shapes.out) != nil &&
		!slices.ContainsFunc(m.Layers, func(l *Layer) bool { return l.Kind == "permute" && l.inputs[0].name == reshape.Name })
}

// warnOfTorchDefaults warns of loaded layers that, as written, compute something else than PyTorch's module of that kind.
func (m *Model) warnOfTorchDefaults(f *WeightsFile, faults *schema.Faults) {
	var epsilons, paddings []string
	for _, layer := range m.Layers {
		if f.skips(layer.Name) {
			continue
		}
		switch p := layer.primitive.(type) {
		case *batchNorm, *layerNorm, *groupNorm, *instanceNorm:
			if hasKerasEpsilon(p) {
				epsilons = append(epsilons, layer.Name)
			}
		case interface{ padsUnevenly() bool }:
			if p.padsUnevenly() && layer.origin == nil {
				paddings = append(paddings, layer.Name)
			}
		}
	}
	if epsilons != nil {
		faults.NamedWarnf(warning.TorchDefaults, f.At("layout"), "the epsilon of %s is 1e-3, but PyTorch's is 1e-5 by default; write the one that the weights were trained with", some(epsilons))
	}
	if paddings != nil {
		faults.NamedWarnf(warning.TorchDefaults, f.At("layout"), "with a stride, padding: same in %s adds more zeros at the end than at the start, which PyTorch never does; write the padding as a number", some(paddings))
	}
}

func hasKerasEpsilon(p primitive) bool {
	var epsilon float64
	switch p := p.(type) {
	case *batchNorm:
		epsilon = p.Epsilon
	case *layerNorm:
		epsilon = p.Epsilon
	case *instanceNorm:
		epsilon = p.Epsilon
	case *groupNorm:
		epsilon = p.Epsilon
	}
	return epsilon == 1e-3 && !p.(Kind).common().Has("epsilon")
}
