package model

import (
	"fmt"

	"github.com/pipe/pipe/schema"
)

type conv[S extent] struct {
	Filters  int        `spec:"filters,required" min:"1" doc:"Channels of the output."`
	Kernel   S          `spec:"kernel" default:"3" min:"1" max:"65536" doc:"Size of the window."`
	Stride   S          `spec:"stride" default:"1" min:"1" max:"65536" doc:"Distance between windows."`
	Padding  padding[S] `spec:"padding" default:"valid" doc:"A mode, or the zeros to add on both sides."`
	Dilation S          `spec:"dilation" default:"1" min:"1" max:"65536" doc:"Distance between the taps of a window."`
	Groups   int        `spec:"groups" default:"1" min:"1" doc:"Splits the channels into this many groups, which are convolved separately."`
	weighted
	single
}

func newConv[S extent](filters, kernel int, p padding[S], w weighted) *conv[S] {
	return &conv[S]{Filters: filters, Kernel: everyAxis[S](kernel), Stride: everyAxis[S](1), Padding: p, Dilation: everyAxis[S](1), Groups: 1, weighted: w}
}

func (c *conv[S]) window() window[S]  { return window[S]{c.Kernel, c.Stride, c.Dilation, c.Padding} }
func (c *conv[S]) padsUnevenly() bool { return c.window().padsUnevenly() }

func (c *conv[S]) build(b *builder, in []node) (node, error) {
	x := in[0]
	w, size, err := c.window().slide(b, x)
	b.warnOfChannelsFirst(x, lengths(c.Kernel))
	if err != nil {
		return nil, err
	}
	channels := x.Shape.Last()
	if channels%c.Groups != 0 || c.Filters%c.Groups != 0 {
		return nil, fmt.Errorf("groups is %d, but must divide both the %d input channels and the %d filters", c.Groups, channels, c.Filters)
	}
	kernel := b.kernel(c.Init, append(w.Size[len(w.Size)-len(size):], channels/c.Groups, c.Filters)...)
	return c.finish(b, x.Conv(kernel, w, c.Groups, size)), nil
}

type depthwiseConv2D struct {
	Kernel     schema.Size2D          `spec:"kernel" default:"3" min:"1" max:"65536" doc:"Size of the window."`
	Stride     schema.Size2D          `spec:"stride" default:"1" min:"1" max:"65536" doc:"Distance between windows."`
	Padding    padding[schema.Size2D] `spec:"padding" default:"valid" doc:"A mode, or the zeros to add on both sides."`
	Multiplier int                    `spec:"multiplier" default:"1" min:"1" max:"65536" doc:"Output channels for each input channel."`
	weighted
	single
}

func (c *depthwiseConv2D) window() window[schema.Size2D] {
	return window[schema.Size2D]{c.Kernel, c.Stride, square(1), c.Padding}
}

func (c *depthwiseConv2D) padsUnevenly() bool { return c.window().padsUnevenly() }

func (c *depthwiseConv2D) build(b *builder, in []node) (node, error) {
	x := in[0]
	b.warnOfChannelsFirst(x, lengths(c.Kernel))
	w, size, err := c.window().slide(b, x)
	if err != nil {
		return nil, err
	}
	channels := x.Shape.Last()
	kernel := b.kernel(c.Init, c.Kernel.H, c.Kernel.W, channels, c.Multiplier)
	return c.finish(b, x.Conv(kernel.Reshape(c.Kernel.H, c.Kernel.W, 1, channels*c.Multiplier), w, channels, size)), nil
}

type convTranspose[S extent] struct {
	Filters int        `spec:"filters,required" min:"1" doc:"Channels of the output."`
	Kernel  S          `spec:"kernel" default:"2" min:"1" max:"65536" doc:"Size of the window."`
	Stride  S          `spec:"stride" default:"2" min:"1" max:"65536" doc:"How many times larger the output is."`
	Padding padding[S] `spec:"padding" default:"valid" doc:"valid, same, or how much to cut from both sides of a valid output."`
	weighted
	single
}

func (c *convTranspose[S]) Check(faults *schema.Faults) {
	if c.Padding.Mode == "causal" {
		faults.Errorf(c.At("padding"), "%v", errCausal)
	}
}

func (c *convTranspose[S]) build(b *builder, in []node) (node, error) {
	x := in[0]
	from, err := space[S](b, x)
	if err != nil {
		return nil, err
	}
	b.warnOfChannelsFirst(x, lengths(c.Kernel))
	w, err := window[S]{c.Kernel, c.Stride, everyAxis[S](1), c.Padding}.over(from)
	if err != nil {
		return nil, err
	}
	var size []int
	first := len(w.Size) - len(from)
	for i, in := range from {
		axis := first + i
		overhang := max(w.Size[axis]-w.Stride[axis], 0)
		length := in*w.Stride[axis] + overhang - 2*w.Pad[axis]
		if c.Padding.Mode == "same" {
			length, w.Pad[axis] = in*w.Stride[axis], overhang/2
		}
		if size = append(size, length); length < 1 {
			return nil, fmt.Errorf("a padding of %d leaves nothing of the output; use less", w.Pad[axis])
		}
	}
	kernel := b.kernel(c.Init, append(w.Size[first:], c.Filters, x.Shape.Last())...)
	return c.finish(b, x.ConvTranspose(kernel, w, 1, size)), nil
}
