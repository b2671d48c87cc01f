// Package model holds the layers, as torch.nn does. It turns the model section of a spec into a flat list of them, and
// adds their forward pass to a graph.
package model

import (
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/pretrained"
	"github.com/pipe/pipe/schema"
)

// Spec is the model section.
type Spec struct {
	schema.Place
	Layers     schema.Later[[]schema.Component[Kind]] `spec:"layers,required" doc:"The layers, in running order. The last is the output."`
	Input      string                                 `spec:"input" doc:"The field that the first layer reads. Default: the only field, else image or x."`
	Weights    *WeightsFile                           `spec:"weights" doc:"A file of weights to start from."`
	LoRA       *LoRA                                  `spec:"lora" doc:"Freezes the pretrained and the loaded weights, and trains low-rank adapters of some kernels."`
	Parameters schema.Map[parameter]                  `spec:"parameters" doc:"Trainable tensors for expressions, by name."`
	Blocks     schema.Map[block]                      `spec:"blocks" doc:"Kinds of layer made of other layers, by name."`
}

// Kind is the options of one kind of layer. It is either a primitive or a composite.
type Kind interface{ common() *named }

// Kinds lists the kinds of layer.
var Kinds = schema.Registry[Kind]{Noun: "layer", Kinds: []schema.Kind[Kind]{
	kind[dense]("dense", "Multiplies the last axis by a matrix."),
	kind[conv[int]]("conv1d", "Convolves sequences. With padding: causal, no output depends on a later position."),
	kind[conv[schema.Size2D]]("conv2d", "Convolves images."),
	kind[conv[size3D]]("conv3d", "Convolves volumes."),
	kind[depthwiseConv2D]("depthwise_conv2d", "Convolves each channel by itself."),
	kind[convTranspose[int]]("conv1d_transpose", "Lengthens sequences by a transposed convolution."),
	kind[convTranspose[schema.Size2D]]("conv2d_transpose", "Enlarges images by a transposed convolution."),
	kind[convTranspose[size3D]]("conv3d_transpose", "Enlarges volumes by a transposed convolution."),
	kind[maxPool[int]]("max_pool1d", "Takes the largest value of each window of a sequence."),
	kind[maxPool[schema.Size2D]]("max_pool2d", "Takes the largest value of each window of an image."),
	kind[maxPool[size3D]]("max_pool3d", "Takes the largest value of each window of a volume."),
	kind[avgPool[int]]("avg_pool1d", "Takes the mean of each window of a sequence, ignoring padding."),
	kind[avgPool[schema.Size2D]]("avg_pool2d", "Takes the mean of each window of an image, ignoring padding."),
	kind[avgPool[size3D]]("avg_pool3d", "Takes the mean of each window of a volume, ignoring padding."),
	kind[globalAvgPool1D]("global_avg_pool1d", "Takes the mean of each channel over a sequence."),
	kind[globalAvgPool[schema.Size2D]]("global_avg_pool2d", "Takes the mean of each channel over an image."),
	kind[globalAvgPool[size3D]]("global_avg_pool3d", "Takes the mean of each channel over a volume."),
	kind[flatten]("flatten", "Makes each sample a vector."),
	kind[reshape]("reshape", "Gives each sample another shape."),
	kind[permute]("permute", "Reorders the axes of each sample."),
	kind[upsample[int]]("upsample1d", "Lengthens sequences by repeating each position."),
	kind[upsample2D]("upsample2d", "Enlarges images by a whole factor."),
	kind[upsample[size3D]]("upsample3d", "Enlarges volumes by repeating each voxel."),
	kind[centerCrop]("center_crop", "Cuts the middle out of sequences, images or volumes."),
	kind[concat]("concat", "Joins its inputs along an axis, by default the last."),
	kind[add]("add", "Adds its inputs."),
	kind[multiply]("multiply", "Multiplies its inputs, element by element."),
	kind[activation]("activation", "Applies an activation function."),
	kind[dropout]("dropout", "Zeroes random values in training, and scales up the rest."),
	kind[dropPath]("drop_path", "Zeroes whole samples of a residual branch in training, and scales up the rest."),
	kind[batchNorm]("batch_norm", "Normalises each channel over the batch."),
	kind[layerNorm]("layer_norm", "Normalises along the last axis."),
	kind[rmsNorm]("rms_norm", "Divides by the root mean square along the last axis."),
	kind[groupNorm]("group_norm", "Normalises groups of channels within each sample."),
	kind[instanceNorm]("instance_norm", "Normalises each channel within each sample."),
	kind[embedding]("embedding", "Looks up a vector for each whole number."),
	kind[positionEmbedding]("position_embedding", "Adds a trainable vector for each position of a sequence."),
	kind[classToken]("class_token", "Puts a trainable vector in front of a sequence."),
	kind[attention]("attention", "Multi-head attention over a sequence."),
	kind[transformer]("transformer", "A stack of pre-norm transformer blocks, and a final norm."),
	kind[expression]("expr", "Computes an expression of fields, layers and parameters."),
	kind[unet]("unet", "The classic U-Net, for sequences, images or volumes."),
	kind[pretrainedModel]("pretrained", "A published model, with its weights."),
}}

