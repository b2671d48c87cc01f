package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// actions are those of package vec, in its order.
var actions = []func(c *vectorOps, v, x value) value{
	(*vectorOps).mul,
	(*vectorOps).add,
	(*vectorOps).sub,
	func(c *vectorOps, v, x value) value { return c.sub(x, v) },
	(*vectorOps).reluGrad,
	func(c *vectorOps, v, _ value) value { return c.relu(v) },
}

// emitChain emits an interpreter of links, each of which is an action and the number of an operand. It holds
// enough vectors to repay a link's branches.
func emitChain(t *target) {
	const linkBytes = 16
	t.function("chain", "(dst []float32, operands [][]float32, start int, links []struct{ Action, Operand int })")
	dst, n := t.data("dst"), t.get(t.length("dst"))
	t.loopOver(t.extentOf(n), 8, func(c *vectorOps) {
		v := c.each(func(int, reg.VecVirtual) {})
		c.withOperand(c.number("start"), n, func(vector func(int) value) {
			for i := range v {
				c.assign(v[i:], vector(i))
			}
		})
		link := c.data("links")
		c.times(c.length("links"), func() {
			c.withOperand(operand.Mem{Base: link, Disp: 8}, n, func(vector func(int) value) { c.act(c.get(operand.Mem{Base: link}), v, vector) })
			c.ADDQ(operand.U8(linkBytes), link)
		})
		c.write(dst, v)
	})
	t.ret()
}

// withOperand emits body twice: for an operand of n elements or more, and for a scalar.
func (c *vectorOps) withOperand(number operand.Mem, n reg.Register, body func(vector func(i int) value)) {
	scalar, done, one := c.newLabel("scalar"), c.newLabel("applied"), c.single()
	words := c.get(number)
	c.LEAQ(operand.Mem{Base: words, Index: words, Scale: 2}, words) // a slice has three
	header := operand.Mem{Base: c.data("operands"), Index: words, Scale: 8}
	base := c.get(header)
	c.CMPQ(header.Offset(8), n)
	c.JLT(operand.LabelRef(scalar))
	c.prefetch(element(base, c.index), 4)
	body(func(i int) value { return one.readAt(element(base, c.index).Offset(i * c.bytes())) })
	c.JMP(operand.LabelRef(done))
	c.Label(scalar)
	x := one.broadcast(operand.Mem{Base: base})
	body(func(int) value { return x })
	c.Label(done)
}

// single is the same step, for work on one vector at a time.
func (c *vectorOps) single() *vectorOps {
	return c.loopStep(1, c.index, c.tail)
}

// act applies the action of a number to v.
func (c *vectorOps) act(number reg.Register, v value, vector func(i int) value) {
	done := c.newLabel("acted")
	for a, action := range actions {
		next := c.newLabel("action")
		c.CMPQ(number, operand.U8(a))
		c.JNE(operand.LabelRef(next))
		for i := range v {
			c.assign(v[i:], action(c.single(), v[i:i+1], vector(i)))
		}
		c.JMP(operand.LabelRef(done))
		c.Label(next)
	}
	c.Label(done)
}
