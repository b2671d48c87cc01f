package ptx

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Float is a float32 in each lane. Every operation rounds by itself, and the assembler may not fuse two into one, so
// the same arithmetic gives the same bits in every kernel.
type Float struct {
	b     *Builder
	lanes []string // registers or constants
}

const floatPrefix = "0f"

func floatImmediate(value float32) string {
	return fmt.Sprintf("%s%08X", floatPrefix, math.Float32bits(value))
}

// constantBits gives the bits of an operand that is a constant.
func constantBits(operand string) (bits uint32, ok bool) {
	digits, ok := strings.CutPrefix(operand, floatPrefix)
	if !ok {
		return 0, false
	}
	n, err := strconv.ParseUint(digits, 16, 32)
	return uint32(n), err == nil
}

// Float is a constant.
func (b *Builder) Float(value float64) Float {
	return Float{b, []string{floatImmediate(float32(value))}}
}

// Const is a constant for the kernel that x is in.
func (x Float) Const(value float64) Float { return x.b.Float(value) }

// Lanes is the number of lanes.
func (x Float) Lanes() int { return len(x.lanes) }

// Part is part i of the lanes, when they are cut into count equal parts.
func (x Float) Part(i, count int) Float {
	first := i * len(x.lanes) / count
	return Float{x.b, x.lanes[first:max(first+1, (i+1)*len(x.lanes)/count)]}
}

// Every keeps lane first, and each one that is a multiple of step further on. A single lane stands for them all.
func (x Float) Every(first, step int) Float {
	if len(x.lanes) == 1 {
		return x
	}
	return Float{x.b, collect(len(x.lanes)/step, func(i int) string { return x.lanes[first+i*step] })}
}

// Bits is the integer that has x's bits.
func (x Float) Bits() Int {
	return Int{x.b, apply(x.lanes, func(operand string) linear {
		if bits, ok := constantBits(operand); ok {
			return linear{offset: int(int32(bits))}
		}
		return unknown(operand)
	})}
}

// Add is x + y.
func (x Float) Add(y Float) Float { return x.apply("add.rn.f32", y) }

// Sub is x - y.
func (x Float) Sub(y Float) Float { return x.apply("sub.rn.f32", y) }

// Mul is x·y.
func (x Float) Mul(y Float) Float { return x.apply("mul.rn.f32", y) }

// MulAdd is x·y + z, rounded once.
func (x Float) MulAdd(y, z Float) Float { return x.apply("fma.rn.f32", y, z) }

// Plus is x + c.
func (x Float) Plus(c float64) Float { return x.Add(x.Const(c)) }

// Times is x·c.
func (x Float) Times(c float64) Float { return x.Mul(x.Const(c)) }

// Neg is -x.
func (x Float) Neg() Float { return x.apply("neg.f32") }

// Abs is |x|.
func (x Float) Abs() Float { return x.apply("abs.f32") }

// Floor rounds down to a whole number.
func (x Float) Floor() Float { return x.apply("cvt.rmi.f32.f32") }

// WithSignOf is |x| with y's sign.
func (x Float) WithSignOf(y Float) Float { return y.apply("copysign.f32", x) }

// Max is the larger of x and y, or NaN if either is.
func (x Float) Max(y Float) Float { return x.extreme("max", y) }

// Min is the smaller of x and y, or NaN if either is.
func (x Float) Min(y Float) Float { return x.extreme("min", y) }

func (x Float) extreme(instruction string, y Float) Float {
	if x.b.ampere() {
		return x.apply(instruction+".NaN.f32", y)
	}
	return x.compare("nan", y).Select(x.Const(math.NaN()), x.apply(instruction+".f32", y))
}

// MaxNumber is the larger of x and y. If one is NaN it is the other.
func (x Float) MaxNumber(y Float) Float { return x.apply("max.f32", y) }

// QuickDiv is x/y to within 2 units in the last place.
func (x Float) QuickDiv(y Float) Float { return x.apply("div.full.f32", y) }

// Div is x/y. It is exact if the quotient is a float32, and else rounded to the nearest in all but near ties.
// PTX's own correctly rounded division and square root call a subroutine, which slows the whole kernel.
func (x Float) Div(y Float) Float {
	q := x.QuickDiv(y)
	return q.corrected(q.MulAdd(y.Neg(), x).QuickDiv(y))
}

// Sqrt is √x, as exact as Div.
func (x Float) Sqrt() Float {
	root := x.apply("sqrt.approx.f32")
	return root.corrected(root.MulAdd(root.Neg(), x).QuickDiv(root.Add(root)))
}

// corrected adds a step of Newton's method to an estimate, unless that is a zero, an infinity or NaN already.
func (x Float) corrected(step Float) Float {
	return step.compare("ne", x.Const(0)).And(step.Finite()).Select(x.Add(step), x)
}

// Less is x < y.
func (x Float) Less(y Float) Bool { return x.compare("lt", y) }

// LessEqual is x ≤ y.
func (x Float) LessEqual(y Float) Bool { return x.compare("le", y) }

// Equal is x = y.
func (x Float) Equal(y Float) Bool { return x.compare("eq", y) }

// NotEqual is x ≠ y, which holds if either is NaN.
func (x Float) NotEqual(y Float) Bool { return x.compare("neu", y) }

// Below is x < c.
func (x Float) Below(c float64) Bool { return x.Less(x.Const(c)) }

// Above is x > c.
func (x Float) Above(c float64) Bool { return x.Const(c).Less(x) }

// Is is x = c.
func (x Float) Is(c float64) Bool { return x.Equal(x.Const(c)) }

// Finite holds unless x is an infinity or NaN.
func (x Float) Finite() Bool {
	return Bool{x.b, x.b.computeLanes(predicate, "testp.finite.f32", x.lanes)}
}

func (x Float) isNumber() Bool { return x.compare("eq", x) }

func (x Float) compare(relation string, y Float) Bool {
	return Bool{x.b, x.b.computeLanes(predicate, "setp."+relation+".f32", x.lanes, y.lanes)}
}

func (x Float) apply(instruction string, others ...Float) Float {
	operands := [][]string{x.lanes}
	for _, y := range others {
		operands = append(operands, y.lanes)
	}
	return Float{x.b, x.b.computeLanes(bits32, instruction, operands...)}
}
