package model

import (
	"fmt"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/schema"
)

type conv2D struct {
	Filters  int           `spec:"filters,required" min:"1" doc:"Channels of the output."`
	Kernel   schema.Size2D `spec:"kernel" default:"3" min:"1" max:"65536" doc:"Size of the window."`
	Stride   schema.Size2D `spec:"stride" default:"1" min:"1" max:"65536" doc:"Pixels between windows."`
	Padding  padding       `spec:"padding" default:"valid" doc:"valid, same, or the zeros to add on both sides."`
	Dilation schema.Size2D `spec:"dilation" default:"1" min:"1" max:"65536" doc:"Pixels between the taps of a window."`
	Groups   int           `spec:"groups" default:"1" min:"1" doc:"Splits the channels into this many groups, which are convolved separately."`
	weighted
	single
}

func (c *conv2D) build(b *builder, in []node) (node, error) {
	x := in[0]
	b.warnOfChannelsFirst(x, c.Kernel)
	window, size, err := slide(x, c.Kernel, c.Stride, c.Dilation, c.Padding)
	if err != nil {
		return nil, err
	}
	channels := x.Shape.Last()
	if channels%c.Groups != 0 || c.Filters%c.Groups != 0 {
		return nil, fmt.Errorf("groups is %d, but must divide both the %d input channels and the %d filters", c.Groups, channels, c.Filters)
	}
	kernel := b.kernel(c.Init, c.Kernel.H, c.Kernel.W, channels/c.Groups, c.Filters)
	return c.finish(b, x.Conv(kernel, window, c.Groups, size)), nil
}

type depthwiseConv2D struct {
	Kernel     schema.Size2D `spec:"kernel" default:"3" min:"1" max:"65536" doc:"Size of the window."`
	Stride     schema.Size2D `spec:"stride" default:"1" min:"1" max:"65536" doc:"Pixels between windows."`
	Padding    padding       `spec:"padding" default:"valid" doc:"valid, same, or the zeros to add on both sides."`
	Multiplier int           `spec:"multiplier" default:"1" min:"1" max:"65536" doc:"Output channels for each input channel."`
	weighted
	single
}

func (c *depthwiseConv2D) build(b *builder, in []node) (node, error) {
	x := in[0]
	b.warnOfChannelsFirst(x, c.Kernel)
	window, size, err := slide(x, c.Kernel, c.Stride, once, c.Padding)
	if err != nil {
		return nil, err
	}
	channels := x.Shape.Last()
	kernel := b.kernel(c.Init, c.Kernel.H, c.Kernel.W, channels, c.Multiplier)
	return c.finish(b, x.Conv(kernel.Reshape(c.Kernel.H, c.Kernel.W, 1, channels*c.Multiplier), window, channels, size)), nil
}

type conv2DTranspose struct {
	Filters int           `spec:"filters,required" min:"1" doc:"Channels of the output."`
	Kernel  schema.Size2D `spec:"kernel" default:"2" min:"1" max:"65536" doc:"Size of the window."`
	Stride  schema.Size2D `spec:"stride" default:"2" min:"1" max:"65536" doc:"How many times larger the output is."`
	Padding padding       `spec:"padding" default:"valid" doc:"valid, same, or the pixels to cut from both sides of a valid output."`
	weighted
	single
}

func (c *conv2DTranspose) build(b *builder, in []node) (node, error) {
	x := in[0]
	b.warnOfChannelsFirst(x, c.Kernel)
	if err := needImages(x); err != nil {
		return nil, err
	}
	w := program.NewWindow(pair(c.Kernel), pair(c.Stride), pair(once), pair(c.Padding.Size))
	var size []int
	for axis, in := range spatial(x) {
		overhang := max(w.Size[axis]-w.Stride[axis], 0)
		length := in*w.Stride[axis] + overhang - 2*w.Pad[axis]
		if c.Padding.Mode == "same" {
			length, w.Pad[axis] = in*w.Stride[axis], overhang/2
		}
		if size = append(size, length); length < 1 {
			return nil, fmt.Errorf("a padding of %d leaves nothing of the output; use less", w.Pad[axis])
		}
	}
	kernel := b.kernel(c.Init, c.Kernel.H, c.Kernel.W, c.Filters, x.Shape.Last())
	return c.finish(b, x.ConvTranspose(kernel, w, 1, size)), nil
}
