// Package pool plans pooling and its gradients, on sequences, images and volumes.
package pool

import (
	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// grid lays windows over x, one for each pixel of y. Both are cut into slices along their first axis of space, which are
// the planes of a volume, or the rows of an image. A sequence is an image of one row.
type grid struct {
	program.Window
	x, y             tensor.Shape // [N, D, H, W, C]; the slices lie along D, so an image has an H of 1
	rowLen, sliceLen int          // of x
	segments         []segment
}

// segment is neighbouring windows of a row that have the same width inside the image.
type segment struct {
	vec.Windows
	x, y int // where it starts in a row of each
}

func newGrid(w program.Window, x, y tensor.Shape) *grid {
	g := &grid{Window: w, x: program.Volume(x), y: program.Volume(y)}
	if len(x) == 4 {
		for _, pair := range [][]int{g.Size[:], g.Stride[:], g.Pad[:], g.x[1:], g.y[1:]} {
			pair[0], pair[1] = pair[1], pair[0]
		}
	}
	channels := x.Last()
	g.rowLen, g.sliceLen = g.x[3:].Size(), g.x[2:].Size()
	for column := range g.y[3] {
		from, to := g.inside(program.Width, column)
		if last := len(g.segments) - 1; last >= 0 && to-from == g.Size[program.Width] && g.segments[last].Width == to-from {
			g.segments[last].Count++
			continue
		}
		windows := vec.Windows{
			Count: 1, Channels: channels, Step: g.Stride[program.Width] * channels, Width: to - from, PlaneStride: g.sliceLen, RowStride: g.rowLen,
		}
		g.segments = append(g.segments, segment{windows, from * channels, column * channels})
	}
	return g
}

// inside is the part of a window that lies in x, along one axis.
func (g *grid) inside(axis, position int) (from, to int) {
	start, end := position*g.Stride[axis]-g.Pad[axis], g.x[1+axis]
	return min(max(start, 0), end), min(max(start+g.Size[axis], 0), end)
}

// visitor works on some windows, which start at the given elements of x and y.
type visitor func(c *kernel.Call, w vec.Windows, x, y int)

// visit covers the slices of y from from to to-1, counted through the whole batch.
func (g *grid) visit(c *kernel.Call, from, to int, visit visitor) {
	for slice := from; slice < to; slice++ {
		front, back := g.inside(program.Depth, slice%g.y[1])
		for row := range g.y[2] {
			top, bottom := g.inside(program.Height, row)
			x, y := g.firstSlice(slice)*g.sliceLen+top*g.rowLen, (slice*g.y[2]+row)*g.y[3]*g.y[4]
			for _, s := range g.segments {
				s.Depth, s.Height = back-front, bottom-top
				visit(c, s.Windows, x+s.x, y+s.y)
			}
		}
	}
}

// sliceCost is the number of elements in the windows of one slice of y.
func (g *grid) sliceCost() int { return g.y[2:].Size() * g.Taps() }

// Forward plans a program.Pool.
func Forward(m kernel.Machine, op program.Pool, x, y tensor.Shape) kernel.Plan {
	g := newGrid(op.Window, x, y)
	pool := func(c *kernel.Call, w vec.Windows, x, y int) { m.Pool(c.Output(0)[y:], c.Input(0)[x:], &w, op.Average) }
	run := kernel.Parallel(g.y[0]*g.y[1], g.sliceCost(), func(c *kernel.Call, from, to, _ int) { g.visit(c, from, to, pool) })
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
	band := 1 // slices of y
	if g.Stride[program.Depth] < g.Size[program.Depth] {
		band = g.y[1]
	}
	run := kernel.Parallel(g.y[0]*g.y[1]/band, 2*band*g.sliceCost(), func(c *kernel.Call, from, to, _ int) {
		for slice := from * band; slice < to*band; slice += band {
			dx := c.Output(0)[g.firstSlice(slice)*g.sliceLen : g.firstSlice(slice+band)*g.sliceLen]
			if g.tiles() {
				g.clearMargins(dx, slice%g.y[1])
			} else {
				clear(dx)
			}
			g.visit(c, slice, slice+band, spread)
		}
	})
	return kernel.Plan{Name: "pool gradient", Run: run}
}

// firstSlice is the first slice of x under a slice of y, both counted through the whole batch.
func (g *grid) firstSlice(slice int) int {
	front, _ := g.inside(program.Depth, slice%g.y[1])
	return slice/g.y[1]*g.x[1] + front
}

// clearMargins zeroes what lies beyond one slice of windows, along each axis.
func (g *grid) clearMargins(band []float32, slice int) {
	front, back := g.inside(program.Depth, slice)
	_, bottom := g.inside(program.Height, g.y[2]-1)
	_, right := g.inside(program.Width, g.y[3]-1)
	for i := range back - front {
		plane := band[i*g.sliceLen:][:g.sliceLen]
		for row := range bottom {
			clear(plane[row*g.rowLen+right*g.x[4] : (row+1)*g.rowLen])
		}
		clear(plane[bottom*g.rowLen:])
	}
	clear(band[(back-front)*g.sliceLen:])
}
