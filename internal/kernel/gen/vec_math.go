package main

import (
	"math"

	"gonum.org/v1/gonum/mathext"

	"github.com/pipe/pipe/internal/polynomial"
)

// ln2 is split so that the first part times any exponent is exact.
const (
	ln2High = 0x1.62e4p-1
	ln2Low  = math.Ln2 - ln2High
)

var infinity = math.Inf(1)

// splitExp gives a whole n and a small r for which x = n·ln2 + r.
func (c vectorMath) splitExp(x value) (n, r value) {
	n = c.round(c.scaled(x, math.Log2E))
	return n, c.subMul(c.subMul(x, n, c.constant(ln2High)), n, c.constant(ln2Low))
}

// expm1Near0 is exp(r) - 1 for the r of splitExp.
func (c vectorMath) expm1Near0(r value) value {
	return c.mulAdd(c.mul(r, r), c.polynomial(r, expRest()), r)
}

// expRest is the series of exp(r) from r² on, over r².
func expRest() []float64 {
	return polynomial.Fit(4, -0.35, 0.35, func(r float64) float64 { return (math.Expm1(r) - r) / (r * r) })
}

// powerOf2 is 2ⁿ for integers n from -126 to 127.
func (c vectorMath) powerOf2(n value) value {
	return c.shiftLeft(c.addInt(n, c.bits(127)), 23)
}

// ldexpByBits is ldexp for a backend that has no such instruction.
func (c vectorMath) ldexpByBits(x, n value) value {
	whole := c.toInt(n)
	half := c.shiftRight(whole, 1)
	return c.mul(c.mul(x, c.powerOf2(half)), c.powerOf2(c.subInt(whole, half)))
}

func (c vectorMath) exp(x value) value { return c.expOfSum(x, nil) }

// expOfSum is exp(x + tiny), where tiny may be nil.
func (c vectorMath) expOfSum(x, tiny value) value {
	n, r := c.splitExp(c.atMost(c.atLeast(x, c.constant(-105)), c.constant(90))) // beyond which it is 0 or infinite
	if tiny != nil {
		r = c.add(r, tiny)
	}
	return c.ldexp(c.plus(c.expm1Near0(r), 1), n)
}

// moderateExp is exp(x) for x from -87 to 87, where 2ⁿ is a normal number.
func (c vectorMath) moderateExp(x value) value {
	const shifter = 0x1.8p23 + 127 // adding it leaves n, with an exponent's bias, in the low bits
	shifted := c.mulAdd(x, c.constant(math.Log2E), c.constant(shifter))
	n := c.plus(shifted, -shifter)
	r := c.subMul(c.subMul(x, n, c.constant(ln2High)), n, c.constant(ln2Low))
	return c.mul(c.polynomial(r, append([]float64{1, 1}, expRest()...)), c.shiftLeft(shifted, 23))
}

// flushedExp is exp(x) for an x that is not much above 0, or 0 where that is below e⁻⁶⁴.
func (c vectorMath) flushedExp(x value) value {
	return c.zeroUnless(c.is(x, notLessEqual, -64), c.moderateExp(c.atLeast(x, c.constant(-64))))
}

// frexpByBits is frexp for a backend that has no such instruction.
func (c vectorMath) frexpByBits(x value) (m, e value) {
	denormal := c.is(x, less, 0x1p-126)
	normal := c.choose(denormal, c.scaled(x, 0x1p23), x)
	exponent := c.shiftRight(c.subInt(normal, c.constant(0.75)), 23)
	m = c.subInt(normal, c.shiftLeft(exponent, 23))
	e = c.sub(c.toFloat(exponent), c.zeroUnless(denormal, c.constant(23)))
	e = c.choose(c.is(x, notLessEqual, math.MaxFloat32), x, e)
	e = c.choose(c.is(x, equal, 0), c.constant(-infinity), e)
	return m, c.choose(c.is(x, less, 0), c.constant(math.NaN()), e)
}

func (c vectorMath) log(x value) value {
	m, e := c.frexp(x)
	f := c.plus(m, -1)
	rest := polynomial.Fit(8, -0.25, 0.5, func(f float64) float64 { return (math.Log1p(f) - f) / (f * f) })
	return c.mulAdd(e, c.constant(math.Ln2), c.mulAdd(c.mul(f, f), c.polynomial(f, rest), f))
}

// tanh is t/(t+2) for t = exp(2|x|) - 1, with the sign of x.
func (c vectorMath) tanh(x value) value {
	a := c.atMost(c.abs(x), c.constant(10))
	n, r := c.splitExp(c.add(a, a))
	scale := c.powerOf2(c.toInt(n))
	t := c.mulAdd(scale, c.expm1Near0(r), c.plus(scale, -1))
	return c.or(c.div(t, c.plus(t, 2)), c.sign(x))
}

