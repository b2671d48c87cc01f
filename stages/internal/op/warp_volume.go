package op

import (
	"github.com/pipe/pipe/internal/kernel/resample"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// volumeDisplacement is a displacement in three dimensions.
type volumeDisplacement interface {
	draw(m image, key random.Key)
	// locate computes the input's depth, row and column for consecutive voxels of a row.
	locate(places *[3][]float32, z, y int, columns []float32)
}

func (w *Warping) newVolumeWarp(in sample.Field, m volumeDisplacement) node {
	return &volumeWarpNode{displacement: m, blend: w.interpolates(in.Name), fill: w.Fill.of(in.Name)}
}

// volumeWarpNode is a warpNode for a volume, which it too copies into a border.
type volumeWarpNode struct {
	rowwise
	displacement volumeDisplacement
	blend        bool
	fill         float64

	bordered      []byte // in the result's type
	height, width int    // of bordered
	columns       []float32
	places        [3][]float32
	memory        sample.Scratch
}

func (w *volumeWarpNode) bind(b binding) error {
	w.start(b, w)
	w.displacement.draw(w.from, b.key)
	for len(w.columns) < w.to.width {
		w.columns = append(w.columns, float32(len(w.columns)))
	}
	const border = borderBefore + borderAfter
	voxel, dtype := w.to.pixel(), b.out.DType
	w.height, w.width = w.from.height+border, w.from.width+border
	w.bordered = w.memory.Bytes((w.from.depth + border) * w.height * w.width * voxel)
	done := 0
	for row := range w.from.depth * w.from.height {
		start := w.offset(row/w.from.height+borderBefore, row%w.from.height+borderBefore, borderBefore) * voxel
		sample.Fill(w.bordered[done:start], dtype, w.fill)
		done = start + w.from.width*voxel
		sample.Convert(w.bordered[start:done], dtype, w.in.span(w.from.at(row, 0), w.from.width*w.from.channels), w.in.DType)
	}
	sample.Fill(w.bordered[done:], dtype, w.fill)
	return nil
}

func (w *volumeWarpNode) offset(z, y, x int) int { return (z*w.height+y)*w.width + x }

func (w *volumeWarpNode) row(dst []byte, y, x int) []byte {
	voxel := w.to.pixel()
	n := len(dst) / voxel
	for axis := range w.places {
		w.places[axis] = sample.Zeroed(w.places[axis], n)
	}
	w.displacement.locate(&w.places, w.plane, y, w.columns[x:x+n])
	zs, ys, xs := w.places[0], w.places[1], w.places[2]
	intoBorder(zs, w.from.depth)
	intoBorder(ys, w.from.height)
	intoBorder(xs, w.from.width)
	if w.blend {
		w.interpolate(tensor.View[float32](dst), zs, ys, xs)
		return dst
	}
	for i := range n {
		resample.CopyPixel(dst[i*voxel:], w.bordered[w.offset(int(zs[i]+0.5), int(ys[i]+0.5), int(xs[i]+0.5))*voxel:], voxel)
	}
	return dst
}

// interpolate is trilinear.
func (w *volumeWarpNode) interpolate(dst, zs, ys, xs []float32) {
	src, channels := tensor.View[float32](w.bordered), w.to.channels
	down, behind := w.width*channels, w.height*w.width*channels
	lerp := func(a, b, share float32) float32 { return a + (b-a)*share }
	for i := range zs {
		z, y, x := int(zs[i]), int(ys[i]), int(xs[i])
		dz, dy, dx := zs[i]-float32(z), ys[i]-float32(y), xs[i]-float32(x)
		for c := range channels {
			front := src[w.offset(z, y, x)*channels+c:]
			back := front[behind:]
			dst[i*channels+c] = lerp(
				lerp(lerp(front[0], front[channels], dx), lerp(front[down], front[down+channels], dx), dy),
				lerp(lerp(back[0], back[channels], dx), lerp(back[down], back[down+channels], dx), dy), dz)
		}
	}
}
