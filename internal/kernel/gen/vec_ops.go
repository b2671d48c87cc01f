package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// vectorOps emits one step of an x86 loop: the shared formulas, x86's own instructions, and access to memory.
type vectorOps struct {
	x86Backend
	vectorMath
	index reg.Register // of the step's first element
	tail  mask         // the lanes that exist, or nil for all
}

// ops is for arithmetic on width vectors at a time, outside a loop.
func (t *target) ops(width int) *vectorOps { return t.loopStep(width, nil, nil) }

func (t *target) loopStep(width int, index reg.Register, tail mask) *vectorOps {
	x86 := x86Backend{t, width}
	return &vectorOps{x86, vectorMath{x86}, index, tail}
}

// x86Backend is the backend for AVX2 and AVX-512.
type x86Backend struct {
	*target
	width int // vectors in a value
}

// instruction takes its operands in the assembler's order: the second, the first, then the result.
type instruction func(...operand.Op)

func (c x86Backend) each(emit func(i int, to reg.VecVirtual)) value {
	v := make(value, c.width)
	for i := range v {
		v[i] = c.vector()
		emit(i, v[i])
	}
	return v
}

func (c x86Backend) unary(op instruction, a value) value {
	return c.each(func(i int, to reg.VecVirtual) { op(a[i], to) })
}

func (c x86Backend) binary(op instruction, a, b value) value {
	return c.each(func(i int, to reg.VecVirtual) { op(b[i], a[i], to) })
}

// immediate applies an instruction that takes a byte, such as a shift.
func (c x86Backend) immediate(op instruction, a value, n uint8) value {
	return c.each(func(i int, to reg.VecVirtual) { op(operand.U8(n), a[i], to) })
}

// broadcast repeats a word in every lane. All vectors of the result are one register, so it must not be assigned to.
func (c x86Backend) broadcast(word operand.Mem) value {
	v := c.vector()
	c.VBROADCASTSS(word, v)
	return slices.Repeat(value{v}, c.width)
}

func (c x86Backend) bits(word uint32) value {
	return c.broadcast(c.table(fmt.Sprintf("x%08x", word), word))
}

func (c x86Backend) constant(v float64) value {
	if v == 0 {
		return slices.Repeat(value{c.zero()}, c.width)
	}
	return c.bits(math.Float32bits(float32(v)))
}

// variable is a copy of v that may be assigned to, as a loop needs.
func (c x86Backend) variable(v value) value { return c.unary(c.VMOVAPS, v) }

func (c x86Backend) assign(variable, v value) {
	for i := range v {
		c.VMOVAPS(v[i], variable[i])
	}
}

func (c x86Backend) add(a, b value) value { return c.binary(c.VADDPS, a, b) }
func (c x86Backend) sub(a, b value) value { return c.binary(c.VSUBPS, a, b) }
func (c x86Backend) mul(a, b value) value { return c.binary(c.VMULPS, a, b) }
func (c x86Backend) div(a, b value) value { return c.binary(c.VDIVPS, a, b) }
func (c x86Backend) and(a, b value) value { return c.binary(c.VANDPS, a, b) }
func (c x86Backend) or(a, b value) value  { return c.binary(c.VORPS, a, b) }
func (c x86Backend) xor(a, b value) value { return c.binary(c.VXORPS, a, b) }
func (c x86Backend) sqrt(a value) value   { return c.unary(c.VSQRTPS, a) }

func (c x86Backend) toInt(a value) value               { return c.unary(c.VCVTPS2DQ, a) }
func (c x86Backend) toFloat(a value) value             { return c.unary(c.VCVTDQ2PS, a) }
func (c x86Backend) addInt(a, b value) value           { return c.binary(c.VPADDD, a, b) }
func (c x86Backend) subInt(a, b value) value           { return c.binary(c.VPSUBD, a, b) }
func (c x86Backend) shiftLeft(a value, n uint8) value  { return c.immediate(c.VPSLLD, a, n) }
func (c x86Backend) shiftRight(a value, n uint8) value { return c.immediate(c.VPSRAD, a, n) }

func (c x86Backend) atLeast(x, low value) value { return c.binary(c.VMAXPS, low, x) }
func (c x86Backend) atMost(x, high value) value { return c.binary(c.VMINPS, high, x) }

func (c x86Backend) mulAdd(a, b, addend value) value { return c.fused(c.VFMADD231PS, a, b, addend) }
func (c x86Backend) mulSub(a, b, subtrahend value) value {
	return c.fused(c.VFMSUB231PS, a, b, subtrahend)
}
func (c x86Backend) subMul(minuend, a, b value) value { return c.fused(c.VFNMADD231PS, a, b, minuend) }

func (c x86Backend) fused(op instruction, a, b, start value) value {
	v := c.variable(start)
	for i := range v {
		op(a[i], b[i], v[i])
	}
	return v
}

func (c x86Backend) polynomial(x value, coefficients []float64) value {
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

func (c x86Backend) round(a value) value { return c.toWhole(a, 0) }
func (c x86Backend) floor(a value) value { return c.toWhole(a, 1) }

func (c x86Backend) toWhole(a value, mode uint8) value {
	const quietly = 8
	if c.avx512() {
		return c.immediate(c.VRNDSCALEPS, a, mode|quietly)
	}
	return c.each(func(i int, to reg.VecVirtual) { c.VROUNDPS(operand.U8(mode|quietly), a[i], to) })
}

func (c x86Backend) test(a value, p predicate, b value) condition {
	masks := make(condition, c.width)
	for i := range masks {
		masks[i] = c.compare(a[i], p, b[i])
	}
	return masks
}

func (c x86Backend) zeroUnless(where condition, v value) value {
	return c.each(func(i int, to reg.VecVirtual) { c.keep(where[i], v[i], to) })
}

func (c x86Backend) choose(where condition, yes, no value) value {
	return c.each(func(i int, to reg.VecVirtual) {
		if c.avx512() { // avo takes a masked instruction to read its result, which must then have a value
			c.VMOVAPS(no[i], to)
			c.blend(where[i], yes[i], to, to)
		} else {
			c.blend(where[i], yes[i], no[i], to)
		}
	})
}

func (c x86Backend) smaller(a, b value) value {
	return c.or(c.atMost(a, b), c.atMost(b, a)) // they differ only at NaN and between zeros
}

func (c x86Backend) ldexp(x, n value) value {
	if c.avx512() {
		return c.binary(c.VSCALEFPS, x, n)
	}
	return vectorMath{c}.ldexpByBits(x, n)
}

func (c x86Backend) frexp(x value) (m, e value) {
	if c.avx512() {
		const threeQuartersToThreeHalves, negativeIsNaN = 3, 3 << 2
		m = c.immediate(c.VGETMANTPS, x, threeQuartersToThreeHalves|negativeIsNaN)
		return m, c.sub(c.unary(c.VGETEXPPS, x), c.unary(c.VGETEXPPS, m))
	}
	return vectorMath{c}.frexpByBits(x)
}
