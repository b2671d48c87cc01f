package op

import (
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

type cropOrPad struct {
	Size schema.Size2D `spec:"size,required" min:"1" doc:"Height and width of the result."`
	Padding
	Target
}

func (c *cropOrPad) prepare(s site) bool {
	c.Fill.checkNames(s)
	return true
}

func (c *cropOrPad) output(in sample.Field) (tensor.Type, error) {
	if err := c.Fill.checkType(in.Name, in.Type.DType); err != nil {
		return tensor.Type{}, err
	}
	return withSize(in.Type, c.Size)
}

func (c *cropOrPad) newNode(in sample.Field) node {
	return &cropNode{window: c.window, fill: c.Fill.of(in.Name)}
}

// window divides towards zero, which puts the odd row or column at the end, whether it is cut or added.
func (c *cropOrPad) window(m image, _ random.Key) (ys, xs interval) {
	return interval{(m.height - c.Size.H) / 2, c.Size.H}, interval{(m.width - c.Size.W) / 2, c.Size.W}
}

// cropNode copies a window of its input without scaling it, and fills what lies outside the image.
type cropNode struct {
	rowwise
	window window
	ys, xs interval
	fill   float64
}

func (f *cropNode) bind(b binding) error {
	f.start(b, f)
	f.ys, f.xs = f.window(f.from, b.key)
	return nil
}

func (f *cropNode) row(dst []byte, y, x int) []byte {
	pixel := f.from.pixel()
	y, x = y+f.ys.first, x+f.xs.first
	first, end := max(x, 0), min(x+len(dst)/pixel, f.from.width)
	if y < 0 || y >= f.from.height || first >= end {
		sample.Fill(dst, f.in.DType, f.fill)
		return dst
	}
	inside := dst[(first-x)*pixel : (end-x)*pixel]
	values := f.in.read(inside, f.from.at(y, first))
	if len(inside) == len(dst) {
		return values
	}
	copyResult(inside, values)
	sample.Fill(dst[:(first-x)*pixel], f.in.DType, f.fill)
	sample.Fill(dst[(end-x)*pixel:], f.in.DType, f.fill)
	return dst
}
