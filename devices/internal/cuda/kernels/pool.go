package kernels

import (
	"math"
	"slices"
	"strings"

	"github.com/pipe/pipe/devices/internal/cuda/ptx"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// pooling is a window that slides over x to give y. Both shapes, and all indices, are [N, D, H, W, C].
type pooling struct {
	window program.Window
	x, y   tensor.Shape
}

func newPooling(w program.Window, x, y Operand) pooling {
	return pooling{w, program.Volume(x.Shape), program.Volume(y.Shape)}
}

func (c Call) pool(op program.Pool) Plan {
	p := newPooling(op.Window, c.In[0], c.Out[0])
	return p.forward(c, func(f frame, i ptx.Int, at []ptx.Int) {
		if op.Average {
			f.out[0].Store(i, p.sum(f.b, f.in[0], at).Div(p.area(f.b, at)))
		} else {
			f.out[0].Store(i, p.largest(f.b, f.in[0], at))
		}
	})
}

func (c Call) maxPoolArgmax(op program.MaxPoolArgmax) Plan {
	p := newPooling(op.Window, c.In[0], c.Out[0])
	return p.forward(c, func(f frame, i ptx.Int, at []ptx.Int) {
		largest := p.largest(f.b, f.in[0], at)
		best, tap := p.winner(f.b, f.in[0], at)
		if op.ReLUGrad {
			tap = best.Above(0).SelectInt(tap, f.b.Int(program.NoTap))
		}
		f.out[0].Store(i, largest)
		f.out[1].StoreInt(i, tap)
	})
}

func (c Call) avgPoolGrad(op program.AvgPoolGrad) Plan {
	p := newPooling(op.Window, c.Out[0], c.In[0])
	return p.backward(c, vectorWidth(c.In[0], c.Out[0]), func(f frame, w overlap) ptx.Float {
		return f.in[0].LoadIf(w.exists, ravel(w.at, p.y)).Mul(f.b.Float(1).Div(p.area(f.b, w.at)))
	})
}

func (c Call) maxUnpool(op program.MaxUnpool) Plan {
	p := newPooling(op.Window, c.Out[0], c.In[1])
	return p.backward(c, vectorWidth(c.In[1], c.Out[0]), func(f frame, w overlap) ptx.Float {
		i := ravel(w.at, p.y)
		return f.in[0].LoadIntIf(w.exists, i).Equal(w.tap).Keep(f.in[1].LoadIf(w.exists, i))
	})
}

// maxPoolGrad searches each window again. That needs many registers, so a thread takes few channels.
func (c Call) maxPoolGrad(op program.MaxPoolGrad) Plan {
	p := newPooling(op.Window, c.In[0], c.In[1])
	return p.backward(c, 4, func(f frame, w overlap) ptx.Float {
		best, tap := p.winner(f.b, f.in[0], w.at)
		wins := tap.Equal(w.tap)
		if op.ReLUGrad {
			wins = wins.And(best.Above(0))
		}
		return wins.Keep(f.in[1].LoadIf(w.exists, ravel(w.at, p.y)))
	})
}

// forward runs body for each element i of y, whose index is at.
func (p pooling) forward(c Call, body func(f frame, i ptx.Int, at []ptx.Int)) Plan {
	s := sweep{count: p.y.Size(), width: widthFor(p.y.Last(), vectorWidth(c.In[0], c.Out[0])), cost: p.window.Taps()}
	return planOf(c.elementwise(identifier(c.Op), s, func(f frame, i ptx.Int) { body(f, i, unravel(i, p.y)) }))
}

// start is where a window begins on an axis, perhaps outside x.
func (p pooling) start(at []ptx.Int, axis int) ptx.Int {
	return at[1+axis].Times(p.window.Stride[axis]).Plus(-p.window.Pad[axis])
}

// foldTaps passes a state through next for the index of each element in a window, in row order.
func (p pooling) foldTaps(b *ptx.Builder, at []ptx.Int, state []ptx.Float, next func(index []ptx.Int, state []ptx.Float) []ptx.Float) []ptx.Float {
	return foldIndices(b, p.window.Size[:], state, func(tap []ptx.Int, state []ptx.Float) []ptx.Float {
		index := slices.Clone(at)
		for axis, k := range tap {
			index[1+axis] = p.start(at, axis).Add(k)
		}
		return next(index, state)
	})
}

// clamp moves an index to the nearest one inside x. A window then meets some elements twice, which changes neither its
// largest value nor where that first stands, and needs no mask.
func (p pooling) clamp(index []ptx.Int) []ptx.Int {
	index = slices.Clone(index)
	for axis := 1; axis <= len(p.window.Size); axis++ {
		index[axis] = index[axis].AtLeast(0).AtMost(p.x[axis] - 1)
	}
	return index
}

func (p pooling) sum(b *ptx.Builder, x ptx.Tensor, at []ptx.Int) ptx.Float {
	return p.foldTaps(b, at, []ptx.Float{b.Float(0)}, func(index []ptx.Int, sum []ptx.Float) []ptx.Float {
		return []ptx.Float{sum[0].Add(x.LoadIf(inside(index[1:4], p.x[1:4]), ravel(index, p.x)))}
	})[0]
}

// area is the number of a window's taps that lie inside x, or at least 1.
func (p pooling) area(b *ptx.Builder, at []ptx.Int) ptx.Float {
	area := b.Float(1)
	for axis, size := range p.window.Size {
		start := p.start(at, axis)
		area = area.Mul(start.Plus(size).AtMost(p.x[1+axis]).Sub(start.AtLeast(0)).AtLeast(1).Float())
	}
	return area
}

func (p pooling) largest(b *ptx.Builder, x ptx.Tensor, at []ptx.Int) ptx.Float {
	return p.foldTaps(b, at, []ptx.Float{b.Float(math.Inf(-1))}, func(index []ptx.Int, largest []ptx.Float) []ptx.Float {
		return []ptx.Float{largest[0].Max(x.Load(ravel(p.clamp(index), p.x)))}
	})[0]
}

// winner gives a window's largest value, where NaN counts as -Inf, and the number of the first tap that has it.
func (p pooling) winner(b *ptx.Builder, x ptx.Tensor, at []ptx.Int) (ptx.Float, ptx.Int) {
	number := func(index []ptx.Int) ptx.Float {
		tap := p.clamp(index)[1:4]
		for axis := range tap {
			tap[axis] = tap[axis].Sub(p.start(at, axis))
		}
		return ravel(tap, p.window.Size[:]).AsFloat()
	}
	corner := []ptx.Int{at[0], p.start(at, 0), p.start(at, 1), p.start(at, 2), at[4]}
	best := p.foldTaps(b, at, []ptx.Float{b.Float(math.Inf(-1)), number(corner)}, func(index []ptx.Int, best []ptx.Float) []ptx.Float {
		value := x.Load(ravel(p.clamp(index), p.x))
		wins := best[0].Less(value)
		return []ptx.Float{wins.Select(value, best[0]), wins.Select(number(index), best[1])}
	})
	return best[0], best[1].Bits()
}

// overlap is a window that may hold some element of x.
type overlap struct {
	at     []ptx.Int // the window's index in y
	tap    ptx.Int   // the element's number in the window
	exists ptx.Bool  // whether y has such a window, and it does hold the element
}

// backward has each element of dx add up what the windows that hold it owe it, so it needs no atomics.
//
// Where strides are small, a thread takes a cell of one stride on each axis. The elements of a cell share their windows'
// loads, and their taps are constants.
func (p pooling) backward(c Call, width int, owed func(frame, overlap) ptx.Float) Plan {
	const largestCell = 9
	cell, cells := tensor.Shape(p.window.Stride[:]), slices.Clone(p.x)
	if cell.Size() > largestCell {
		cell = tensor.Shape{1, 1, 1}
	}
	for axis, length := range cell {
		cells[1+axis] = ceilDiv(p.x[1+axis], length)
	}
	s := sweep{count: cells.Size(), width: widthFor(p.x.Last(), width), cost: p.window.Taps()}
	return planOf(c.elementwise(identifier(c.Op), s, func(f frame, i ptx.Int) {
		indices, sums := make([][]ptx.Int, cell.Size()), make([]ptx.Float, cell.Size())
		for n := range indices {
			indices[n] = unravel(i, cells)
			for axis, place := range unravel(f.b.Int(n), cell) {
				indices[n][1+axis] = indices[n][1+axis].Times(cell[axis]).Add(place)
			}
			sums[n] = p.gather(f, indices[n], owed)
		}
		for n, index := range indices {
			f.out[0].StoreIf(inside(index[1:4], p.x[1:4]), ravel(index, p.x), sums[n])
		}
	}))
}

// gather adds up what is owed to one element of x.
func (p pooling) gather(f frame, index []ptx.Int, owed func(frame, overlap) ptx.Float) ptx.Float {
	w, reach := p.window, make(tensor.Shape, len(p.window.Size))
	for axis := range reach {
		reach[axis] = ceilDiv(w.Size[axis], w.Stride[axis])
	}
	return foldIndices(f.b, reach, []ptx.Float{f.b.Float(0)}, func(back []ptx.Int, sum []ptx.Float) []ptx.Float {
		at, tap := slices.Clone(index), make([]ptx.Int, len(back))
		for axis, k := range back {
			padded := index[1+axis].Plus(w.Pad[axis])
			at[1+axis], tap[axis] = padded.Div(w.Stride[axis]).Sub(k), padded.Mod(w.Stride[axis]).Add(k.Times(w.Stride[axis]))
		}
		holds := inside(tap, w.Size[:])
		if holds.Never() {
			return sum
		}
		return []ptx.Float{sum[0].Add(owed(f, overlap{at, ravel(tap, w.Size[:]), holds.And(inside(at[1:4], p.y[1:4]))}))}
	})[0]
}

// foldIndices passes a state through next for each index of a shape, in row order. A small shape needs no loop.
func foldIndices(b *ptx.Builder, shape tensor.Shape, state []ptx.Float, next func(index []ptx.Int, state []ptx.Float) []ptx.Float) []ptx.Float {
	const mostUnrolled = 16
	if shape.Size() > mostUnrolled {
		return b.Fold(ptx.Range{From: b.Int(0), To: b.Int(shape.Size()), Step: 1}, state, func(i ptx.Int, state []ptx.Float) []ptx.Float {
			return next(unravel(i, shape), state)
		})
	}
	for i := range shape.Size() {
		state = next(unravel(b.Int(i), shape), state)
	}
	return state
}

// identifier is an op's name, as a kernel may have it.
func identifier(op program.Op) string { return strings.ReplaceAll(op.String(), "+", "_") }
