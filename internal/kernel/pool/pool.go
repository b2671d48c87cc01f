// Package pool plans pooling and its gradients, on images [N, H, W, C].
package pool

import (
	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// grid lays windows over images x, one for each pixel of y.
type grid struct {
	program.Window2D
	x, y     tensor.Shape
	rowLen   int // of x
	segments []segment
}

// segment is neighbouring windows of a row that have the same width inside the image.
type segment struct {
	vec.Windows
	x, y int // where it starts in a row of each
}

func newGrid(window program.Window, x, y tensor.Shape) *grid {
	w, channels := window.In2D(), x[3]
	g := &grid{Window2D: w, x: x, y: y, rowLen: x[2] * channels}
	for column := range y[2] {
		from, to := g.inside(1, column)
		if last := len(g.segments) - 1; last >= 0 && to-from == w.Size[1] && g.segments[last].Width == w.Size[1] {
			g.segments[last].Count++
			continue
		}
		windows := vec.Windows{Count: 1, Channels: channels, Step: w.Stride[1] * channels, Width: to - from, RowStride: g.rowLen}
		g.segments = append(g.segments, segment{windows, from * channels, column * channels})
	}
	return g
}

// inside is the part of a window that lies in the image, along the height (axis 0) or the width.
func (g *grid) inside(axis, position int) (from, to int) {
	start, end := position*g.Stride[axis]-g.Pad[axis], g.x[1+axis]
	return min(max(start, 0), end), min(max(start+g.Size[axis], 0), end)
}

// visitor works on some windows, which start at the given elements of x and y.
type visitor func(c *kernel.Call, w vec.Windows, x, y int)

// visit covers the rows of y from from to to-1, counted through the whole batch.
func (g *grid) visit(c *kernel.Call, from, to int, visit visitor) {
	for row := from; row < to; row++ {
		top, bottom := g.inside(0, row%g.y[1])
		x, y := (row/g.y[1]*g.x[1]+top)*g.rowLen, row*g.y[2]*g.y[3]
		for _, s := range g.segments {
			s.Height = bottom - top
			visit(c, s.Windows, x+s.x, y+s.y)
		}
	}
}

// rowCost is the number of elements in the windows of one row of y.
func (g *grid) rowCost() int { return g.y[2] * g.y[3] * g.Size[0] * g.Size[1] }

// Forward plans a program.Pool.
func Forward(m kernel.Machine, op program.Pool, x, y tensor.Shape) kernel.Plan {
	g := newGrid(op.Window, x, y)
	pool := func(c *kernel.Call, w vec.Windows, x, y int) { m.Pool(c.Output(0)[y:], c.Input(0)[x:], &w, op.Average) }
	run := kernel.Parallel(y[0]*y[1], g.rowCost(), func(c *kernel.Call, from, to, _ int) { g.visit(c, from, to, pool) })
	return kernel.Plan{Name: "pool", Run: run}
}

// MaxGrad plans a program.MaxPoolGrad.
func MaxGrad(m kernel.Machine, op program.MaxPoolGrad, x, y tensor.Shape) kernel.Plan {
	g := newGrid(op.Window, x, y)
	return g.backward(func(c *kernel.Call, w vec.Windows, x, y int) {
		m.MaxPoolGrad(c.Output(0)[x:], c.Input(1)[y:], c.Input(0)[x:], &w, op.ReLUGrad, !g.tiles())
	})
}

// AvgGrad plans a program.AvgPoolGrad.
func AvgGrad(m kernel.Machine, op program.AvgPoolGrad, x, y tensor.Shape) kernel.Plan {
	g := newGrid(op.Window, x, y)
	return g.backward(func(c *kernel.Call, w vec.Windows, x, y int) {
		m.AvgPoolGrad(c.Output(0)[x:], c.Input(0)[y:], &w, !g.tiles())
	})
}

// tiles reports whether the windows have neither gaps nor overlaps, so that a gradient can overwrite each.
func (g *grid) tiles() bool { return g.Stride == g.Size }

// backward divides dx into bands that no window crosses, and spreads dy over each.
func (g *grid) backward(spread visitor) kernel.Plan {
	band := 1 // rows of y
	if g.Stride[0] < g.Size[0] {
		band = g.y[1]
	}
	run := kernel.Parallel(g.y[0]*g.y[1]/band, 2*band*g.rowCost(), func(c *kernel.Call, from, to, _ int) {
		for row := from * band; row < to*band; row += band {
			dx := c.Output(0)[g.firstRow(row)*g.rowLen : g.firstRow(row+band)*g.rowLen]
			if g.tiles() {
				g.clearMargins(dx, row%g.y[1])
			} else {
				clear(dx)
			}
			g.visit(c, row, row+band, spread)
		}
	})
	return kernel.Plan{Name: "pool gradient", Run: run}
}

// firstRow is the first row of x under a row of y, both counted through the whole batch.
func (g *grid) firstRow(row int) int {
	top, _ := g.inside(0, row%g.y[1])
	return row/g.y[1]*g.x[1] + top
}

// clearMargins zeroes what lies to the right of one row of windows, and below it.
func (g *grid) clearMargins(band []float32, row int) {
	top, bottom := g.inside(0, row)
	_, right := g.inside(1, g.y[2]-1)
	for i := range bottom - top {
		clear(band[i*g.rowLen+right*g.x[3] : (i+1)*g.rowLen])
	}
	clear(band[(bottom-top)*g.rowLen:])
}
