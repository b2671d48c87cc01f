package main

import "github.com/mmcloughlin/avo/reg"

// value is a register for each vector of a loop's step. They hold floats, integers or masks. A step has several
// vectors side by side, so that the processor always has independent work.
type value []reg.VecVirtual

// condition is a mask for each vector of a step.
type condition []mask

// backend emits the primitive operations of one instruction set. Each gives its result in new registers.
type backend interface {
	constant(v float64) value
	bits(word uint32) value

	add(a, b value) value
	sub(a, b value) value
	mul(a, b value) value
	div(a, b value) value
	sqrt(a value) value
	round(a value) value // to the nearest whole number, ties to even
	floor(a value) value

	// These round once.
	mulAdd(a, b, addend value) value
	mulSub(a, b, subtrahend value) value
	subMul(minuend, a, b value) value

	// polynomial takes its coefficients from the constant term up.
	polynomial(x value, coefficients []float64) value
	// ldexp is x·2ⁿ, for whole floats n of up to twice the exponent's range.
	ldexp(x, n value) value
	// frexp gives x = m·2ᵉ with m from 0.75 to 1.5. Where x is not positive and finite, e + log(m) is log(x).
	frexp(x value) (m, e value)

	// atLeast and atMost give x itself if either side is NaN.
	atLeast(x, low value) value
	atMost(x, high value) value
	// smaller gives NaN if either side is, and takes -0 to be less than 0.
	smaller(a, b value) value

	test(a value, p predicate, b value) condition // where "a p b" holds
	zeroUnless(where condition, v value) value
	choose(where condition, yes, no value) value

	// These treat lanes as signed 32-bit integers.
	and(a, b value) value
	or(a, b value) value
	xor(a, b value) value
	addInt(a, b value) value
	subInt(a, b value) value
	shiftLeft(a value, n uint8) value
	shiftRight(a value, n uint8) value
	toInt(a value) value // the nearest; for NaN and beyond the integers' range, backends differ
	toFloat(a value) value
}

// vectorMath emits arithmetic as expressions. Its methods are the formulas that all instruction sets share.
type vectorMath struct{ backend }

const signBit = 1 << 31

func (c vectorMath) abs(a value) value  { return c.and(a, c.bits(signBit-1)) }
func (c vectorMath) neg(a value) value  { return c.xor(a, c.bits(signBit)) }
func (c vectorMath) sign(a value) value { return c.and(a, c.bits(signBit)) }

// plus and scaled take a constant.
func (c vectorMath) plus(a value, k float64) value   { return c.add(a, c.constant(k)) }
func (c vectorMath) scaled(a value, k float64) value { return c.mul(a, c.constant(k)) }

// is tests against a constant.
func (c vectorMath) is(a value, p predicate, k float64) condition { return c.test(a, p, c.constant(k)) }

// larger gives NaN if either side is.
func (c vectorMath) larger(a, b value) value {
	return c.choose(c.test(b, unordered, b), b, c.atLeast(a, b))
}

func (c vectorMath) relu(a value) value        { return c.zeroUnless(c.is(a, notLessEqual, 0), a) }
func (c vectorMath) reluGrad(a, b value) value { return c.zeroUnless(c.is(b, greater, 0), a) }
