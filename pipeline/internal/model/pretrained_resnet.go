package model

import (
	"fmt"

	"github.com/pipe/pipe/pipeline/internal/pretrained"
	"github.com/pipe/pipe/schema"
)

type (
	conv2D    = conv[schema.Size2D]
	padding2D = padding[schema.Size2D]
)

func square(n int) schema.Size2D { return schema.Size2D{H: n, W: n} }

func (p parts) resNet(r *pretrained.ResNet) {
	for i, conv := range r.Stem {
		if i == 0 {
			p.add("conv2d", conv.Name, &firstConv{conv2D: *resNetConv(conv), channels: r.Channels})
			p.batchNorm(conv.Norm)
		} else {
			p.convAndNorm(conv)
		}
		p.relu(fmt.Sprint("stem.relu", i+1))
	}
	p.add("max_pool2d", "stem.pool", &maxPool[schema.Size2D]{pool[schema.Size2D]{Size: square(3), Stride: square(2), Padding: padding2D{Size: square(1)}}})
	for _, block := range r.Blocks {
		p.resNetBlock(block)
		// A block's name, and its stage's, stand for the last layer so far, as an instance's does.
		p.alias(block.Name)
		p.alias(block.Stage)
	}
}

func (p parts) alias(name string) { p.model.aliases[p.prefix+name] = p.last.name }

func (p parts) resNetBlock(b pretrained.Block) {
	input := p.last
	for i, conv := range b.Path {
		if p.convAndNorm(conv); i < len(b.Path)-1 {
			p.relu(fmt.Sprint(b.Name, ".relu", i+1))
		}
	}
	if b.Squeeze > 0 {
		path, channels := p.last, b.Path[len(b.Path)-1].Filters
		p.add("global_avg_pool2d", b.Name+".mean", &globalAvgPool[schema.Size2D]{})
		p.add("reshape", b.Name+".pixel", &reshape{Shape: []int{1, 1, channels}})
		p.add("conv2d", b.Name+".squeeze", newConv(b.Squeeze, 1, padding2D{}, weighted{Activation: "relu", Bias: true}))
		p.add("conv2d", b.Name+".excite", newConv(channels, 1, padding2D{}, weighted{Activation: "sigmoid", Bias: true}))
		p.multiply(b.Name+".excited", path)
	}
	p.dropPath(b.Name+".drop_path", b.DropPath)

	other := input
	if b.Shortcut != nil {
		other, p.last = p.last, input
		if b.Average { // A window that hangs over the edge takes the mean of what is inside, as with PyTorch's ceil_mode.
			p.add("avg_pool2d", b.Name+".shortcut.pool", &avgPool[schema.Size2D]{pool[schema.Size2D]{Size: square(2), Padding: padding2D{Mode: "same"}}})
		}
		p.convAndNorm(*b.Shortcut)
	}
	p.add("add", b.Name+".add", &residual{skip: other})
	p.relu(b.Name + ".relu")
}

func resNetConv(c pretrained.Conv) *conv2D {
	conv := newConv(c.Filters, c.Kernel, padding2D{Size: square(c.Kernel / 2)}, weighted{})
	conv.Stride, conv.Groups = square(c.Stride), c.Groups
	return conv
}

func (p parts) convAndNorm(c pretrained.Conv) {
	p.add("conv2d", c.Name, resNetConv(c))
	p.batchNorm(c.Norm)
}

// batchNorm has PyTorch's defaults.
func (p parts) batchNorm(name string) {
	p.add("batch_norm", name, &batchNorm{Momentum: 0.9, Epsilon: 1e-5, unbiased: true})
}

func (p parts) relu(name string) { p.add("activation", name, &activation{Function: "relu"}) }

// firstConv is the convolution that reads the images. It checks them, so that a fault is not put down to its kernel.
type firstConv struct {
	conv2D
	channels int
	size     schema.Size2D // zero if any will do
}

func (c *firstConv) build(b *builder, in []node) (node, error) {
	switch shape := sample(in[0]); {
	case len(shape) != 3:
		return nil, fmt.Errorf("the model takes images of [height, width, %d], but gets %v", c.channels, shape)
	case shape[2] != c.channels && shape[0] == c.channels:
		return nil, fmt.Errorf("the model takes images with their %d channels last, but gets %v; add the op transpose: [1, 2, 0]", c.channels, shape)
	case shape[2] != c.channels:
		return nil, fmt.Errorf("the model takes images of %d channels, but gets %v; set channels: %[1]d on the source", c.channels, shape)
	case c.size != schema.Size2D{} && c.size != schema.Size2D{H: shape[0], W: shape[1]}:
		return nil, fmt.Errorf("the model has positions only for images of %d×%d, but gets %d×%d; add the op preprocess, or resize: [%[1]d, %[2]d]",
			c.size.H, c.size.W, shape[0], shape[1])
	}
	return c.conv2D.build(b, in)
}
