package main

import "github.com/mmcloughlin/avo/operand"

func emitSoftmax(t *target) {
	emitExpRows(t)
	emitScaleRows(t)
}

func emitExpRows(t *target) {
	t.function("expRows", "(x, shifts, sums []float32, width int)")
	x, shifts, sums, rowBytes, row := t.data("x"), t.data("shifts"), t.data("sums"), t.inBytes("width"), t.extentOf(t.number("width"))
	one := t.ops(1)
	t.times(t.length("shifts"), func() {
		total := one.variable(one.constant(0))
		t.loopOver(row, t.unroll(false), func(c *vectorOps) {
			power := c.flushedExp(c.sub(c.read(x), c.broadcast(operand.Mem{Base: shifts})))
			c.write(x, power)
			if c.tail != nil {
				power = c.zeroUnless(condition{c.tail}, power)
			}
			for i := range power {
				one.assign(total, one.add(total, power[i:]))
			}
		})
		t.VMOVSS(sumFold.acrossLanes(one, total)[0].AsX(), operand.Mem{Base: sums})
		t.ADDQ(operand.U8(4), shifts)
		t.ADDQ(operand.U8(4), sums)
		t.ADDQ(rowBytes, x)
	})
	t.ret()
}

func emitScaleRows(t *target) {
	t.function("scaleRows", "(x, factors []float32, width int)")
	x, factors, rowBytes, row := t.data("x"), t.data("factors"), t.inBytes("width"), t.extentOf(t.number("width"))
	t.times(t.length("factors"), func() {
		t.loopOver(row, 4, func(c *vectorOps) { c.write(x, c.mul(c.read(x), c.broadcast(operand.Mem{Base: factors}))) })
		t.ADDQ(operand.U8(4), factors)
		t.ADDQ(rowBytes, x)
	})
	t.ret()
}
