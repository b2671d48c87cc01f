package onnx

import (
	"math"
	"slices"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/preprocessing"
	"github.com/pipe/pipe/internal/tensor"
)

// A sample's size is not known until the graph runs, so here lengths and offsets are tensors of int64, with an element
// for each axis of space. Those axes follow the batch's.

func (g *graph) size(x string, axes int) string {
	return g.node("Shape", []string{x}, attribute("start", 1), attribute("end", 1+axes))
}

func (g *graph) concat(parts ...string) string { return g.node("Concat", parts, attribute("axis", 0)) }

// frame gives a part of some size that starts at the offsets, and fills what lies outside x. It pads before it cuts.
func (g *graph) frame(x value, offsets string, size []int, fill float64) string {
	axes, zero := g.list(autodiff.Axes(1, 1+len(size))...), g.list(0)
	before := g.apply("Max", g.apply("Sub", zero, offsets), zero)
	after := g.apply("Max", g.apply("Sub", g.apply("Add", offsets, g.list(size...)), g.size(x.name, len(size))), zero)
	padded, starts := g.apply("Pad", x.name, g.concat(before, after), g.numbers(x.DType, fill), axes), g.apply("Max", offsets, zero)
	return g.apply("Slice", padded, starts, g.apply("Add", starts, g.list(size...)), axes)
}

func (g *graph) resizeSample(op preprocessing.Resize, x value) value {
	axes, size := len(op.Size), g.list(op.Size...)
	if op.Cover {
		from := g.cast(g.size(x.name, axes), tensor.Float64)
		scale := g.apply("ReduceMax", g.apply("Div", g.cast(size, tensor.Float64), from))
		size = g.cast(g.apply("Add", g.apply("Mul", from, scale), g.numbers(tensor.Float64, 0.5)), tensor.Int64)
	}
	if op.Method == "nearest" {
		for axis := range axes {
			x.name = g.nearest(x.name, axis, size, axes)
		}
		return x
	}
	if axes > 2 && (op.Method == "bicubic" || op.Antialias) {
		g.refuse("runtimes resize a volume only with nearest or bilinear, and without antialias")
	}
	x = g.as(x, tensor.Float32)
	x.name = g.withChannelsFirst(x, axes, func(planes string) string { return g.interpolate(planes, size, op.Method, op.Antialias) })
	return x
}

// nearest gathers along one axis. It finds the places in float32, as TensorFlow does, so that ties fall the same way.
func (g *graph) nearest(x string, axis int, size string, axes int) string {
	length := func(size string) string {
		return g.cast(g.apply("Gather", size, g.numbers(tensor.Int64, float64(axis))), tensor.Float32)
	}
	from, to, one := length(g.size(x, axes)), length(size), g.scalar(1)
	centres := g.apply("Mul", g.apply("Range", g.scalar(0.5), to, one), g.apply("Div", from, to))
	places := g.cast(g.apply("Min", centres, g.apply("Sub", from, one)), tensor.Int64)
	return g.node("Gather", []string{x, places}, attribute("axis", axis+1))
}

// withChannelsFirst gives f each channel as a sample of its own, and gives its result the layout of x. A transpose alone
// would not do: onnxruntime optimizes it away, and then cannot resize the layout that is left.
func (g *graph) withChannelsFirst(x value, axes int, f func(planes string) string) string {
	if len(x.Shape) == axes+1 {
		return g.apply("Squeeze", f(g.apply("Unsqueeze", x.name, g.list(1))), g.list(1))
	}
	planes := g.transpose(x.name, slices.Concat([]int{0, axes + 1}, autodiff.Axes(1, axes+1))...)
	lengths := func(x string) string { return g.node("Shape", []string{x}, attribute("start", 2)) }
	resized := f(g.apply("Reshape", planes, g.concat(g.list(-1, 1), lengths(planes))))
	resized = g.apply("Reshape", resized, g.concat(g.node("Shape", []string{planes}, attribute("end", 2)), lengths(resized)))
	return g.transpose(resized, slices.Concat([]int{0}, autodiff.Axes(2, axes+2), []int{1})...)
}

// interpolate resizes planes, dropping the taps beyond the border.
func (g *graph) interpolate(planes, size, method string, antialias bool) string {
	attributes := []message{attribute("mode", "linear")}
	if method == "bicubic" {
		attributes = []message{attribute("mode", "cubic"), attribute("cubic_coeff_a", float32(-0.5))}
	}
	if antialias {
		attributes = append(attributes, attribute("antialias", 1))
	}
	if antialias || method == "bicubic" {
		attributes = append(attributes, attribute("exclude_outside", 1))
	}
	leading := g.node("Shape", []string{planes}, attribute("end", 2))
	return g.node("Resize", []string{planes, "", "", g.concat(leading, size)}, attributes...)
}

// picture resizes the rows and then the columns, and rounds to bytes after each, as Pillow does.
func (g *graph) picture(op preprocessing.Picture, x value, channels int) string {
	toBytes := func(name string) string {
		rounded := value{g.apply("Floor", g.apply("Add", name, g.scalar(0.5))), tensor.Type{DType: tensor.Float32}}
		return g.clip(rounded, 0, math.MaxUint8)
	}
	whole := x.DType == tensor.Uint8
	if x = g.as(x, tensor.Float32); !whole {
		x.name = toBytes(g.apply("Mul", x.name, g.scalar(float32(op.Scale))))
	}
	if len(x.Shape) == 3 {
		x.name, x.Shape = g.apply("Unsqueeze", x.name, g.list(-1)), append(slices.Clip(x.Shape), 1)
	}
	from := g.size(x.name, 2)
	size := from
	if op.Size != nil {
		size = g.list(op.Size...)
	} else if op.ShorterSide > 0 {
		size = g.apply("Div", g.apply("Mul", from, g.list(op.ShorterSide)), g.apply("ReduceMin", from))
	}
	x.name = g.withChannelsFirst(x, 2, func(planes string) string {
		narrowed := g.concat(g.apply("Gather", from, g.list(0)), g.apply("Gather", size, g.list(1)))
		return toBytes(g.interpolate(toBytes(g.interpolate(planes, narrowed, op.Method, true)), size, op.Method, true))
	})
	if op.Crop != nil {
		half := g.apply("Mul", g.cast(g.apply("Sub", size, g.list(op.Crop...)), tensor.Float32), g.scalar(0.5))
		if op.CropToEven {
			half = g.apply("Round", half)
		}
		x.name = g.frame(x, g.cast(half, tensor.Int64), op.Crop, 0)
	}
	return g.apply("Expand", x.name, g.list(1, 1, 1, channels))
}
