package ptx

import "math"

// Int is a signed 32-bit integer in each lane.
type Int struct {
	b     *Builder
	lanes []linear
}

// Int is a constant.
func (b *Builder) Int(n int) Int { return Int{b, []linear{{offset: n}}} }

// Lanes is the number of lanes.
func (x Int) Lanes() int { return len(x.lanes) }

// Spread replaces each lane by count of them: x, x+step, x+2·step and so on.
func (x Int) Spread(count, step int) Int {
	return Int{x.b, collect(len(x.lanes)*count, func(i int) linear { return x.lanes[i/count].plus(i % count * step) })}
}

// Add is x + y.
func (x Int) Add(y Int) Int { return Int{x.b, zip(x.lanes, y.lanes, linear.add)} }

// Sub is x - y.
func (x Int) Sub(y Int) Int { return x.Add(y.Times(-1)) }

// Plus is x + n.
func (x Int) Plus(n int) Int { return x.each(func(l linear) linear { return l.plus(n) }) }

// Times is x·n.
func (x Int) Times(n int) Int { return x.each(func(l linear) linear { return l.times(n) }) }

// Div is x/d, rounded down. x may be negative only through a constant that was added to it.
func (x Int) Div(d int) Int {
	return x.each(func(l linear) linear {
		whole, part, scale, _ := l.split(d)
		return whole.add(x.b.quotient(part, d/scale))
	})
}

// Mod is what Div leaves, from 0 to d-1.
func (x Int) Mod(d int) Int {
	return x.each(func(l linear) linear {
		_, part, scale, rest := l.split(d)
		return x.b.remainder(part, d/scale).times(scale).plus(rest)
	})
}

// AtMost is the smaller of x and n.
func (x Int) AtMost(n int) Int {
	return x.each(func(l linear) linear {
		low, high := l.wrappedBounds()
		if high <= n {
			return l
		}
		return variable(x.b.compute(bits32, "min.s32", x.b.operand(l), immediate(n)), min(low, n), n)
	})
}

// AtLeast is the larger of x and n.
func (x Int) AtLeast(n int) Int {
	return x.each(func(l linear) linear {
		low, high := l.wrappedBounds()
		if low >= n {
			return l
		}
		return variable(x.b.compute(bits32, "max.s32", x.b.operand(l), immediate(n)), n, max(high, n))
	})
}

// Less is x < y.
func (x Int) Less(y Int) Bool {
	return Bool{x.b, zip(x.lanes, y.lanes, func(l, r linear) string {
		leftLow, leftHigh := l.wrappedBounds()
		switch rightLow, rightHigh := r.wrappedBounds(); {
		case leftHigh < rightLow:
			return always
		case leftLow >= rightHigh:
			return never
		}
		return x.b.compute(predicate, "setp.lt.s32", x.b.operand(l), x.b.operand(r))
	})}
}

// Below is x < n.
func (x Int) Below(n int) Bool { return x.Less(x.b.Int(n)) }

// Within is 0 ≤ x < n.
func (x Int) Within(n int) Bool {
	return Bool{x.b, apply(x.lanes, func(l linear) string {
		// Comparing in the largest unit that divides both sides lets the lanes of an aligned vector share the result.
		unit := l.commonFactor(max(n, 1))
		l, n := l.over(unit), n/unit
		switch low, high := l.wrappedBounds(); {
		case low >= 0 && high < n:
			return always
		case high < 0 || low >= n || n == 0:
			return never
		}
		return x.b.compute(predicate, "setp.lt.u32", x.b.operand(l), immediate(n))
	})}
}

// Equal is x = y.
func (x Int) Equal(y Int) Bool {
	return Bool{x.b, zip(x.lanes, y.lanes, func(l, r linear) string {
		if difference := l.add(r.times(-1)); len(difference.terms) == 0 {
			return truth(difference.offset == 0)
		}
		return x.b.compute(predicate, "setp.eq.s32", x.b.operand(l), x.b.operand(r))
	})}
}

// And keeps the bits that are set in both x and y.
func (x Int) And(y Int) Int { return x.b.integer("and.b32", x.operands(), y.operands()) }

// ShiftRight is x/2ⁿ, rounded down, for any x.
func (x Int) ShiftRight(n int) Int {
	return x.b.integer("shr.s32", x.operands(), []string{immediate(n)})
}

func (x Int) onesCount() Int {
	return Int{x.b, apply(x.b.computeLanes(bits32, "popc.b32", x.operands()), func(r string) linear { return variable(r, 0, 32) })}
}

// Float is the nearest float.
func (x Int) Float() Float {
	return Float{x.b, apply(x.lanes, func(l linear) string {
		if len(l.terms) == 0 {
			return floatImmediate(float32(l.offset))
		}
		return x.b.compute(bits32, "cvt.rn.f32.s32", x.b.operand(l))
	})}
}

// AsFloat is the float that has x's bits.
func (x Int) AsFloat() Float {
	return Float{x.b, apply(x.lanes, func(l linear) string {
		if len(l.terms) == 0 {
			return floatImmediate(math.Float32frombits(uint32(l.offset)))
		}
		return x.b.operand(l)
	})}
}

func (x Int) each(f func(linear) linear) Int { return Int{x.b, apply(x.lanes, f)} }

func (x Int) operands() []string { return apply(x.lanes, x.b.operand) }

func (b *Builder) integer(instruction string, operands ...[]string) Int {
	return Int{b, apply(b.computeLanes(bits32, instruction, operands...), unknown)}
}
