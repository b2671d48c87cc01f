package ptx

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"

	"github.com/pipe/pipe/internal/polynomial"
)

// The functions of this file are within a few units in the last place, and follow C at infinities, NaN and poles.
// Most use the CPU kernels' methods, since the card's own approximations lose all relative accuracy near a root.

// polynomial takes the coefficient of the lowest power first.
func (x Float) polynomial(coefficients []float64) Float {
	degree := len(coefficients) - 1
	sum := x.Const(coefficients[degree])
	for _, c := range slices.Backward(coefficients[:degree]) {
		sum = sum.MulAdd(x, x.Const(c))
	}
	return sum
}

// fitted is a polynomial in x that is close to f from low to high.
func (x Float) fitted(degree int, low, high float64, f func(float64) float64) Float {
	return x.polynomial(polynomial.Fit(degree, low, high, f))
}

// fittedEven is fitted for an even function from -high to high.
func (x Float) fittedEven(degree int, high float64, f func(float64) float64) Float {
	return x.Mul(x).polynomial(polynomial.FitEven(degree, high, f))
}

// fittedOdd is fitted for an odd function whose slope at 0 is 1. It keeps the relative error small there.
func (x Float) fittedOdd(degree int, high float64, f func(float64) float64) Float {
	return x.Mul(x.Mul(x)).MulAdd(x.fittedEven(degree, high, func(v float64) float64 { return (f(v) - v) / (v * v * v) }), x)
}

// addTimes is x + y·c, rounded once.
func (x Float) addTimes(y Float, c float64) Float { return y.MulAdd(x.Const(c), x) }

// fraction is x less the nearest whole number.
func (x Float) fraction() Float { return x.Sub(x.apply("cvt.rni.f32.f32")) }

func (x Float) reciprocal() Float { return x.Const(1).QuickDiv(x) }

// ln2 is split so that the first part times any exponent is exact.
const (
	ln2High = 0x1.62e4p-1
	ln2Low  = math.Ln2 - ln2High
)

// The layout of a float32.
const (
	mantissaBits = 23
	exponentBias = 127
)

// Exp is eˣ.
func (x Float) Exp() Float { return x.expOfSum() }

// expOfSum is the exponential of x plus any corrections that are too small to add to it. With t = x/ln2 as it is
// rounded, and x = t·ln2 + r, that is 2ᵗ·(1 + r). The card approximates 2ᵗ to 2 units in the last place.
func (x Float) expOfSum(corrections ...Float) Float {
	x = x.Max(x.Const(-105)).Min(x.Const(90)) // so that r is finite
	t := x.Times(math.Log2E)
	r := x.addTimes(t, -ln2High).addTimes(t, -ln2Low)
	for _, c := range corrections {
		r = r.Add(c)
	}
	return t.apply("ex2.approx.f32").Mul(r.Plus(1))
}

// frexp gives x = m·2ᵉ with m from 0.75 to 1.5. Where x is not positive and finite, e + log(m) is log(x).
func (x Float) frexp() (m, e Float) {
	subnormal := x.Below(0x1p-126)
	bits := subnormal.Select(x.Times(1<<mantissaBits), x).Bits()
	exponent := bits.Sub(x.Const(0.75).Bits()).ShiftRight(mantissaBits)
	e = exponent.Float().Sub(subnormal.Keep(x.Const(mantissaBits)))
	special := x.Is(0).Select(x.Const(math.Inf(-1)), x.Below(0).Select(x.Const(math.NaN()), x))
	return bits.Sub(exponent.Times(1 << mantissaBits)).AsFloat(), x.Above(0).And(x.Finite()).Select(e, special)
}

// Log is the natural logarithm.
func (x Float) Log() Float {
	m, e := x.frexp()
	f := m.Plus(-1)
	rest := f.fitted(8, -0.25, 0.5, func(f float64) float64 { return (math.Log1p(f) - f) / (f * f) })
	return f.Mul(f).MulAdd(rest, f).addTimes(e, math.Ln2)
}

