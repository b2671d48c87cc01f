package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// vectorOps emits arithmetic as expressions, for one step of a loop. A step has several vectors side by side, so that
// the processor always has independent work. Each operation gives its result in new registers.
type vectorOps struct {
	*target
	width int          // vectors in a value
	index reg.Register // of the step's first element
	tail  mask         // the lanes that exist, or nil for all
}

// value is a register for each vector of a step. They hold floats, integers or masks.
type value []reg.VecVirtual

// condition is a mask for each vector of a step.
type condition []mask

// instruction takes its operands in the assembler's order: the second, the first, then the result.
type instruction func(...operand.Op)

func (c *vectorOps) each(emit func(i int, to reg.VecVirtual)) value {
	v := make(value, c.width)
	for i := range v {
		v[i] = c.vector()
		emit(i, v[i])
	}
	return v
}

func (c *vectorOps) unary(op instruction, a value) value {
	return c.each(func(i int, to reg.VecVirtual) { op(a[i], to) })
}

func (c *vectorOps) binary(op instruction, a, b value) value {
	return c.each(func(i int, to reg.VecVirtual) { op(b[i], a[i], to) })
}

// immediate applies an instruction that takes a byte, such as a shift.
func (c *vectorOps) immediate(op instruction, a value, n uint8) value {
	return c.each(func(i int, to reg.VecVirtual) { op(operand.U8(n), a[i], to) })
}

// broadcast repeats a word in every lane. All vectors of the result are one register, so it must not be assigned to.
func (c *vectorOps) broadcast(word operand.Mem) value {
	v := c.vector()
	c.VBROADCASTSS(word, v)
	return slices.Repeat(value{v}, c.width)
}

func (c *vectorOps) bits(word uint32) value {
	return c.broadcast(c.table(fmt.Sprintf("x%08x", word), word))
}

func (c *vectorOps) constant(v float64) value {
	if v == 0 {
		return slices.Repeat(value{c.zero()}, c.width)
	}
	return c.bits(math.Float32bits(float32(v)))
}

// variable is a copy of v that may be assigned to, as a loop needs.
func (c *vectorOps) variable(v value) value { return c.unary(c.VMOVAPS, v) }

func (c *vectorOps) assign(variable, v value) {
	for i := range v {
		c.VMOVAPS(v[i], variable[i])
	}
}

func (c *vectorOps) add(a, b value) value { return c.binary(c.VADDPS, a, b) }
func (c *vectorOps) sub(a, b value) value { return c.binary(c.VSUBPS, a, b) }
func (c *vectorOps) mul(a, b value) value { return c.binary(c.VMULPS, a, b) }
func (c *vectorOps) div(a, b value) value { return c.binary(c.VDIVPS, a, b) }
func (c *vectorOps) and(a, b value) value { return c.binary(c.VANDPS, a, b) }
func (c *vectorOps) or(a, b value) value  { return c.binary(c.VORPS, a, b) }
func (c *vectorOps) xor(a, b value) value { return c.binary(c.VXORPS, a, b) }
func (c *vectorOps) sqrt(a value) value   { return c.unary(c.VSQRTPS, a) }

const signBit = 1 << 31

func (c *vectorOps) abs(a value) value  { return c.and(a, c.bits(signBit-1)) }
func (c *vectorOps) neg(a value) value  { return c.xor(a, c.bits(signBit)) }
func (c *vectorOps) sign(a value) value { return c.and(a, c.bits(signBit)) }

// plus and scaled take a constant.
func (c *vectorOps) plus(a value, k float64) value   { return c.add(a, c.constant(k)) }
func (c *vectorOps) scaled(a value, k float64) value { return c.mul(a, c.constant(k)) }

// atLeast and atMost give x itself if either side is NaN.
func (c *vectorOps) atLeast(x, low value) value { return c.binary(c.VMAXPS, low, x) }
func (c *vectorOps) atMost(x, high value) value { return c.binary(c.VMINPS, high, x) }

// mulAdd is a·b + addend, rounded once.
func (c *vectorOps) mulAdd(a, b, addend value) value { return c.fused(c.VFMADD231PS, a, b, addend) }

// subMul is minuend - a·b, rounded once.
func (c *vectorOps) subMul(minuend, a, b value) value { return c.fused(c.VFNMADD231PS, a, b, minuend) }

func (c *vectorOps) fused(op instruction, a, b, start value) value {
	v := c.variable(start)
	for i := range v {
		op(a[i], b[i], v[i])
	}
	return v
}

// polynomial takes its coefficients from the constant term up.
func (c *vectorOps) polynomial(x value, coefficients []float64) value {
	last := len(coefficients) - 1
	v := c.variable(c.constant(coefficients[last]))
	for _, coefficient := range slices.Backward(coefficients[:last]) {
		k := c.constant(coefficient)
		for i := range v {
			c.VFMADD213PS(k[i], x[i], v[i])
		}
	}
	return v
}

// round goes to the nearest whole number, ties to even.
func (c *vectorOps) round(a value) value { return c.toWhole(a, 0) }
func (c *vectorOps) floor(a value) value { return c.toWhole(a, 1) }

func (c *vectorOps) toWhole(a value, mode uint8) value {
	const quietly = 8
	if c.avx512() {
		return c.immediate(c.VRNDSCALEPS, a, mode|quietly)
	}
	return c.each(func(i int, to reg.VecVirtual) { c.VROUNDPS(operand.U8(mode|quietly), a[i], to) })
}

// test is where "a p b" holds.
func (c *vectorOps) test(a value, p predicate, b value) condition {
	masks := make(condition, c.width)
	for i := range masks {
		masks[i] = c.compare(a[i], p, b[i])
	}
	return masks
}

// is tests against a constant.
func (c *vectorOps) is(a value, p predicate, k float64) condition { return c.test(a, p, c.constant(k)) }

// zeroUnless is v where the condition holds, else 0.
func (c *vectorOps) zeroUnless(where condition, v value) value {
	return c.each(func(i int, to reg.VecVirtual) { c.keep(where[i], v[i], to) })
}

func (c *vectorOps) choose(where condition, yes, no value) value {
	return c.each(func(i int, to reg.VecVirtual) {
		if c.avx512() { // avo takes a masked instruction to read its result, which must then have a value
			c.VMOVAPS(no[i], to)
			c.blend(where[i], yes[i], to, to)
		} else {
			c.blend(where[i], yes[i], no[i], to)
		}
	})
}

// larger and smaller give NaN if either side is.
func (c *vectorOps) larger(a, b value) value {
	return c.choose(c.test(b, unordered, b), b, c.atLeast(a, b))
}
func (c *vectorOps) smaller(a, b value) value {
	return c.or(c.atMost(a, b), c.atMost(b, a)) // they differ only at NaN and between zeros
}

func (c *vectorOps) relu(a value) value        { return c.zeroUnless(c.is(a, notLessEqual, 0), a) }
func (c *vectorOps) reluGrad(a, b value) value { return c.zeroUnless(c.is(b, greater, 0), a) }