// expOfNegAbs is exp(-|x|), which cannot overflow.
func (c vectorMath) expOfNegAbs(x value) value { return c.exp(c.or(x, c.bits(signBit))) }

func (c vectorMath) sigmoid(x value) value {
	e := c.expOfNegAbs(x)
	return c.div(c.choose(c.is(x, less, 0), e, c.constant(1)), c.plus(e, 1))
}

// softplus is max(x, 0) + log(1+e) for e = exp(-|x|), where log(1+e) = 2·atanh(e/(2+e)).
func (c vectorMath) softplus(x value) value {
	e := c.expOfNegAbs(x)
	s := c.div(e, c.mulAdd(e, c.constant(0.5), c.constant(1))) // twice the argument of atanh
	ratio := polynomial.FitEven(4, 2.0/3, func(s float64) float64 { return 2 * math.Atanh(s/2) / s })
	return c.mulAdd(s, c.polynomial(c.mul(s, s), ratio), c.atLeast(x, c.constant(0)))
}

// erf is a polynomial up to 1, and 1 - exp(polynomial) beyond, until it rounds to 1.
func (c vectorMath) erf(x value) value {
	a := c.atMost(c.abs(x), c.constant(4))
	near := c.mulAdd(a, c.polynomial(c.mul(a, a), polynomial.FitEven(6, 1, func(a float64) float64 { return math.Erf(a)/a - 1 })), a)
	logErfc := c.polynomial(c.plus(a, -1), polynomial.Fit(8, 0, 3, func(a float64) float64 { return math.Log(math.Erfc(a + 1)) }))
	return c.or(c.choose(c.is(a, less, 1), near, c.sub(c.constant(1), c.exp(logErfc))), c.sign(x))
}

// cosLimit is the largest argument that three parts of π reduce well.
const cosLimit = 1 << 16

// cos is ±sin(r) for |x| = (n + ½)π + r. It gives x itself beyond cosLimit.
func (c vectorMath) cos(x value) value {
	a := c.abs(x)
	n := c.floor(c.scaled(a, 1/math.Pi))
	const high, middle = 0x1.921fb6p1, -0x1.777a5cp-24
	r, turns := a, c.plus(n, 0.5)
	for _, part := range []float64{high, middle, math.Pi - high - middle} {
		r = c.subMul(r, turns, c.constant(part))
	}
	square := c.mul(r, r)
	rest := polynomial.FitEven(4, 1.6, func(r float64) float64 { return (math.Sin(r) - r) / (r * r * r) })
	sine := c.mulAdd(c.mul(r, square), c.polynomial(square, rest), r)
	return c.choose(c.is(a, greater, cosLimit), x, c.xor(c.neg(sine), c.shiftLeft(c.toInt(n), 31)))
}

// sinPiOverPi is sin(πz)/π for z from -½ to ½.
func (c vectorMath) sinPiOverPi(z value) value {
	rest := polynomial.FitEven(4, 0.5, func(z float64) float64 { return (math.Sin(math.Pi*z)/math.Pi - z) / (z * z * z) })
	square := c.mul(z, z)
	return c.mulAdd(c.mul(z, square), c.polynomial(square, rest), z)
}

func logGamma(x float64) float64 {
	v, _ := math.Lgamma(x)
	return v
}

// lgamma reflects x below -½ to y = -x, by lgamma(x) = -log|y·sin(πy)/π| - lgamma(y).
// With z = y - round(y), and G(z) = lgamma(2+z), lgamma(y) is
//
//	G(z) - log|y(1+y)|               up to ½
//	G(z) - log(y)                    up to 1½
//	G(z)                             up to 2½
//	(y-½)(log(y) - 1) + S(1/y)       beyond, as in Stirling's series
//
// which keeps the relative error small at the roots, 1 and 2.
func (c vectorMath) lgamma(x value) value {
	x = c.atLeast(x, c.constant(-0x1p24)) // from there on, every float is a pole
	y := c.choose(c.is(x, less, -0.5), c.neg(x), x)
	z := c.sub(y, c.round(y))

	logarithm := c.log(c.choose(c.is(y, lessEqual, 0.5), c.abs(c.mulAdd(y, y, y)), y))
	g := c.mul(z, c.polynomial(z, polynomial.Fit(8, -0.5, 0.5, func(z float64) float64 { return logGamma(2+z) / z })))
	small := c.sub(g, c.zeroUnless(c.is(y, less, 1.5), logarithm))

	stirling := polynomial.Fit(5, 0, 0.4, func(u float64) float64 { return logGamma(1/u) - (1/u-0.5)*(-math.Log(u)-1) })
	large := c.mulAdd(c.plus(y, -0.5), c.plus(logarithm, -1), c.polynomial(c.div(c.constant(1), y), stirling))
	direct := c.choose(c.is(y, less, 2.5), small, large)

	reflected := c.neg(c.add(c.log(c.abs(c.mul(y, c.sinPiOverPi(z)))), direct))
	return c.choose(c.is(x, less, -0.5), reflected, direct)
}

