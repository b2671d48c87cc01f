package kernels

import (
	"fmt"

	"github.com/pipe/pipe/devices/internal/cuda/ptx"
	"github.com/pipe/pipe/internal/tensor"
)

// scaling is the lengths of one axis before and after a resize. Positions are worked out in whole numbers, which keeps
// the weights exact in large images.
type scaling struct{ from, to int }

func checkResize(x, y tensor.Shape) error {
	if 2*(x[1]+2)*(y[1]+2) > maxElements || 2*(x[2]+2)*(y[2]+2) > maxElements {
		return fmt.Errorf("images of %v and %v have sides too long for a GPU kernel to resize; use --device cpu", x, y)
	}
	return nil
}

// neighbour is one of the two positions that a resized one blends.
type neighbour struct {
	position ptx.Int
	weight   ptx.Float
}

// neighbours finds the source of position p, whose centre lies at (p + ½)·from/to - ½.
func (s scaling) neighbours(p ptx.Int) [2]neighbour {
	unit := 2 * s.to
	centre := p.Times(2 * s.from).Plus(s.from - s.to)
	low, share := centre.Div(unit), centre.Mod(unit).Float()
	share = share.Div(share.Const(float64(unit)))
	return [2]neighbour{{low.AtLeast(0), share.Const(1).Sub(share)}, {low.Plus(1).AtMost(s.from - 1), share}}
}

// firstReader is the first resized position, perhaps below 0, whose centre lies beyond source-1.
func (s scaling) firstReader(source ptx.Int) ptx.Int {
	return source.Times(2 * s.to).Plus(s.from - s.to).Div(2 * s.from)
}

// readers is the most resized positions whose centres are within 1 of a source.
func (s scaling) readers() int { return ceilDiv(2*s.to, s.from) }

// weight is the share that a source has in resized position p.
func (s scaling) weight(source, p ptx.Int) ptx.Float {
	n := s.neighbours(p)
	return n[0].position.Equal(source).Keep(n[0].weight).Add(n[1].position.Equal(source).Keep(n[1].weight))
}

func (c Call) imageSweep(cost int) sweep {
	y := c.Out[0]
	return sweep{count: y.size(), width: widthFor(y.Shape.Last(), vectorWidth(c.In[0], y)), cost: cost}
}

func (c Call) resize() Plan {
	x, y := c.In[0].Shape, c.Out[0].Shape
	rows, columns := scaling{x[1], y[1]}, scaling{x[2], y[2]}
	return planOf(c.elementwise("resize", c.imageSweep(4), func(f frame, i ptx.Int) {
		at, sum := unravel(i, y), f.b.Float(0)
		for _, row := range rows.neighbours(at[1]) {
			for _, column := range columns.neighbours(at[2]) {
				value := f.in[0].Load(ravel([]ptx.Int{at[0], row.position, column.position, at[3]}, x))
				sum = value.MulAdd(row.weight.Mul(column.weight), sum)
			}
		}
		f.out[0].Store(i, sum)
	}))
}

// resizeGrad has each element of dx add up its share of the resized pixels that read it, so it needs no atomics.
func (c Call) resizeGrad() Plan {
	x, y := c.Out[0].Shape, c.In[0].Shape
	rows, columns := scaling{x[1], y[1]}, scaling{x[2], y[2]}
	readers := tensor.Shape{rows.readers(), columns.readers()}
	return planOf(c.elementwise("resize_grad", c.imageSweep(readers.Size()), func(f frame, i ptx.Int) {
		at := unravel(i, x)
		top, left := rows.firstReader(at[1]), columns.firstReader(at[2])
		sum := foldIndices(f.b, readers, []ptx.Float{f.b.Float(0)}, func(k []ptx.Int, sum []ptx.Float) []ptx.Float {
			reader := []ptx.Int{at[0], top.Add(k[0]), left.Add(k[1]), at[3]}
			weight := rows.weight(at[1], reader[1]).Mul(columns.weight(at[2], reader[2]))
			dy := f.in[0].LoadIf(inside(reader[1:3], y[1:3]).And(weight.Above(0)), ravel(reader, y))
			return []ptx.Float{dy.MulAdd(weight, sum[0])}
		})
		f.out[0].Store(i, sum[0])
	}))
}
