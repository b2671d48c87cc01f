package op

import (
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

type cropOrPad struct {
	Size schema.Size `spec:"size,required" min:"1" doc:"The size of the result."`
	Padding
	Target
}

func (*cropOrPad) traits() trait { return takesVolumes }

func (c *cropOrPad) prepare(s site) bool {
	c.Fill.checkNames(s)
	return true
}

func (c *cropOrPad) output(in sample.Field) (tensor.Type, error) {
	if err := c.Fill.checkType(in.Name, in.Type.DType); err != nil {
		return tensor.Type{}, err
	}
	return resized(in, c.Size)
}

func (c *cropOrPad) newNode(in sample.Field) node {
	return &cropNode{window: c.window, planes: c.planes, fill: c.Fill.of(in.Name)}
}

// window divides towards zero, which puts the odd row or column at the end, whether it is cut or added.
func (c *cropOrPad) window(m image, _ random.Key) (ys, xs interval) {
	height, width := sides(c.Size)
	return interval{(m.height - height) / 2, height}, interval{(m.width - width) / 2, width}
}

func (c *cropOrPad) planes(m image, _ random.Key) interval {
	return interval{(m.depth - c.Size[0]) / 2, c.Size[0]}
}

// cropNode copies a window of its input without scaling it, and fills what lies outside the image.
type cropNode struct {
	rowwise
	window     window
	planes     planes
	zs, ys, xs interval
	fill       float64
}

func (f *cropNode) bind(b binding) error {
	f.start(b, f)
	f.zs = f.planes.of(f.from, b.key)
	f.ys, f.xs = f.window(f.from, b.key)
	return nil
}

func (f *cropNode) row(dst []byte, y, x int) []byte {
	pixel := f.from.pixel()
	z, y, x := f.plane+f.zs.first, y+f.ys.first, x+f.xs.first
	first, end := max(x, 0), min(x+len(dst)/pixel, f.from.width)
	if z < 0 || z >= f.from.depth || y < 0 || y >= f.from.height || first >= end {
		sample.Fill(dst, f.in.DType, f.fill)
		return dst
	}
	inside := dst[(first-x)*pixel : (end-x)*pixel]
	values := f.in.read(inside, f.from.at(z*f.from.height+y, first))
	if len(inside) == len(dst) {
		return values
	}
	copyResult(inside, values)
	sample.Fill(dst[:(first-x)*pixel], f.in.DType, f.fill)
	sample.Fill(dst[(end-x)*pixel:], f.in.DType, f.fill)
	return dst
}
