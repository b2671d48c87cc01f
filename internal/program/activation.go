package program

import "math"

// IsActivation reports whether Builder.Activation can write the opcode with simpler ones.
func (c Opcode) IsActivation() bool { return c >= GELU && c <= SiLUSlope }

// Activation applies such an opcode by its definition. At an infinity that may give NaN, where the opcode gives the limit.
func (b *Builder) Activation(code Opcode, x Value) Value {
	times := func(v Value, k float32) Value { return b.Apply(Mul, v, b.Scalar(k)) }
	var gate, slope Value // the activation is x·gate
	if code == GELU || code == GELUSlope {
		gate = times(b.Apply(Add, b.Apply(Erf, times(x, 1/math.Sqrt2)), b.Scalar(1)), 0.5)
		slope = times(b.Apply(Exp, times(b.Apply(Mul, x, x), -0.5)), 1/(math.Sqrt2*math.SqrtPi))
	} else {
		gate = b.Apply(Sigmoid, x)
		slope = b.Apply(Mul, gate, b.Apply(Sub, b.Scalar(1), gate))
	}
	if code == GELU || code == SiLU {
		return b.Apply(Mul, x, gate)
	}
	return b.Apply(Add, gate, b.Apply(Mul, x, slope))
}
