package main

import (
	"math"

	"github.com/pipe/pipe/internal/polynomial"
)

// Beyond these, the tails of the normal and of the logistic distribution are far below a float's precision.
const normalLimit, logisticLimit = 6.5, 40

// normalTail gives a = |x|, the bell exp(-a²/2), and the ratio of 1-Φ(a) to the bell, which is smooth in a/(a+4).
func (c vectorMath) normalTail(x value) (a, bell, ratio value) {
	a = c.atMost(c.abs(x), c.constant(normalLimit))
	bell = c.zeroUnless(c.is(a, less, normalLimit), c.moderateExp(c.mul(a, c.scaled(a, -0.5))))
	fit := polynomial.Fit(7, 0, normalLimit/(4+normalLimit), func(u float64) float64 {
		a := 4 * u / (1 - u)
		return math.Erfc(a/math.Sqrt2) / 2 * math.Exp(a*a/2)
	})
	return a, bell, c.polynomial(c.div(a, c.plus(a, 4)), fit)
}

// gelu is max(x, 0) - |x|·(1 - Φ(|x|)).
func (c vectorMath) gelu(x value) value {
	a, bell, ratio := c.normalTail(x)
	tail := c.mul(c.mul(a, ratio), bell)
	return c.sub(c.atLeast(x, c.constant(0)), tail)
}

// geluSlope is Φ(x) + x·φ(x), which at -x is 1 less that.
func (c vectorMath) geluSlope(x value) value {
	a, bell, ratio := c.normalTail(x)
	atNegative := c.mul(bell, c.subMul(ratio, a, c.constant(1/math.Sqrt(2*math.Pi))))
	return c.choose(c.is(x, less, 0), atNegative, c.sub(c.constant(1), atNegative))
}

func (c vectorMath) silu(x value) value {
	x = c.atLeast(x, c.constant(-logisticLimit))
	return c.div(x, c.plus(c.moderateExp(c.neg(c.atMost(x, c.constant(logisticLimit)))), 1))
}

// siluSlope is s·(1 + x·(1-s)) for s = sigmoid(x), where 1-s = s·exp(-x).
func (c vectorMath) siluSlope(x value) value {
	x = c.atMost(c.atLeast(x, c.constant(-logisticLimit)), c.constant(logisticLimit))
	e := c.moderateExp(c.neg(x))
	product := c.mul(x, e)
	s := c.div(c.constant(1), c.plus(e, 1))
	return c.mulAdd(c.mul(product, s), s, s)
}
