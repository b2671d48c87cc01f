package onnx

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// onImages applies an operator that takes NCHW to images that are NHWC. Runtimes cancel the transposes between two
// such operators.
func (g *graph) onImages(op string, x value, others []string, attributes ...message) string {
	y := g.node(op, append([]string{g.transpose(x.name, 0, 3, 1, 2)}, others...), attributes...)
	return g.transpose(y, 0, 2, 3, 1)
}

// kernel turns [h, w, a, b] into [b, a, h, w], which suits both Conv and ConvTranspose.
func (g *graph) kernel(k value) []string { return []string{g.transpose(k.name, 3, 2, 0, 1)} }

// overhang is how far the windows that give the images small reach past the end of the images large, on each axis.
// It is negative where they stop short.
func overhang(w program.Window, large, small tensor.Shape) (pixels [2]int) {
	for axis := range pixels {
		pixels[axis] = (small[axis+1]-1)*w.Stride[axis] - w.Pad[axis] + (w.Size[axis]-1)*w.Dilation[axis] + 1 - large[axis+1]
	}
	return pixels
}

func window(w program.Window, overhang [2]int) []message {
	return []message{
		attribute("kernel_shape", w.Size[:]), attribute("strides", w.Stride[:]),
		attribute("pads", []int{w.Pad[0], w.Pad[1], max(overhang[0], 0), max(overhang[1], 0)}),
	}
}

func (g *graph) conv(op program.Conv, x, kernel value, out tensor.Shape) string {
	own := []message{attribute("dilations", op.Dilation[:]), attribute("group", op.Groups)}
	return g.onImages("Conv", x, g.kernel(kernel), slices.Concat(window(op.Window, overhang(op.Window, x.Shape, out)), own)...)
}

func (g *graph) convTranspose(op program.ConvInputGrad, x, kernel value, out tensor.Shape) string {
	beyond := overhang(op.Window, out, x.Shape)
	unreached := attribute("output_padding", []int{max(-beyond[0], 0), max(-beyond[1], 0)})
	return g.onImages("ConvTranspose", x, g.kernel(kernel), append(window(op.Window, beyond), unreached)...)
}

// pool needs no attribute for the padding, which ONNX's pools ignore too.
func (g *graph) pool(op program.Pool, x value, out tensor.Shape) string {
	operator := "MaxPool"
	if op.Average {
		operator = "AveragePool"
	}
	return g.onImages(operator, x, nil, window(op.Window, overhang(op.Window, x.Shape, out))...)
}

// resize enlarges by whole factors, which float32 holds exactly. By default, ONNX has pixel centres at halves too.
func (g *graph) resize(x value, out tensor.Shape) string {
	const noRegion = ""
	scales := tensor.Of([]float32{1, 1, float32(out[1] / x.Shape[1]), float32(out[2] / x.Shape[2])}, 4)
	return g.onImages("Resize", x, []string{noRegion, g.constant(scales)}, attribute("mode", "linear"))
}

// crop cuts the height and the width, which is all that a layer does with a Slice.
func (g *graph) crop(op program.Slice, x value, out tensor.Shape) string {
	top, left := op.Start[1], op.Start[2]
	return g.apply("Slice", x.name, g.list(top, left), g.list(top+out[1], left+out[2]), g.list(1, 2))
}