// Tanh is a polynomial up to 1, and 1 - 2/(exp(2|x|) + 1) beyond.
func (x Float) Tanh() Float {
	a := x.Abs()
	far := x.Const(1).addTimes(a.Add(a).Exp().Plus(1).reciprocal(), -2)
	return a.Below(1).Select(a.fittedOdd(6, 1, math.Tanh), far).WithSignOf(x)
}

// decay is exp(-|x|), which cannot overflow.
func (x Float) decay() Float { return x.Abs().Neg().Exp() }

// Sigmoid is 1/(1 + exp(-x)).
func (x Float) Sigmoid() Float {
	e := x.decay()
	return x.Below(0).Select(e, x.Const(1)).Div(e.Plus(1))
}

// Softplus is max(x, 0) + log(1+e) for e = exp(-|x|), where log(1+e) = 2·atanh(e/(2+e)).
func (x Float) Softplus() Float {
	e := x.decay()
	s := e.QuickDiv(x.Const(1).addTimes(e, 0.5)) // twice the argument of atanh
	ratio := s.fittedEven(4, 2.0/3, func(s float64) float64 { return 2 * math.Atanh(s/2) / s })
	return s.MulAdd(ratio, x.MaxNumber(x.Const(0)))
}

// Erf is a polynomial up to 1, and 1 - 2^polynomial beyond, until it rounds to 1.
func (x Float) Erf() Float {
	a := x.Abs().Min(x.Const(4))
	near := a.MulAdd(a.fittedEven(6, 1, func(a float64) float64 { return math.Erf(a)/a - 1 }), a)
	tail := a.Plus(-1).fitted(8, 0, 3, func(a float64) float64 { return math.Log2(math.Erfc(a + 1)) }).apply("ex2.approx.f32")
	return a.Below(1).Select(near, x.Const(1).Sub(tail)).WithSignOf(x)
}

// Cos is right for any x, because it finds the fraction of a turn in whole numbers. With |x| = m·2ᵉ, only 64 bits
// of 1/2π matter, and e says which.
func (x Float) Cos() Float {
	b, bits := x.b, x.Abs().Bits()
	e := bits.ShiftRight(mantissaBits).Plus(-exponentBias - mantissaBits)
	m := bits.And(b.Int(1<<mantissaBits - 1)).Plus(1 << mantissaBits)
	window := b.Uint64(0)
	for i, digits := range []uint64{0x28be60db9391054a, 0x7f09d5f47d4d3770, 0x36d8a5664f10e410} {
		window = window.Add(b.Uint64(digits).shift(e.Plus(-64 * i)))
	}
	angle := window.Mul(m.Uint64()).ShiftRight(32).Int() // in 2⁻³² turns

	// Doubling the angle drops a half turn, which changes only the sign.
	z := angle.Times(2).Float().Times(0x1p-32)
	cosine := z.Mul(z).MulAdd(z.fittedEven(4, 0.5, func(z float64) float64 { return (math.Cos(math.Pi*z) - 1) / (z * z) }), x.Const(1))
	return x.Finite().Select(cosine.WithSignOf(angle.Plus(1<<30).AsFloat()), x.Const(math.NaN()))
}

func logGamma(x float64) float64 {
	v, _ := math.Lgamma(x)
	return v
}

