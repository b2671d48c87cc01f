package vec

import (
	"math"

	"gonum.org/v1/gonum/mathext"

	"github.com/pipe/pipe/internal/program"
)

// The cheap opcodes each call apply1 or apply2 with a literal, which the compiler inlines into a loop of its own.

var unaryGo = [program.Opcodes]func(dst, a []float32){
	program.Neg:      func(dst, a []float32) { apply1(dst, a, func(a float32) float32 { return -a }) },
	program.Abs:      func(dst, a []float32) { apply1(dst, a, abs) },
	program.ReLU:     func(dst, a []float32) { apply1(dst, a, func(a float32) float32 { return max(a, 0) }) },
	program.Sqrt:     func(dst, a []float32) { apply1(dst, a, sqrt) },
	program.Floor:    inFloat64(math.Floor),
	program.Exp:      inFloat64(math.Exp),
	program.Log:      inFloat64(math.Log),
	program.Cos:      inFloat64(math.Cos),
	program.Tanh:     inFloat64(math.Tanh),
	program.Erf:      inFloat64(math.Erf),
	program.Digamma:  inFloat64(mathext.Digamma),
	program.Sigmoid:  inFloat64(sigmoid),
	program.Softplus: inFloat64(func(a float64) float64 { return max(a, 0) + math.Log1p(math.Exp(-math.Abs(a))) }),
	program.GELU:     inFloat64(func(a float64) float64 { return max(a, -far) * normalCDF(a) }),
	program.GELUSlope: inFloat64(func(a float64) float64 {
		return normalCDF(a) + max(min(a, far), -far)*math.Exp(-a*a/2)/(math.Sqrt2*math.SqrtPi)
	}),
	program.SiLU:      inFloat64(func(a float64) float64 { return max(a, -far) * sigmoid(a) }),
	program.SiLUSlope: inFloat64(func(a float64) float64 { return sigmoid(a) * (1 + max(min(a, far), -far)*sigmoid(-a)) }),
	program.Lgamma: inFloat64(func(a float64) float64 {
		value, _ := math.Lgamma(max(a, -math.MaxFloat64)) // -Inf counts as a pole
		return value
	}),
}

// far stands in for an infinity that would multiply 0.
const far = 1e3

func sigmoid(a float64) float64   { return 1 / (1 + math.Exp(-a)) }
func normalCDF(a float64) float64 { return math.Erfc(-a/math.Sqrt2) / 2 }

var binaryGo = [program.Opcodes]func(dst, a, b []float32){
	program.Add: func(dst, a, b []float32) { apply2(dst, a, b, func(a, b float32) float32 { return a + b }) },
	program.Sub: func(dst, a, b []float32) { apply2(dst, a, b, func(a, b float32) float32 { return a - b }) },
	program.Mul: func(dst, a, b []float32) { apply2(dst, a, b, func(a, b float32) float32 { return a * b }) },
	program.Div: func(dst, a, b []float32) { apply2(dst, a, b, func(a, b float32) float32 { return a / b }) },
	program.Min: func(dst, a, b []float32) { apply2(dst, a, b, func(a, b float32) float32 { return min(a, b) }) },
	program.Max: func(dst, a, b []float32) { apply2(dst, a, b, func(a, b float32) float32 { return max(a, b) }) },
	program.Less: func(dst, a, b []float32) {
		apply2(dst, a, b, func(a, b float32) float32 { return zeroUnless(a < b, 1) })
	},
	program.LessEqual: func(dst, a, b []float32) {
		apply2(dst, a, b, func(a, b float32) float32 { return zeroUnless(a <= b, 1) })
	},
	program.Equal: func(dst, a, b []float32) {
		apply2(dst, a, b, func(a, b float32) float32 { return zeroUnless(a == b, 1) })
	},
	program.NotEqual: func(dst, a, b []float32) {
		apply2(dst, a, b, func(a, b float32) float32 { return zeroUnless(a != b, 1) })
	},
	program.ReLUGrad: func(dst, a, b []float32) {
		apply2(dst, a, b, func(a, b float32) float32 { return zeroUnless(b > 0, a) })
	},
	program.Pow: func(dst, a, b []float32) { apply2(dst, a, b, pow) },
}

func whereGo(dst, a, b, c []float32) {
	for i := range dst {
		if a[min(i, len(a)-1)] == 0 {
			dst[i] = c[min(i, len(c)-1)]
		} else {
			dst[i] = b[min(i, len(b)-1)]
		}
	}
}

func apply1(dst, a []float32, f func(a float32) float32) {
	for i := range dst {
		dst[i] = f(a[min(i, len(a)-1)])
	}
}

func apply2(dst, a, b []float32, f func(a, b float32) float32) {
	for i := range dst {
		dst[i] = f(a[min(i, len(a)-1)], b[min(i, len(b)-1)])
	}
}

func inFloat64(f func(float64) float64) func(dst, a []float32) {
	return func(dst, a []float32) { apply1(dst, a, func(a float32) float32 { return float32(f(float64(a))) }) }
}

func abs(a float32) float32    { return math.Float32frombits(math.Float32bits(a) &^ (1 << 31)) }
func sqrt(a float32) float32   { return float32(math.Sqrt(float64(a))) }
func pow(a, b float32) float32 { return float32(math.Pow(float64(a), float64(b))) }

// zeroUnless is value if the condition holds, else 0. Working on the bits spares a branch that no processor could predict.
func zeroUnless(condition bool, value float32) float32 {
	bits := math.Float32bits(value)
	if !condition {
		bits = 0
	}
	return math.Float32frombits(bits)
}
