package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// calc emits arithmetic as expressions, for one step of a sweep. A step has several vectors side by side, so that
// the processor always has independent work. Each operation gives its result in new registers.
type calc struct {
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

func (c *calc) each(emit func(i int, to reg.VecVirtual)) value {
	v := make(value, c.width)
	for i := range v {
		v[i] = c.vector()
		emit(i, v[i])
	}
	return v
}

func (c *calc) unary(op instruction, a value) value {
	return c.each(func(i int, to reg.VecVirtual) { op(a[i], to) })
}

func (c *calc) binary(op instruction, a, b value) value {
	return c.each(func(i int, to reg.VecVirtual) { op(b[i], a[i], to) })
}

// immediate applies an instruction that takes a byte, such as a shift.
func (c *calc) immediate(op instruction, a value, n uint8) value {
	return c.each(func(i int, to reg.VecVirtual) { op(operand.U8(n), a[i], to) })
}

// splat repeats a word in every lane. All vectors of the result are one register, so it must not be assigned to.
func (c *calc) splat(word operand.Mem) value {
	v := c.vector()
	c.VBROADCASTSS(word, v)
	return slices.Repeat(value{v}, c.width)
}

func (c *calc) bits(word uint32) value { return c.splat(c.table(fmt.Sprintf("x%08x", word), word)) }

func (c *calc) constant(v float64) value {
	if v == 0 {
		return slices.Repeat(value{c.zero()}, c.width)
	}
	return c.bits(math.Float32bits(float32(v)))
}

// variable is a copy of v that may be assigned to, as a loop needs.
func (c *calc) variable(v value) value { return c.unary(c.VMOVAPS, v) }

func (c *calc) assign(variable, v value) {
	for i := range v {
		c.VMOVAPS(v[i], variable[i])
	}
}

func (c *calc) add(a, b value) value { return c.binary(c.VADDPS, a, b) }
func (c *calc) sub(a, b value) value { return c.binary(c.VSUBPS, a, b) }
func (c *calc) mul(a, b value) value { return c.binary(c.VMULPS, a, b) }
func (c *calc) div(a, b value) value { return c.binary(c.VDIVPS, a, b) }
func (c *calc) and(a, b value) value { return c.binary(c.VANDPS, a, b) }
func (c *calc) or(a, b value) value  { return c.binary(c.VORPS, a, b) }
func (c *calc) xor(a, b value) value { return c.binary(c.VXORPS, a, b) }
func (c *calc) sqrt(a value) value   { return c.unary(c.VSQRTPS, a) }

const signBit = 1 << 31

func (c *calc) abs(a value) value  { return c.and(a, c.bits(signBit-1)) }
func (c *calc) neg(a value) value  { return c.xor(a, c.bits(signBit)) }
func (c *calc) sign(a value) value { return c.and(a, c.bits(signBit)) }

// plus and scaled take a constant.
func (c *calc) plus(a value, k float64) value   { return c.add(a, c.constant(k)) }
func (c *calc) scaled(a value, k float64) value { return c.mul(a, c.constant(k)) }

// atLeast and atMost give x itself if either side is NaN.
func (c *calc) atLeast(x, low value) value { return c.binary(c.VMAXPS, low, x) }
func (c *calc) atMost(x, high value) value { return c.binary(c.VMINPS, high, x) }

// mulAdd is a·b + addend, rounded once.
func (c *calc) mulAdd(a, b, addend value) value { return c.fused(c.VFMADD231PS, a, b, addend) }

// subMul is minuend - a·b, rounded once.
func (c *calc) subMul(minuend, a, b value) value { return c.fused(c.VFNMADD231PS, a, b, minuend) }

func (c *calc) fused(op instruction, a, b, start value) value {
	v := c.variable(start)
	for i := range v {
		op(a[i], b[i], v[i])
	}
	return v
}

// polynomial takes its coefficients from the constant term up.
func (c *calc) polynomial(x value, coefficients []float64) value {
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
func (c *calc) round(a value) value { return c.toWhole(a, 0) }
func (c *calc) floor(a value) value { return c.toWhole(a, 1) }

func (c *calc) toWhole(a value, mode uint8) value {
	const quietly = 8
	if c.avx512() {
		return c.immediate(c.VRNDSCALEPS, a, mode|quietly)
	}
	return c.each(func(i int, to reg.VecVirtual) { c.VROUNDPS(operand.U8(mode|quietly), a[i], to) })
}

// test is where "a p b" holds.
func (c *calc) test(a value, p predicate, b value) condition {
	masks := make(condition, c.width)
	for i := range masks {
		masks[i] = c.compare(a[i], p, b[i])
	}
	return masks
}

// is tests against a constant.
func (c *calc) is(a value, p predicate, k float64) condition { return c.test(a, p, c.constant(k)) }

// only is v where the condition holds, else 0.
func (c *calc) only(where condition, v value) value {
	return c.each(func(i int, to reg.VecVirtual) { c.keep(where[i], v[i], to) })
}

func (c *calc) choose(where condition, yes, no value) value {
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
func (c *calc) larger(a, b value) value { return c.choose(c.test(b, unordered, b), b, c.atLeast(a, b)) }
func (c *calc) smaller(a, b value) value {
	return c.or(c.atMost(a, b), c.atMost(b, a)) // they differ only at NaN and between zeros
}

func (c *calc) relu(a value) value     { return c.only(c.is(a, notLessEqual, 0), a) }
func (c *calc) gated(a, b value) value { return c.only(c.is(b, greater, 0), a) }
