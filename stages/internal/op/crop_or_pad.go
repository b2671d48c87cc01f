package op

import (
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
	// Division towards zero puts the odd row or column at the end, whether it is cut or added.
	return &frame{fill: c.Fill.of(in.Name), corner: func(f *frame, _ binding) (top, left int) {
		return (f.from.height - f.to.height) / 2, (f.from.width - f.to.width) / 2
	}}
}

// frame shows a rectangle of its input, which may reach outside it.
type frame struct {
	rows
	corner    func(f *frame, b binding) (top, left int)
	top, left int
	fill      float64
}

func (f *frame) bind(b binding) error {
	f.start(b, f)
	f.top, f.left = f.corner(f, b)
	return nil
}

func (f *frame) row(dst []byte, y, x int) []byte {
	pixel := f.from.pixel()
	y, x = y+f.top, x+f.left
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
	settle(inside, values)
	sample.Fill(dst[:(first-x)*pixel], f.in.DType, f.fill)
	sample.Fill(dst[(end-x)*pixel:], f.in.DType, f.fill)
	return dst
}
