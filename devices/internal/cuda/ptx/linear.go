package ptx

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"strconv"
)

// linear is one lane of an Int: offset + Σ factor·register. An index stays in this form until an instruction needs
// it, because the form shows which lanes are neighbours, how they are aligned, and which bounds need no check.
type linear struct {
	terms  []term // in the order of their registers' numbers, so that sums share their beginnings
	offset int
}

type term struct {
	register  string
	low, high int // the least and the most that the register may hold
	factor    int
}

func variable(register string, low, high int) linear {
	if low == high {
		return linear{offset: low}
	}
	return linear{terms: []term{{register, low, high, 1}}}
}

// unknown is a register that may hold anything.
func unknown(register string) linear { return variable(register, math.MinInt32, math.MaxInt32) }

func (x linear) plus(n int) linear { return linear{x.terms, x.offset + n} }

func (x linear) add(y linear) linear {
	terms := slices.Clone(x.terms)
	for _, t := range y.terms {
		at, found := slices.BinarySearchFunc(terms, t, func(a, b term) int {
			return cmp.Or(cmp.Compare(len(a.register), len(b.register)), cmp.Compare(a.register, b.register))
		})
		if found {
			terms[at].factor += t.factor
		} else {
			terms = slices.Insert(terms, at, t)
		}
	}
	return linear{slices.DeleteFunc(terms, func(t term) bool { return t.factor == 0 }), x.offset + y.offset}
}

func (x linear) times(n int) linear {
	if n == 0 {
		return linear{}
	}
	return linear{apply(x.terms, func(t term) term { t.factor *= n; return t }), x.offset * n}
}

// over is x/n, rounded down, for an n that divides every term.
func (x linear) over(n int) linear {
	return linear{apply(x.terms, func(t term) term { t.factor /= n; return t }), (x.offset - (x.offset%n+n)%n) / n}
}

// bounds gives the least and the most that x may be, if no sum wraps around.
func (x linear) bounds() (low, high int) {
	low, high = x.offset, x.offset
	for _, t := range x.terms {
		low += min(t.factor*t.low, t.factor*t.high)
		high += max(t.factor*t.low, t.factor*t.high)
	}
	return low, high
}

// wrappedBounds gives the least and the most that x may be in a register.
func (x linear) wrappedBounds() (low, high int) {
	if low, high = x.bounds(); low < math.MinInt32 || high > math.MaxInt32 {
		return math.MinInt32, math.MaxInt32
	}
	return low, high
}

// commonFactor is the largest divisor of n that also divides every term.
func (x linear) commonFactor(n int) int {
	for _, t := range x.terms {
		for rest := max(t.factor, -t.factor); rest != 0; {
			n, rest = rest, n%rest
		}
	}
	return n
}

func immediate(n int) string { return strconv.Itoa(int(int32(n))) }

// operand computes x.
func (b *Builder) operand(x linear) string {
	if len(x.terms) == 0 {
		return immediate(x.offset)
	}
	sum := x.terms[0].register
	if factor := x.terms[0].factor; factor != 1 {
		sum = b.compute(bits32, "mul.lo.s32", sum, immediate(factor))
	}
	for _, t := range x.terms[1:] {
		sum = b.compute(bits32, "mad.lo.s32", t.register, immediate(t.factor), sum)
	}
	if x.offset != 0 {
		sum = b.compute(bits32, "add.s32", sum, immediate(x.offset))
	}
	return sum
}

// split gives x = whole·d + part·scale + rest, where scale divides d, rest is below scale, and part is not negative.
// So x/d = whole + part/(d/scale), and lanes that differ only in whole or rest share that division.
func (x linear) split(d int) (whole, part linear, scale, rest int) {
	for _, t := range x.terms {
		if t.factor%d == 0 {
			t.factor /= d
			whole.terms = append(whole.terms, t)
		} else {
			part.terms = append(part.terms, t)
		}
	}
	if low, _ := part.bounds(); low < 0 {
		return linear{}, x, 1, 0
	}
	offset := (x.offset%d + d) % d
	whole.offset, scale = (x.offset-offset)/d, part.commonFactor(d)
	return whole, part.plus(offset).over(scale), scale, offset % scale
}

// reciprocal gives the numbers for which x/d = high32(x·multiplier) >> shift, for any x below 2³¹ and a d that is no
// power of two. The multiplier is rounded up, by too little to reach the next whole number.
func reciprocal(d int) (multiplier, shift int) {
	shift = bits.Len(uint(d)) - 1
	return 1<<(32+shift)/d + 1, shift
}

// quotient is x/d for an x from 0 to 2³¹-1. A GPU has no instruction that divides integers.
func (b *Builder) quotient(x linear, d int) linear {
	_, high := x.bounds()
	if high < d {
		return linear{}
	}
	q := b.operand(x)
	multiplier, shift := reciprocal(d)
	if d != 1<<shift {
		q = b.compute(bits32, "mul.hi.u32", q, strconv.Itoa(multiplier))
	}
	return variable(b.compute(bits32, "shr.u32", q, immediate(shift)), 0, min(high, math.MaxInt32)/d)
}

// remainder is x%d for an x from 0 to 2³¹-1.
func (b *Builder) remainder(x linear, d int) linear {
	if _, high := x.bounds(); high < d {
		return x
	}
	if d&(d-1) == 0 {
		return variable(b.compute(bits32, "and.b32", b.operand(x), immediate(d-1)), 0, d-1)
	}
	return variable(b.compute(bits32, "mad.lo.s32", b.operand(b.quotient(x, d)), immediate(-d), b.operand(x)), 0, d-1)
}
