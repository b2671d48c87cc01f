package op

import (
	"github.com/pipe/pipe/internal/kernel/resample"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Warping holds the options of the ops that sample each output pixel at its own position in the input.
type Warping struct {
	Padding
	Sampling
}

func (w *Warping) prepare(s site) bool {
	w.Fill.checkNames(s)
	return w.Sampling.prepare(s)
}

func (w *Warping) output(in sample.Field) (tensor.Type, error) {
	out := w.sampled(in)
	if err := w.Fill.checkType(in.Name, out.DType); err != nil {
		return out, err
	}
	return sameSpace(in, out)
}

func (w *Warping) newWarp(in sample.Field, m displacement) node {
	return &warpNode{displacement: m, blend: w.interpolates(in.Name), fill: w.Fill.of(in.Name)}
}

// displacement says where the pixels of a result come from.
type displacement interface {
	draw(m image, key random.Key)
	// locate computes the input coordinates of consecutive pixels of row y.
	// Pixel centres are whole numbers.
	locate(ys, xs []float32, y int, columns []float32)
}

// A warpNode copies its input into a border of the fill value and clamps coordinates to that border, so that no
// pixel needs a bounds check.
const (
	borderBefore = 1
	borderAfter  = 2 // blending looks one pixel further
)

type warpNode struct {
	rowwise
	displacement displacement
	blend        bool
	fill         float64

	bordered       []byte    // in the result's type
	width          int       // the width of bordered, in pixels
	columns        []float32 // 0, 1, 2, …
	memory, ys, xs sample.Scratch
}

func (w *warpNode) bind(b binding) error {
	w.start(b, w)
	w.displacement.draw(w.from, b.key)
	for len(w.columns) < w.to.width {
		w.columns = append(w.columns, float32(len(w.columns)))
	}
	pixel, dtype := w.to.pixel(), b.out.DType
	w.width = borderBefore + w.from.width + borderAfter
	w.bordered = w.memory.Bytes((borderBefore + w.from.height + borderAfter) * w.width * pixel)
	done := 0
	for y := range w.from.height {
		start := ((y+borderBefore)*w.width + borderBefore) * pixel
		sample.Fill(w.bordered[done:start], dtype, w.fill)
		done = start + w.from.width*pixel
		sample.Convert(w.bordered[start:done], dtype, w.in.span(w.from.at(y, 0), w.from.width*w.from.channels), w.in.DType)
	}
	sample.Fill(w.bordered[done:], dtype, w.fill)
	return nil
}

func (w *warpNode) row(dst []byte, y, x int) []byte {
	n := len(dst) / w.to.pixel()
	ys, xs := w.ys.Floats(n), w.xs.Floats(n)
	w.displacement.locate(ys, xs, y, w.columns[x:x+n])
	intoBorder(ys, w.from.height)
	intoBorder(xs, w.from.width)
	if w.blend {
		resample.BlendAt(tensor.View[float32](dst), tensor.View[float32](w.bordered), w.width, w.to.channels, ys, xs)
	} else {
		resample.PickAt(dst, w.bordered, w.width, w.to.pixel(), ys, xs)
	}
	return dst
}

// intoBorder turns coordinates along an axis of n pixels into coordinates in the bordered copy.
func intoBorder(places []float32, n int) {
	vec.ScaleAdd(places, places, 1, borderBefore)
	vec.Clip(places, places, 0, float32(borderBefore+n))
}