func kind[T any, P interface {
	*T
	Kind
}](name, doc string) schema.Kind[Kind] {
	return schema.Kind[Kind]{Name: name, Doc: doc, New: func() Kind { return P(new(T)) }}
}

// named holds the options that every layer has.
type named struct {
	schema.Place
	Name      string `spec:"name" doc:"Default: KIND_N, where N counts the layers of that kind from 0."`
	Trainable bool   `spec:"trainable" default:"true" doc:"Whether training changes the layer's weights."`

	builtIn bool // whether a composite chose the name, which may then be a number
}

func (n *named) common() *named { return n }

// single holds the options of a layer that has one input.
type single struct {
	named
	Input string `spec:"input" doc:"The layer or field to read. Default: the layer before."`
}

// plain is for a layer that has no options of its own, and so no shorthand.
type plain struct{ single }

func (plain) Shorthand() string { return "" }

// Model is a spec whose blocks have been expanded.
type Model struct {
	Layers []*Layer
	// Weights are in the order of their layers. The first Build declares them, and later ones must agree.
	Weights []*Weight

	spec    *Spec
	seed    int64
	whole   bool
	weights map[string]*Weight
	aliases map[string]string // each name of a layer or a block's instance, to the layer that gives its value
	origins []*origin         // of the pretrained layers
	kept    pretrained.Manifests
}

// Layer is one primitive layer.
type Layer struct {
	Name, Kind string

	place     schema.Place
	primitive primitive // nil if its options are wrong
	inputs    []reference
	trainable bool
	origin    *origin      // nil unless the layer is part of a pretrained one
	shapes    sampleShapes // as first built
	// torchOrder gives, for each value of the layer's input, its position in PyTorch. It is nil where that is the same.
	torchOrder []int
}

// sampleShapes are those of one sample of a layer's inputs, and of its output.
type sampleShapes struct {
	in  []tensor.Shape
	out tensor.Shape
}

// New expands a spec. The model can be built even after a fault, in order to find more.
// A pretrained layer reads its model's configuration, unless that is among those that a run has kept.
func New(spec *Spec, seed int64, kept pretrained.Manifests, faults *schema.Faults) *Model {
	m := &Model{spec: spec, seed: seed, kept: kept, weights: map[string]*Weight{}, aliases: map[string]string{}}
	top := topScope(m, faults)
	top.addAll(spec.Layers.Raw, nil)
	if at, ok := m.Position("output"); ok && at < len(m.Layers)-1 {
		faults.Errorf(m.Layers[at].place.At("name"), `the name "output" is kept for the last layer; choose another`)
	}
	for _, b := range spec.Blocks {
		if !top.used[b.Name] && !spec.Layers.Broken() {
			faults.NamedWarnf(warning.UnusedBlock, b.Place, "no layer uses the block %s, so it has not been checked", b.Name)
		}
	}
	return m
}

// Place is where the model was written.
func (m *Model) Place() schema.Place { return m.spec.Place }

// Position gives the index in Layers of the layer with this name, or of the last layer of a block's instance.
func (m *Model) Position(name string) (int, bool) {
	at := slices.IndexFunc(m.Layers, func(l *Layer) bool { return l.Name == m.aliases[name] })
	return at, at >= 0
}

// Names lists every name that Position knows.
func (m *Model) Names() []string {
	names := make([]string, 0, len(m.aliases))
	for name := range m.aliases {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

// Parameters counts the numbers in all weights, whether they train or not.
func (m *Model) Parameters() (count int) {
	for _, w := range m.Weights {
		count += w.Shape.Size()
	}
	return count
}
