package main

import (
	"math"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// elementwise emits a function that sets each element of its slice dst. read gives another slice's elements.
func (t *target) elementwise(name, signature string, emit func(c *vectorOps, read func(name string) value) value) {
	t.function(name, signature)
	dst := t.data("dst")
	t.loopOver(t.extentOf(t.length("dst")), t.unroll(false), func(c *vectorOps) {
		c.write(dst, emit(c, func(name string) value { return c.read(c.data(name)) }))
	})
	t.ret()
}

// scalar is a float32 parameter, in every lane.
func (c *vectorOps) scalar(name string) value { return c.broadcast(c.number(name)) }

func emitSlices(t *target) {
	type reader = func(string) value
	scaleAdd := func(c *vectorOps, v value) value { return c.add(c.mul(v, c.scalar("scale")), c.scalar("offset")) }
	t.elementwise("fill", "(dst []float32, value float32)", func(c *vectorOps, _ reader) value { return c.scalar("value") })
	t.elementwise("scaleAdd", "(dst, src []float32, scale, offset float32)", func(c *vectorOps, read reader) value {
		return scaleAdd(c, read("src"))
	})
	t.elementwise("mulAdd", "(dst, src, scales, offsets []float32)", func(c *vectorOps, read reader) value {
		return c.add(c.mul(read("src"), read("scales")), read("offsets"))
	})
	t.elementwise("addDeviations", "(dst, squares, x, origins []float32)", func(c *vectorOps, read reader) value {
		deviation := c.sub(c.readAhead(element(c.data("x"), c.index)), read("origins"))
		c.write(c.data("squares"), c.mulAdd(deviation, deviation, read("squares")))
		return c.add(read("dst"), deviation)
	})
	t.elementwise("clip", "(dst, src []float32, low, high float32)", func(c *vectorOps, read reader) value {
		return c.atMost(c.atLeast(read("src"), c.scalar("low")), c.scalar("high"))
	})
	t.elementwise("lerp", "(dst, a, b []float32, t float32)", func(c *vectorOps, read reader) value {
		a := read("a")
		return c.add(a, c.mul(c.sub(read("b"), a), c.scalar("t")))
	})

	t.function("scaleAddBytes", "(dst []float32, src []uint8, scale, offset float32)")
	dst, src := t.data("dst"), t.data("src")
	t.loopOver(extent{n: t.length("dst")}, t.unroll(false), func(c *vectorOps) {
		c.write(dst, scaleAdd(c, c.unary(c.VCVTDQ2PS, c.readAs(c.VPMOVZXBD, src, 1))))
	})
	t.ret()
}

// packed is the place of vector i's elements in an array whose elements have the given size.
func (c *vectorOps) packed(base reg.Register, size, i int) operand.Mem {
	return operand.Mem{Base: base, Index: c.index, Scale: uint8(size), Disp: i * c.lanes * size}
}

// readAs reads whole vectors of elements of the given size, with an instruction that makes each 32 bits.
func (c *vectorOps) readAs(widen instruction, base reg.Register, size int) value {
	c.prefetch(c.packed(base, size, 0), size)
	return c.each(func(i int, to reg.VecVirtual) { widen(c.packed(base, size, i), to) })
}

// writeLow stores the low 1 or 2 bytes of each lane, whose other bytes must be 0.
func (c *vectorOps) writeLow(base reg.Register, size int, v value) {
	for i, wide := range v {
		to := c.packed(base, size, i)
		if c.avx512() {
			map[int]instruction{1: c.VPMOVDB, 2: c.VPMOVDW}[size](wide, to)
			continue
		}
		packed := c.XMM()
		c.VEXTRACTI128(operand.U8(1), wide, packed)
		if c.VPACKUSDW(packed, wide.AsX(), packed); size == 2 {
			c.VMOVDQU(packed, to)
		} else {
			c.VPACKUSWB(packed, packed, packed)
			c.VMOVQ(packed, to)
		}
	}
}

// conversion emits a function over whole vectors.
func (t *target) conversion(name string, emit func(c *vectorOps, floats, data reg.Register)) {
	t.function(name, "(floats []float32, data []byte)")
	floats, data := t.data("floats"), t.data("data")
	t.loopOver(extent{n: t.length("floats")}, 2, func(c *vectorOps) { emit(c, floats, data) })
	t.ret()
}

func emitConversions(t *target) {
	for _, integer := range []struct {
		name  string
		size  int
		widen instruction
	}{
		{"Uint8", 1, t.VPMOVZXBD}, {"Int8", 1, t.VPMOVSXBD}, {"Uint16", 2, t.VPMOVZXWD}, {"Int16", 2, t.VPMOVSXWD}, {"Int32", 4, t.VMOVUPS},
	} {
		t.conversion("from"+integer.name, func(c *vectorOps, floats, data reg.Register) {
			c.write(floats, c.unary(c.VCVTDQ2PS, c.readAs(integer.widen, data, integer.size)))
		})
	}
	if t.avx512() {
		t.conversion("fromInt64", fromInt64)
	}
	t.conversion("fromFloat16", func(c *vectorOps, floats, data reg.Register) { c.write(floats, c.readAs(c.VCVTPH2PS, data, 2)) })
	t.conversion("fromBFloat16", func(c *vectorOps, floats, data reg.Register) {
		c.write(floats, c.immediate(c.VPSLLD, c.readAs(c.VPMOVZXWD, data, 2), 16))
	})

	t.conversion("toBool", func(c *vectorOps, floats, data reg.Register) {
		c.writeLow(data, 1, c.zeroUnless(c.is(c.read(floats), notEqual, 0), c.bits(1)))
	})
	t.conversion("toUint8", func(c *vectorOps, floats, data reg.Register) {
		positive := c.atLeast(c.constant(0), c.read(floats)) // NaN gives 0
		c.writeLow(data, 1, c.unary(c.VCVTTPS2DQ, c.atMost(positive, c.constant(math.MaxUint8))))
	})
	t.conversion("toInt32", func(c *vectorOps, floats, data reg.Register) {
		x := c.read(floats)
		whole := c.zeroUnless(c.test(x, equal, x), c.unary(c.VCVTTPS2DQ, x)) // the least integer if x is out of range
		c.write(data, c.choose(c.is(x, greaterEqual, 0x1p31), c.bits(math.MaxInt32), whole))
	})
	t.conversion("toFloat16", func(c *vectorOps, floats, data reg.Register) {
		const toNearest = 0
		for i, v := range c.read(floats) {
			c.VCVTPS2PH(operand.U8(toNearest), v, c.packed(data, 2, i))
		}
	})
	t.conversion("toBFloat16", toBFloat16)
}

func fromInt64(c *vectorOps, floats, data reg.Register) {
	for half := range 2 * c.width {
		v := c.YMM()
		c.VCVTQQ2PS(c.packed(data, 8, 0).Offset(half*c.bytes()), v)
		c.VMOVUPS(v, element(floats, c.index).Offset(half*c.bytes()/2))
	}
}

// toBFloat16 rounds the upper half of each float, ties to even, and keeps NaN from rounding to infinity.
func toBFloat16(c *vectorOps, floats, data reg.Register) {
	x := c.read(floats)
	odd := c.and(c.immediate(c.VPSRLD, x, 16), c.bits(1))
	rounded := c.binary(c.VPADDD, c.binary(c.VPADDD, x, c.bits(0x7fff)), odd)
	c.writeLow(data, 2, c.immediate(c.VPSRLD, c.choose(c.test(x, unordered, x), c.or(x, c.bits(0x400000)), rounded), 16))
}
