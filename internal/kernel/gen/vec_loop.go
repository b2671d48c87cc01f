package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// extent is a number of elements to loop over, with the mask of those beyond the last whole vector.
type extent struct {
	n    operand.Op
	tail mask // nil if n is a multiple of the lanes
}

func (t *target) extentOf(n operand.Op) extent {
	rest := t.get(n)
	t.ANDQ(operand.U8(t.lanes-1), rest)
	return extent{n, t.firstLanes(rest)}
}

// loopOver emits body for each part of an extent: unroll vectors at a time, then fewer, then the masked tail.
func (t *target) loopOver(e extent, unroll int, body func(*vectorOps)) {
	index, left := t.GP64(), t.get(e.n)
	t.XORL(index.As32(), index.As32())
	for width := unroll; width > 0; width = nextWidth(width) {
		step, loop, done := operand.U32(width*t.lanes), t.newLabel("sweep"), t.newLabel("swept")
		t.CMPQ(left, step)
		t.JLT(operand.LabelRef(done))
		t.Label(loop)
		body(t.loopStep(width, index, nil))
		t.ADDQ(step, index)
		t.SUBQ(step, left)
		t.CMPQ(left, step)
		t.JGE(operand.LabelRef(loop))
		t.Label(done)
	}
	if e.tail != nil {
		t.TESTQ(left, left)
		t.unlessEqual(t.newLabel("done"), func() { body(t.loopStep(1, index, e.tail)) })
	}
}

// nextWidth is the width of the next loop, which covers what a wider one leaves in at most three steps.
func nextWidth(width int) int { return (width + 2) / 4 }

// times runs body a number of times that is at least 1.
func (t *target) times(count operand.Op, body func()) {
	t.repeat(t.newLabel("loop"), t.get(count), body)
}

// data loads the pointer of a slice parameter.
func (t *target) data(name string) reg.Register { return t.Load(t.Param(name).Base(), t.GP64()) }

// length is the place of a slice parameter's length.
func (t *target) length(name string) operand.Mem { return t.argument(t.Param(name).Len()) }

// number is the place of a scalar parameter.
func (t *target) number(name string) operand.Mem { return t.argument(t.Param(name)) }

// read gives the current elements of the floats at base.
func (c *vectorOps) read(base reg.Register) value { return c.readAt(element(base, c.index)) }

func (c *vectorOps) readAt(from operand.Mem) value {
	return c.each(func(i int, to reg.VecVirtual) { c.load(from.Offset(i*c.bytes()), c.tail, to) })
}

// readAhead is readAt for a tensor that is probably not in the cache.
func (c *vectorOps) readAhead(from operand.Mem) value {
	c.prefetch(from, 4)
	return c.readAt(from)
}

// prefetch asks for the memory that lies a page after a step's elements of the given size. The processor's own
// prefetcher falls behind on strided reads, and is idle while a formula computes. One page ahead is the next block.
func (c *vectorOps) prefetch(at operand.Mem, size int) {
	const page, cacheLine = 4096, 64
	for offset := 0; offset < c.width*c.lanes*size; offset += cacheLine {
		c.PREFETCHT0(at.Offset(page + offset))
	}
}

// write sets the current elements of the floats at base.
func (c *vectorOps) write(base reg.Register, v value) { c.writeAt(element(base, c.index), v) }

func (c *vectorOps) writeAt(to operand.Mem, v value) {
	for i := range v {
		c.store(v[i], c.tail, to.Offset(i*c.bytes()))
	}
}

// address is a new pointer to the current element of the floats at base.
func (c *vectorOps) address(base reg.Register) reg.Register {
	pointer := c.GP64()
	c.LEAQ(element(base, c.index), pointer)
	return pointer
}
