package reference

import (
	"math"

	"gonum.org/v1/gonum/mathext"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Eval applies an opcode other than Load and Const. Arguments beyond its arity are not read.
func Eval(code program.Opcode, a, b, c float32) float32 {
	switch code.Arity() {
	case 1:
		return float32(unary[code](float64(a)))
	case 2:
		return float32(binary[code](float64(a), float64(b)))
	}
	if a != 0 {
		return b
	}
	return c
}

var unary = [program.Opcodes]func(a float64) float64{
	program.Neg:       func(a float64) float64 { return -a },
	program.Abs:       math.Abs,
	program.Floor:     math.Floor,
	program.Sqrt:      math.Sqrt,
	program.Exp:       math.Exp,
	program.Log:       math.Log,
	program.Cos:       math.Cos,
	program.Tanh:      math.Tanh,
	program.Sigmoid:   sigmoid,
	program.Softplus:  func(a float64) float64 { return max(a, 0) + math.Log1p(math.Exp(-math.Abs(a))) },
	program.Erf:       math.Erf,
	program.GELU:      func(a float64) float64 { return weighted(a, normalCDF(a)) },
	program.GELUSlope: func(a float64) float64 { return normalCDF(a) + weighted(a, math.Exp(-a*a/2)/math.Sqrt(2*math.Pi)) },
	program.SiLU:      func(a float64) float64 { return weighted(a, sigmoid(a)) },
	program.SiLUSlope: func(a float64) float64 { return sigmoid(a) + weighted(a, sigmoid(a)*sigmoid(-a)) },
	program.Lgamma:    lgamma,
	program.Digamma:   mathext.Digamma,
	program.ReLU:      func(a float64) float64 { return max(a, 0) },
}

var binary = [program.Opcodes]func(a, b float64) float64{
	program.Add:       func(a, b float64) float64 { return a + b },
	program.Sub:       func(a, b float64) float64 { return a - b },
	program.Mul:       func(a, b float64) float64 { return a * b },
	program.Div:       func(a, b float64) float64 { return a / b },
	program.Pow:       math.Pow,
	program.Min:       func(a, b float64) float64 { return min(a, b) },
	program.Max:       func(a, b float64) float64 { return max(a, b) },
	program.Less:      func(a, b float64) float64 { return keepIf(a < b, 1) },
	program.LessEqual: func(a, b float64) float64 { return keepIf(a <= b, 1) },
	program.Equal:     func(a, b float64) float64 { return keepIf(a == b, 1) },
	program.NotEqual:  func(a, b float64) float64 { return keepIf(a != b, 1) },
	program.ReLUGrad:  func(a, b float64) float64 { return keepIf(b > 0, a) },
}

func keepIf(condition bool, value float64) float64 {
	if condition {
		return value
	}
	return 0
}

func sigmoid(a float64) float64   { return 1 / (1 + math.Exp(-a)) }
func normalCDF(a float64) float64 { return math.Erfc(-a/math.Sqrt2) / 2 }

// weighted is a·weight, with its limit where the weight has vanished.
func weighted(a, weight float64) float64 { return keepIf(weight != 0, a*weight) }

// lgamma follows C, which gives +Inf at -Inf where Go gives -Inf.
func lgamma(a float64) float64 {
	if math.IsInf(a, 0) {
		return math.Inf(1)
	}
	value, _ := math.Lgamma(a)
	return value
}

// evaluate computes a formula at each element of shape.
func evaluate(f program.Formula, in []tensor.Tensor, shape tensor.Shape) []float32 {
	inputs := make([][]float32, len(in))
	for i, t := range in {
		inputs[i] = broadcast(t, shape)
	}
	result := make([]float32, shape.Size())
	terms := make([]float32, len(f))
	for at := range result {
		for i, term := range f {
			switch term.Code {
			case program.Load:
				terms[i] = inputs[term.Args[0]][at]
			case program.Const:
				terms[i] = term.Value
			default:
				terms[i] = Eval(term.Code, terms[term.Args[0]], terms[term.Args[1]], terms[term.Args[2]])
			}
		}
		result[at] = terms[len(f)-1]
	}
	return result
}

func broadcast(t tensor.Tensor, shape tensor.Shape) []float32 {
	values, strides := t.As(tensor.Float32).Float32s(), t.Shape.Strides(shape)
	result := make([]float32, shape.Size())
	for at, index := range indices(shape) {
		from := 0
		for axis, i := range index {
			from += i * strides[axis]
		}
		result[at] = values[from]
	}
	return result
}
