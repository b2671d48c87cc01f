package main

import (
	"math"

	"github.com/mmcloughlin/avo/operand"
)

// fold combines two values, and leaves one unchanged if the other is neutral.
type fold struct {
	name    string
	neutral float64
	combine func(c *vectorOps, a, b value) value
}

var (
	sumFold     = fold{"sum", 0, (*vectorOps).add}
	largestFold = fold{"largest", math.Inf(-1), (*vectorOps).larger}
)

func emitFolds(t *target) {
	for _, f := range []fold{sumFold, largestFold, {"smallest", math.Inf(1), (*vectorOps).smaller}} {
		f.emitRuns(t)
		t.foldColumns(f.name, f.over)
	}
	t.foldColumns("argMax", func(c *vectorOps, eachRow func(func(value))) value {
		largest, at, row := c.variable(c.constant(-infinity)), c.variable(c.constant(0)), c.variable(c.constant(0))
		eachRow(func(v value) {
			c.assign(at, c.choose(c.test(v, greater, largest), row, at))
			c.assign(largest, c.atLeast(largest, v))
			c.assign(row, c.plus(row, 1))
		})
		return at
	})
}

// over folds the values that a loop visits.
func (f fold) over(c *vectorOps, loop func(visit func(value))) value {
	total := c.variable(c.constant(f.neutral))
	loop(func(v value) { c.assign(total, f.combine(c, total, v)) })
	return total
}

// foldColumns emits a function that folds the middle axis of src.
func (t *target) foldColumns(name string, emit func(c *vectorOps, eachRow func(visit func(value))) value) {
	t.function(name+"Columns", "(dst, src []float32, outer, folded, inner int)")
	dst, src, rowBytes, matrixBytes := t.data("dst"), t.data("src"), t.inBytes("inner"), t.inBytes("inner")
	t.IMULQ(t.number("folded"), matrixBytes)
	inner := t.extentOf(t.number("inner"))
	t.times(t.number("outer"), func() {
		t.loopOver(inner, t.unroll(false), func(c *vectorOps) {
			c.write(dst, emit(c, func(visit func(value)) {
				row := c.address(src)
				c.times(c.number("folded"), func() {
					visit(c.readAt(operand.Mem{Base: row}))
					c.ADDQ(rowBytes, row)
				})
			}))
		})
		t.ADDQ(rowBytes, dst)
		t.ADDQ(matrixBytes, src)
	})
	t.ret()
}

// emitRuns emits a function that folds the last axis of src.
func (f fold) emitRuns(t *target) {
	t.function(f.name+"Runs", "(dst, src []float32, folded int)")
	dst, src, runBytes, run := t.data("dst"), t.data("src"), t.inBytes("folded"), t.extentOf(t.number("folded"))
	wide, one := t.ops(t.unroll(false)), t.ops(1)
	t.times(t.length("dst"), func() {
		totals := wide.variable(wide.constant(f.neutral))
		t.loopOver(run, wide.width, func(c *vectorOps) {
			v := c.read(src)
			if c.tail != nil {
				v = c.choose(condition{c.tail}, v, c.constant(f.neutral))
			}
			c.assign(totals, f.combine(c, totals, v))
		})
		total := totals[:1]
		for i := 1; i < len(totals); i++ {
			total = f.combine(one, total, totals[i:])
		}
		t.VMOVSS(f.acrossLanes(one, total)[0].AsX(), operand.Mem{Base: dst})
		t.ADDQ(operand.U8(4), dst)
		t.ADDQ(runBytes, src)
	})
	t.ret()
}

// acrossLanes folds a vector, by combining each lane with the one that is 8, 4, 2 and 1 away.
func (f fold) acrossLanes(c *vectorOps, v value) value {
	const swapPairs, swapNeighbours = 0x4e, 0xb1
	if c.avx512() {
		v = f.combine(c, v, c.binary(c.pickFours(0, swapPairs), v, v))
	}
	v = f.combine(c, v, c.binary(c.pickFours(1, swapNeighbours), v, v))
	v = f.combine(c, v, c.immediate(c.VPERMILPS, v, swapPairs))
	return f.combine(c, v, c.immediate(c.VPERMILPS, v, swapNeighbours))
}