// digamma reflects negative x to y = 1-x, by ψ(x) = ψ(y) - π·cot(πx). Then ψ(y) = ψ(y+4) - Σ 1/(y+k) for k < 4,
// and ψ(w) = log(w) + A(1/w) as in the asymptotic series.
func (c vectorMath) digamma(x value) value {
	reciprocal := func(v value) value { return c.div(c.constant(1), v) }
	y := c.choose(c.is(x, less, 0), c.sub(c.constant(1), x), x)
	w := c.plus(y, 4)
	asymptotic := polynomial.Fit(5, 0, 0.25, func(u float64) float64 { return mathext.Digamma(1/u) + math.Log(u) })
	psi := c.add(c.log(w), c.polynomial(reciprocal(w), asymptotic))
	for k := 3.0; k > 0; k-- {
		psi = c.sub(psi, reciprocal(c.plus(y, k)))
	}
	psi = c.sub(psi, reciprocal(y))

	z := c.sub(x, c.round(x))
	smooth := polynomial.FitEven(6, 0.5, func(z float64) float64 { return math.Pi * z / math.Tan(math.Pi*z) / (0.25 - z*z) }) // no root or pole
	cotangent := c.div(c.mul(c.subMul(c.constant(0.25), z, z), c.polynomial(c.mul(z, z), smooth)), z)
	cotangent = c.choose(c.is(z, equal, 0), c.constant(math.NaN()), cotangent)
	return c.sub(psi, c.zeroUnless(c.is(x, less, 0), cotangent))
}

// logExtended is log(x) as the sum of two floats. With s = (m-1)/(m+1), log(m) = 2s + s³·P(s²).
func (c vectorMath) logExtended(x value) (high, low value) {
	m, e := c.frexp(x)
	f, d := c.plus(m, -1), c.plus(m, 1)
	s := c.div(f, d)
	lostInD := c.sub(m, c.plus(d, -1))
	sLow := c.div(c.subMul(c.subMul(f, s, d), s, lostInD), d)
	square := c.mul(s, s)
	low = c.mul(c.mulAdd(square, sLow, sLow), c.constant(2))
	rest := polynomial.FitEven(3, 0.2, func(s float64) float64 { return 2 * (math.Atanh(s) - s) / (s * s * s) })
	low = c.mulAdd(c.mul(s, square), c.polynomial(square, rest), c.mulAdd(e, c.constant(ln2Low), low))

	high, lost := c.twoSum(c.scaled(e, ln2High), c.add(s, s))
	high, low = c.twoSum(high, c.add(low, lost))
	return c.choose(c.is(c.abs(e), less, infinity), high, e), low
}

// twoSum is a + b with its rounding error. a must be 0, or at least as large as b.
func (c vectorMath) twoSum(a, b value) (sum, lost value) {
	sum = c.add(a, b)
	return sum, c.sub(b, c.sub(sum, a))
}

// pow is exp(y·log|x|), with C's special cases. exp magnifies the error of its argument, so that has two floats.
func (c vectorMath) pow(x, y value) value {
	high, low := c.logExtended(c.abs(x))
	product := c.mul(y, high)
	tiny := c.mulAdd(y, low, c.mulSub(y, high, product))
	power := c.expOfSum(product, c.zeroUnless(c.is(c.abs(product), less, 128), tiny))
	power = c.choose(c.is(c.abs(x), equal, 1), c.constant(1), power)
	power = c.choose(c.is(y, equal, 0), c.constant(1), power)

	whole, half := c.floor(y), c.scaled(y, 0.5)
	oddSign := c.zeroUnless(c.test(whole, equal, y), c.zeroUnless(c.test(c.floor(half), notEqual, half), c.sign(x)))
	negativeFinite := c.zeroUnless(c.is(x, greater, -infinity), c.zeroUnless(c.is(x, less, 0), c.constant(math.NaN())))
	return c.or(c.or(power, oddSign), c.zeroUnless(c.test(whole, notEqual, y), negativeFinite))
}
