// Package kernel says what a planned CPU kernel is. The kernels themselves are in the packages below it.
//
// A kernel is planned once, from shapes alone, and then runs without allocating. Its result never depends on the
// number of threads: work whose order matters, such as a sum, is divided by shape.
package kernel

import (
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/tensor"
)

// Machine is what a kernel is planned for.
type Machine struct {
	*vec.Kernels
	Threads int
}

// Plan is a kernel for one op at one set of shapes.
type Plan struct {
	Name       string
	ScratchLen int // float32s
	Run        func(*Call)
}

// Call holds the memory of one run of a plan. The plan may change any field but Team.
type Call struct {
	Team    *team.Team
	In, Out [][]byte
	Scratch []float32 // of arbitrary contents
	loop    loop
}

// Input is a Float32 input.
func (c *Call) Input(i int) []float32 { return tensor.View[float32](c.In[i]) }

// Output is a Float32 output.
func (c *Call) Output(i int) []float32 { return tensor.View[float32](c.Out[i]) }

// ScratchOf is a worker's part of Scratch, where each has n elements.
func (c *Call) ScratchOf(worker, n int) []float32 { return c.Scratch[worker*n:][:n] }

// Pad rounds a number of float32s up to whole cache lines.
func Pad(n int) int { return (n + 15) &^ 15 }

// Chunks is the number of parts of the given size that n needs.
func Chunks(n, size int) int { return (n + size - 1) / size }

// Body does the units of a loop that start at from and end before to.
type Body func(c *Call, from, to, worker int)

// chunkCost is a few microseconds of work: enough to repay handing it to another core.
const chunkCost = 1 << 14

// For spreads a loop over the team. The cost of a unit is the number of elements that could be copied in its time.
func (c *Call) For(units, cost int, body Body) {
	if units*cost <= chunkCost {
		body(c, 0, units, 0)
		return
	}
	c.loop = loop{c, body, units, Chunks(chunkCost, cost)}
	c.Team.Run(Chunks(units, c.loop.step), &c.loop)
}

// Parallel is the Run of a plan that is one loop.
func Parallel(units, cost int, body Body) func(*Call) {
	return func(c *Call) { c.For(units, cost, body) }
}

type loop struct {
	call        *Call
	body        Body
	units, step int
}

func (l *loop) Do(chunk, worker int) {
	l.body(l.call, chunk*l.step, min((chunk+1)*l.step, l.units), worker)
}
