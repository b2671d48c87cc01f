package kernels

import (
	"slices"

	"github.com/pipe/pipe/devices/internal/cuda/ptx"
	"github.com/pipe/pipe/internal/tensor"
)

// Task is work that could be one launch: all its blocks may run at once, and in any order.
type Task struct {
	Instr int // the caller's number for the instruction that it belongs to

	name     string
	in, out  []Operand // it may also read out
	blocks   int
	body     func(frame)
	traffic  int     // bytes read and written
	team     *Call   // tasks of one team write different elements, even where their outputs overlap
	compiled *Launch // stands for all of the above but the name, for a product
}

// frame is what a task's body writes its code with.
type frame struct {
	b       *ptx.Builder
	in, out []ptx.Tensor
}

// Name says what the task does.
func (t Task) Name() string { return t.name }

// BytesMoved is how much memory the task reads and writes, counting each element once. For a product it is 0.
func (t Task) BytesMoved() int { return t.traffic }

// task makes a task over the call's operands.
func (c Call) task(name string, blocks int, body func(frame)) Task {
	return Task{name: name, in: c.In, out: c.Out, blocks: blocks, body: body, traffic: bytesOf(c.In) + bytesOf(c.Out)}
}

func bytesOf(operands []Operand) (bytes int) {
	for _, x := range operands {
		bytes += x.Bytes()
	}
	return bytes
}

// conflicts reports whether two tasks must keep their order, because one writes bytes that the other uses.
func (t Task) conflicts(u Task) bool {
	if t.team != nil && t.team == u.team {
		return false
	}
	return slices.ContainsFunc(t.in, u.writes) || slices.ContainsFunc(t.out, u.writes) || slices.ContainsFunc(u.in, t.writes)
}

func (t Task) writes(x Operand) bool {
	return slices.ContainsFunc(t.out, func(y Operand) bool {
		return x.Address < y.Address+uintptr(y.Bytes()) && y.Address < x.Address+uintptr(x.Bytes())
	})
}

// smallTask is the most elements that are left to one block. More blocks would save less time than the launches cost
// that a chain of single blocks avoids.
const smallTask = 4096

// sweep says how a task goes through count positions that do not depend on each other.
type sweep struct {
	count   int
	width   int // neighbours that a thread takes together; a power of two
	vectors int // if above 1, a thread of a large task takes so many such groups, to have more loads under way
	cost    int // if above 1, a position is as much work as so many elements
}

// streaming is the sweep of a task that does little but move count elements of each operand that has so many.
func streaming(count int, in, out []Operand) sweep {
	const wantedLoads, mostLanes = 4, 16
	s, loads := sweep{count: count, width: vectorWidth(out...)}, 0
	for _, x := range in {
		if x.size() >= count {
			s.width, loads = max(s.width, vectorWidth(x)), loads+1
		}
	}
	s.vectors = min(wantedLoads/max(loads, 1), mostLanes/s.width)
	return s
}

// vectorWidth is the number of elements that fill the widest access to every operand.
func vectorWidth(operands ...Operand) int {
	width := 1
	for _, x := range operands {
		width = max(width, ptx.VectorBytes/x.DType.Size())
	}
	return width
}

// elementwise makes a task that runs body once for each position of a sweep.
func (c Call) elementwise(name string, s sweep, body func(f frame, i ptx.Int)) Task {
	const largeTask = 1 << 18 // below which the card is better filled by more threads
	for s.width > 1 && s.count/s.width < ptx.Threads {
		s.width /= 2
	}
	groups := s.count / s.width
	run := func(f frame, group ptx.Int) { body(f, group.Times(s.width).Spread(s.width, 1)) }
	runLeftovers := func(f frame, thread ptx.Int) {
		f.b.If(thread.Below(s.count%s.width), func() { body(f, thread.Plus(groups*s.width)) })
	}
	if s.count*max(s.cost, 1) <= smallTask {
		return c.task(name, 1, func(f frame) {
			f.b.For(ptx.Range{From: f.b.Thread(), To: f.b.Int(groups), Step: ptx.Threads}, func(group ptx.Int) { run(f, group) })
			runLeftovers(f, f.b.Thread())
		})
	}

	// The first blocks take several groups for each thread, and check no bounds. The others share what remains.
	var fullBlocks int
	if s.vectors > 1 && s.count >= largeTask {
		fullBlocks = groups / (s.vectors * ptx.Threads)
	}
	taken := fullBlocks * s.vectors * ptx.Threads
	return c.task(name, fullBlocks+ceilDiv(groups-taken, ptx.Threads), func(f frame) {
		block, thread := f.b.Block(), f.b.Thread()
		f.b.If(block.Below(fullBlocks), func() {
			run(f, block.Times(s.vectors*ptx.Threads).Add(thread).Spread(s.vectors, ptx.Threads))
		})
		later := block.Plus(-fullBlocks).Times(ptx.Threads).Add(thread)
		f.b.If(later.Within(groups-taken), func() { run(f, later.Plus(taken)) })
		runLeftovers(f, block.Times(ptx.Threads).Add(thread))
	})
}

// tileOf gives each thread its share of a block's count elements, in groups of width. Some may lie beyond count.
func tileOf(b *ptx.Builder, count, width int) ptx.Int {
	return b.Thread().Spread(ceilDiv(count, width*ptx.Threads), ptx.Threads).Times(width).Spread(width, 1)
}

// unravel gives the index on each axis of element i.
func unravel(i ptx.Int, shape tensor.Shape) []ptx.Int {
	index := make([]ptx.Int, len(shape))
	for axis := len(shape) - 1; axis > 0; axis-- {
		i, index[axis] = i.Div(shape[axis]), i.Mod(shape[axis])
	}
	index[0] = i
	return index
}

// ravel undoes unravel.
func ravel(index []ptx.Int, shape tensor.Shape) ptx.Int {
	i := index[0]
	for axis := 1; axis < len(shape); axis++ {
		i = i.Times(shape[axis]).Add(index[axis])
	}
	return i
}

// inside holds where an index lies within shape on every axis.
func inside(index []ptx.Int, shape tensor.Shape) ptx.Bool {
	all := index[0].Within(shape[0])
	for axis := 1; axis < len(shape); axis++ {
		all = all.And(index[axis].Within(shape[axis]))
	}
	return all
}
