package onnx

import (
	"slices"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// channelsFirst applies an operator that takes [N, C, ...] to x, whose channels come last. Runtimes cancel the transposes
// between two such operators.
func (g *graph) channelsFirst(op string, x value, others []string, attributes ...message) string {
	last := len(x.Shape) - 1
	order := program.Permute{Axes: append([]int{0, last}, autodiff.Axes(1, last)...)}
	y := g.node(op, append([]string{g.transpose(x.name, order.Axes...)}, others...), attributes...)
	return g.transpose(y, order.Inverse().Axes...)
}

// kernel turns [taps..., a, b] into [b, a, taps...], which suits both Conv and ConvTranspose.
func (g *graph) kernel(c program.Convolution, k value) []string {
	last := len(k.Shape) - 1
	if c.FiltersFirst {
		return []string{g.transpose(k.name, append([]int{0, last}, autodiff.Axes(1, last)...)...)}
	}
	return []string{g.transpose(k.name, append([]int{last, last - 1}, autodiff.Axes(0, last-1)...)...)}
}

// window gives the attributes of the window that takes large to small. It also gives, for each axis, how many places at
// the end of large no window reaches.
func (g *graph) window(w program.Window, large, small tensor.Shape) (attributes []message, unreached []int) {
	first := len(w.Size) + 2 - len(large) // of the window's axes that the tensors have
	if !large[1:].Known() || !small[1:].Known() {
		g.refuse("its window slides along an axis that grows with the batch, so its padding is not fixed")
	}
	pads := slices.Clone(w.Pad[first:])
	for axis := first; axis < len(w.Size); axis++ {
		reach := (small[1+axis-first]-1)*w.Stride[axis] - w.Pad[axis] + (w.Size[axis]-1)*w.Dilation[axis] + 1
		overhang := reach - large[1+axis-first]
		pads, unreached = append(pads, max(overhang, 0)), append(unreached, max(-overhang, 0))
	}
	attributes = []message{attribute("kernel_shape", w.Size[first:]), attribute("strides", w.Stride[first:]), attribute("pads", pads)}
	if slices.Max(w.Dilation[:]) > 1 {
		attributes = append(attributes, attribute("dilations", w.Dilation[first:]))
	}
	return attributes, unreached
}

// forward gives the attributes of a window over x. ONNX works the size of the result out, and takes every window that fits.
func (g *graph) forward(w program.Window, x, out tensor.Shape) []message {
	attributes, unreached := g.window(w, x, out)
	for i, places := range unreached {
		if places >= w.Stride[len(w.Stride)-len(unreached)+i] {
			g.refuse("its windows stop before the end of the input, which ONNX cannot express")
		}
	}
	return attributes
}

func (g *graph) conv(op program.Conv, x, kernel value, out tensor.Shape) string {
	return g.channelsFirst("Conv", x, g.kernel(op.Convolution, kernel), append(g.forward(op.Window, x.Shape, out), attribute("group", op.Groups))...)
}

func (g *graph) convTranspose(op program.ConvInputGrad, x, kernel value, out tensor.Shape) string {
	attributes, unreached := g.window(op.Window, out, x.Shape)
	attributes = append(attributes, attribute("output_padding", unreached), attribute("group", op.Groups))
	return g.channelsFirst("ConvTranspose", x, g.kernel(op.Convolution, kernel), attributes...)
}

// pool needs no attribute for the padding, which ONNX's pools ignore too.
func (g *graph) pool(op program.Pool, x value, out tensor.Shape) string {
	operator := "MaxPool"
	if op.Average {
		operator = "AveragePool"
	}
	return g.channelsFirst(operator, x, nil, g.forward(op.Window, x.Shape, out)...)
}

// resize enlarges by whole factors, which float32 holds exactly. By default, ONNX has pixel centres at halves too.
func (g *graph) resize(x value, out tensor.Shape) string {
	const noRegion = ""
	if !out[1:].Known() || out[1]%x.Shape[1] != 0 || out[2]%x.Shape[2] != 0 {
		return g.refuse("it resizes %v to %v, and only whole factors can be written exactly", x.Shape[1:], out[1:])
	}
	scales := tensor.Of([]float32{1, 1, float32(out[1] / x.Shape[1]), float32(out[2] / x.Shape[2])}, 4)
	return g.channelsFirst("Resize", x, []string{noRegion, g.constant(scales)}, attribute("mode", "linear"))
}