// Lgamma reflects x below -½ to y = -x, by lgamma(x) = -log|y·sin(πy)/π| - lgamma(y).
// With z = y - round(y), and G(z) = lgamma(2+z), lgamma(y) is
//
//	G(z) - log|y(1+y)|               up to ½
//	G(z) - log(y)                    up to 1½
//	G(z)                             up to 2½
//	(y-½)(log(y) - 1) + S(1/y)       beyond, as in Stirling's series
func (x Float) Lgamma() Float {
	x = x.Max(x.Const(-0x1p24)) // from there on, every float is a pole
	reflects := x.Below(-0.5)
	y := reflects.Select(x.Neg(), x)
	z := y.fraction()

	logarithm := y.LessEqual(x.Const(0.5)).Select(y.MulAdd(y, y).Abs(), y).Log()
	g := z.Mul(z.fitted(8, -0.5, 0.5, func(z float64) float64 { return logGamma(2+z) / z }))
	stirling := y.reciprocal().fitted(5, 0, 0.4, func(u float64) float64 { return logGamma(1/u) - (1/u-0.5)*(-math.Log(u)-1) })
	direct := y.Below(2.5).Select(g.Sub(y.Below(1.5).Keep(logarithm)), y.Plus(-0.5).MulAdd(logarithm.Plus(-1), stirling))

	sine := z.fittedOdd(4, 0.5, func(z float64) float64 { return math.Sin(math.Pi*z) / math.Pi })
	return reflects.Select(y.Mul(sine).Abs().Log().Add(direct).Neg(), direct)
}

// Digamma reflects negative x to y = 1-x, by ψ(x) = ψ(y) - π·cot(πx). Then ψ(y) = ψ(y+4) - Σ 1/(y+k) for k < 4,
// and ψ(w) = log(w) + A(1/w) as in the asymptotic series.
func (x Float) Digamma() Float {
	y := x.Below(0).Select(x.Const(1).Sub(x), x)
	w := y.Plus(4)
	psi := w.Log().Add(w.reciprocal().fitted(5, 0, 0.25, func(u float64) float64 { return mathext.Digamma(1/u) + math.Log(u) }))
	for k := 3.0; k > 0; k-- {
		psi = psi.Sub(y.Plus(k).reciprocal())
	}
	psi = psi.Sub(x.Const(1).Div(y))

	z := x.fraction()
	smooth := z.fittedEven(6, 0.5, func(z float64) float64 { return math.Pi * z / math.Tan(math.Pi*z) / (0.25 - z*z) }) // no root or pole
	cotangent := z.Is(0).Select(x.Const(math.NaN()), z.MulAdd(z.Neg(), x.Const(0.25)).Mul(smooth).Div(z))
	return psi.Sub(x.Below(0).Keep(cotangent))
}

// longLog is log(x) as the sum of two floats. With s = (m-1)/(m+1), log(m) = 2s + s³·P(s²).
func (x Float) longLog() (high, low Float) {
	m, e := x.frexp()
	f, d := m.Plus(-1), m.Plus(1)
	s := f.Div(d)
	lostInD := m.Sub(d.Plus(-1))
	sLow := s.Neg().MulAdd(lostInD, s.Neg().MulAdd(d, f)).QuickDiv(d)
	square := s.Mul(s)
	rest := s.fittedEven(3, 0.2, func(s float64) float64 { return 2 * (math.Atanh(s) - s) / (s * s * s) })
	low = s.Mul(square).MulAdd(rest, square.MulAdd(sLow, sLow).Times(2).addTimes(e, ln2Low))

	high, lost := e.Times(ln2High).longAdd(s.Add(s))
	high, low = high.longAdd(low.Add(lost))
	return e.Finite().Select(high, e), low
}

// longAdd is x + y with its rounding error. x must be 0, or at least as large as y.
func (x Float) longAdd(y Float) (sum, lost Float) {
	sum = x.Add(y)
	return sum, y.Sub(sum.Sub(x))
}

// Pow is exp(y·log|x|), with C's special cases. exp magnifies the error of its argument, so that has two floats.
func (x Float) Pow(y Float) Float {
	high, low := x.Abs().longLog()
	product := y.Mul(high)
	lost := y.MulAdd(low, y.MulAdd(high, product.Neg()))
	power := x.Abs().Is(1).Or(y.Is(0)).Select(x.Const(1), product.expOfSum(product.Abs().Below(128).Keep(lost)))

	half := y.Times(0.5)
	power = y.Floor().Equal(y).And(half.Floor().NotEqual(half)).Select(power.WithSignOf(x), power)
	undefined := x.Below(0).And(x.Finite()).And(y.Floor().NotEqual(y))
	return undefined.Select(x.Const(math.NaN()), power)
}
