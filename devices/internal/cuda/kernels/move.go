package kernels

import (
	"slices"

	"github.com/pipe/pipe/devices/internal/cuda/ptx"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// copying is the sweep of a task that copies count elements from the call's input.
func (c Call) copying(count int) sweep {
	return sweep{count: count, width: vectorWidth(c.In[0], c.Out[0]), vectors: 2}
}

// cut is a slice with the fewest axes: an axis that is kept whole is joined to the one before it.
type cut struct {
	x, y  tensor.Shape
	start []int
}

func newCut(op program.Slice, x, y tensor.Shape) cut {
	c := cut{tensor.Shape{1}, tensor.Shape{1}, []int{0}}
	for axis, start := range op.Start {
		if last := len(c.start) - 1; start == 0 && x[axis] == y[axis] {
			c.x[last], c.y[last], c.start[last] = c.x[last]*x[axis], c.y[last]*x[axis], c.start[last]*x[axis]
		} else {
			c.x, c.y, c.start = append(c.x, x[axis]), append(c.y, y[axis]), append(c.start, start)
		}
	}
	return c
}

// overlap is the number of elements that y takes from x.
func (c cut) overlap() int {
	count := 1
	for axis, start := range c.start {
		count *= max(min(start+c.y[axis], c.x[axis])-max(start, 0), 0)
	}
	return count
}

// read gives element i of y. The first axis is never cut.
func (c cut) read(x ptx.Tensor, i ptx.Int, mask ptx.Bool) ptx.Float {
	at := unravel(i, c.y)
	for axis := 1; axis < len(at); axis++ {
		at[axis] = at[axis].Plus(c.start[axis])
		mask = mask.And(at[axis].Within(c.x[axis]))
	}
	return x.LoadIf(mask, ravel(at, c.x))
}

func (c Call) slice(op program.Slice) Plan {
	const narrowRow = 32
	x, y := c.In[0], c.Out[0]
	cut := newCut(op, x.Shape, y.Shape)
	t := c.elementwise("slice", c.copying(y.size()), func(f frame, i ptx.Int) {
		f.out[0].Store(i, cut.read(f.in[0], i, f.b.Bool(true)))
	})
	if len(cut.x) == 2 && t.blocks > 1 && max(cut.x[1], cut.y[1]) <= narrowRow && cut.x[1]%vectorWidth(x) != 0 {
		return planOf(c.sliceNarrowRows(cut))
	}
	t.traffic = cut.overlap()*x.DType.Size() + y.Bytes()
	return planOf(t)
}

// sliceNarrowRows cuts or pads rows that do not fill whole accesses, such as the 3 channels of a pixel. A block copies
// its rows to shared memory first, so that its loads are wide all the same.
func (c Call) sliceNarrowRows(cut cut) Task {
	x, y := c.In[0], c.Out[0]
	rows := 2 * smallTask / powerOfTwo(max(cut.x[1], cut.y[1]))
	read, written := rows*cut.x[1], rows*cut.y[1]
	return c.task("slice", ceilDiv(cut.x[0], rows), func(f frame) {
		staged := f.b.Shared(tensor.Float32, read)
		i := tileOf(f.b, read, vectorWidth(x))
		at := f.b.Block().Times(read).Add(i)
		staged.StoreIf(i.Within(read), i, f.in[0].LoadIf(i.Within(read).And(at.Within(x.size())), at))
		f.b.Barrier()
		i = tileOf(f.b, written, vectorWidth(y))
		at = f.b.Block().Times(written).Add(i)
		f.out[0].StoreIf(i.Within(written).And(at.Within(y.size())), at, cut.read(staged, i, i.Within(written)))
	})
}

// concat has a task for each input.
func (c Call) concat(op program.Concat) (plan Plan) {
	row, first := c.Out[0].Shape[op.Axis:].Size(), 0
	for _, x := range c.In {
		part, length, offset := Call{In: []Operand{x}, Out: c.Out}, x.Shape[op.Axis:].Size(), first
		t := part.elementwise("concat", part.copying(x.size()), func(f frame, i ptx.Int) {
			f.out[0].Store(i.Div(length).Times(row).Add(i.Mod(length)).Plus(offset), f.in[0].Load(i))
		})
		t.team, t.traffic = &c, x.Bytes()+x.size()*c.Out[0].DType.Size()
		plan.Tasks, first = append(plan.Tasks, t), first+length
	}
	return plan
}

func (c Call) permute(op program.Permute) Plan {
	const shortestTiled = 8
	op, x := op.Simplify(c.In[0].Shape)
	if len(x) == 0 {
		op, x = program.Permute{Axes: []int{0}}, tensor.Shape{1}
	}
	y := op.Of(x)
	if op.Axes[len(x)-1] != len(x)-1 && min(x.Last(), y.Last()) >= shortestTiled && x.Size() > smallTask {
		return planOf(c.permuteTiles(op, x))
	}
	return planOf(c.elementwise("permute", c.copying(x.Size()), func(f frame, i ptx.Int) {
		f.out[0].Store(i, f.in[0].Load(ravel(reorder(op.Inverse(), unravel(i, y)), x)))
	}))
}

// permuteTiles transposes square tiles in shared memory, so that both loads and stores run along rows. A tile's
// columns lie on x's last axis, and its rows on the axis that becomes the last.
func (c Call) permuteTiles(op program.Permute, x tensor.Shape) Task {
	const side = 64
	const pitch = side + 1 // which puts the elements of a column in different banks
	rowAxis, columnAxis, tiles := op.Axes[len(x)-1], len(x)-1, slices.Clone(x)
	tiles[rowAxis], tiles[columnAxis] = ceilDiv(x[rowAxis], side), ceilDiv(x[columnAxis], side)
	return c.task("permute", tiles.Size(), func(f frame) {
		tile := f.b.Shared(tensor.Float32, side*pitch)
		locate := func(row, column ptx.Int) (at []ptx.Int, exists ptx.Bool, inTile ptx.Int) {
			at = unravel(f.b.Block(), tiles)
			at[rowAxis], at[columnAxis] = at[rowAxis].Times(side).Add(row), at[columnAxis].Times(side).Add(column)
			return at, at[rowAxis].Within(x[rowAxis]).And(at[columnAxis].Within(x[columnAxis])), row.Times(pitch).Add(column)
		}
		i := tileOf(f.b, side*side, vectorWidth(c.In...))
		at, exists, inTile := locate(i.Div(side), i.Mod(side))
		tile.Store(inTile, f.in[0].LoadIf(exists, ravel(at, x)))
		f.b.Barrier()
		i = tileOf(f.b, side*side, vectorWidth(c.Out...))
		at, exists, inTile = locate(i.Mod(side), i.Div(side))
		f.out[0].StoreIf(exists, ravel(reorder(op, at), op.Of(x)), tile.Load(inTile))
	})
}

// reorder gives the index that an element has after a Permute.
func reorder(op program.Permute, index []ptx.Int) []ptx.Int {
	moved := make([]ptx.Int, len(index))
	for i, axis := range op.Axes {
		moved[i] = index[axis]
	}
	return moved
}
