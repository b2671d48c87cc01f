package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/mmcloughlin/avo/reg"
)

// neonOp is an instruction on whole vectors. Go's assembler lacks most of them, so each is emitted as a word, with
// Arm's own syntax as a comment.
type neonOp struct {
	mnemonic    string
	arrangement string // of the lanes
	encoding    uint32 // with 0 for each register
	inPlace     bool   // it also reads the result's register, which is given as the first input
	immediate   string // as it ends the comment
}

func onWords(mnemonic string, encoding uint32) neonOp {
	return neonOp{mnemonic: mnemonic, arrangement: "4s", encoding: encoding}
}

func onBits(mnemonic string, encoding uint32) neonOp {
	return neonOp{mnemonic: mnemonic, arrangement: "16b", encoding: encoding}
}

func (op neonOp) readingResult() neonOp {
	op.inPlace = true
	return op
}

// by completes a shift of n bits, which its encoding holds as field.
func (op neonOp) by(n, field uint8) neonOp {
	op.encoding, op.immediate = op.encoding|uint32(field)<<16, fmt.Sprintf(", #%d", n)
	return op
}

var (
	neonFADD   = onWords("fadd", 0x4e20d400)
	neonFSUB   = onWords("fsub", 0x4ea0d400)
	neonFMUL   = onWords("fmul", 0x6e20dc00)
	neonFDIV   = onWords("fdiv", 0x6e20fc00)
	neonFMIN   = onWords("fmin", 0x4ea0f400)
	neonFMLA   = onWords("fmla", 0x4e20cc00).readingResult()
	neonFMLS   = onWords("fmls", 0x4ea0cc00).readingResult()
	neonFSQRT  = onWords("fsqrt", 0x6ea1f800)
	neonFRINTN = onWords("frintn", 0x4e218800)
	neonFRINTM = onWords("frintm", 0x4e219800)
	neonFCMEQ  = onWords("fcmeq", 0x4e20e400)
	neonFCMGE  = onWords("fcmge", 0x6e20e400)
	neonFCMGT  = onWords("fcmgt", 0x6ea0e400)
	neonFCVTNS = onWords("fcvtns", 0x4e21a800)
	neonSCVTF  = onWords("scvtf", 0x4e21d800)
	neonADD    = onWords("add", 0x4ea08400)
	neonSUB    = onWords("sub", 0x6ea08400)
	neonSHL    = onWords("shl", 0x4f005400)
	neonSSHR   = onWords("sshr", 0x4f000400)
	neonAND    = onBits("and", 0x4e201c00)
	neonORR    = onBits("orr", 0x4ea01c00)
	neonEOR    = onBits("eor", 0x6e201c00)
	neonMVN    = onBits("mvn", 0x6e205800)
	neonBSL    = onBits("bsl", 0x6e601c00).readingResult()
)

// apply adds an instruction, whose inputs are in Arm's order.
func (b *neonBlock) apply(op neonOp, inputs ...reg.Register) reg.VecVirtual {
	return b.define(neonInstruction{inputs: inputs, inPlace: op.inPlace, emit: func(result int, sources []int) {
		if op.inPlace {
			sources = sources[1:]
		}
		word, comment := op.encoding|uint32(result), fmt.Sprintf("%s v%d.%s", op.mnemonic, result, op.arrangement)
		for i, source := range sources {
			word |= uint32(source) << []int{5, 16}[i]
			comment += fmt.Sprintf(", v%d.%s", source, op.arrangement)
		}
		b.file.emit("WORD $0x%08x // %s%s", word, comment, op.immediate)
	}})
}

// neonBackend is the backend for NEON.
type neonBackend struct {
	block *neonBlock
	width int // vectors in a value
}

func (c neonBackend) apply(op neonOp, args ...value) value {
	v := make(value, c.width)
	for i := range v {
		var inputs []reg.Register
		for _, arg := range args {
			inputs = append(inputs, arg[i])
		}
		v[i] = c.block.apply(op, inputs...)
	}
	return v
}

func (c neonBackend) constant(v float64) value { return c.bits(math.Float32bits(float32(v))) }

func (c neonBackend) bits(word uint32) value {
	return slices.Repeat(value{c.block.load(moveVector, c.block.file.constant(word))}, c.width)
}

func (c neonBackend) add(a, b value) value     { return c.apply(neonFADD, a, b) }
func (c neonBackend) sub(a, b value) value     { return c.apply(neonFSUB, a, b) }
func (c neonBackend) mul(a, b value) value     { return c.apply(neonFMUL, a, b) }
func (c neonBackend) div(a, b value) value     { return c.apply(neonFDIV, a, b) }
func (c neonBackend) smaller(a, b value) value { return c.apply(neonFMIN, a, b) }
func (c neonBackend) sqrt(a value) value       { return c.apply(neonFSQRT, a) }
func (c neonBackend) round(a value) value      { return c.apply(neonFRINTN, a) }
func (c neonBackend) floor(a value) value      { return c.apply(neonFRINTM, a) }

func (c neonBackend) and(a, b value) value              { return c.apply(neonAND, a, b) }
func (c neonBackend) or(a, b value) value               { return c.apply(neonORR, a, b) }
func (c neonBackend) xor(a, b value) value              { return c.apply(neonEOR, a, b) }
func (c neonBackend) addInt(a, b value) value           { return c.apply(neonADD, a, b) }
func (c neonBackend) subInt(a, b value) value           { return c.apply(neonSUB, a, b) }
func (c neonBackend) shiftLeft(a value, n uint8) value  { return c.apply(neonSHL.by(n, 32+n), a) }
func (c neonBackend) shiftRight(a value, n uint8) value { return c.apply(neonSSHR.by(n, 64-n), a) }
func (c neonBackend) toInt(a value) value               { return c.apply(neonFCVTNS, a) }
func (c neonBackend) toFloat(a value) value             { return c.apply(neonSCVTF, a) }

func (c neonBackend) mulAdd(a, b, addend value) value  { return c.apply(neonFMLA, addend, a, b) }
func (c neonBackend) subMul(minuend, a, b value) value { return c.apply(neonFMLS, minuend, a, b) }
func (c neonBackend) mulSub(a, b, subtrahend value) value {
	return c.mulAdd(a, b, vectorMath{c}.neg(subtrahend))
}

func (c neonBackend) polynomial(x value, coefficients []float64) value {
	last := len(coefficients) - 1
	v := c.constant(coefficients[last])
	for _, coefficient := range slices.Backward(coefficients[:last]) {
		v = c.mulAdd(v, x, c.constant(coefficient))
	}
	return v
}

func (c neonBackend) ldexp(x, n value) value     { return vectorMath{c}.ldexpByBits(x, n) }
func (c neonBackend) frexp(x value) (m, e value) { return vectorMath{c}.frexpByBits(x) }

// FMAX and FMIN would not give x itself at a NaN bound, or between zeros.
func (c neonBackend) atLeast(x, low value) value { return c.choose(c.test(x, less, low), low, x) }
func (c neonBackend) atMost(x, high value) value { return c.choose(c.test(x, greater, high), high, x) }

func (c neonBackend) test(a value, p predicate, b value) condition {
	masks := make(condition, c.width)
	for i := range masks {
		masks[i] = c.block.compare(a[i], p, b[i])
	}
	return masks
}

// compare sets all the bits of the lanes in which "x p y" holds.
func (b *neonBlock) compare(x reg.Register, p predicate, y reg.Register) mask {
	switch p {
	case equal:
		return b.apply(neonFCMEQ, x, y)
	case greater:
		return b.apply(neonFCMGT, x, y)
	case greaterEqual:
		return b.apply(neonFCMGE, x, y)
	case less:
		return b.compare(y, greater, x)
	case lessEqual:
		return b.compare(y, greaterEqual, x)
	case notEqual:
		return b.apply(neonMVN, b.compare(x, equal, y))
	case notLessEqual:
		return b.apply(neonMVN, b.compare(x, lessEqual, y))
	case unordered:
		return b.apply(neonMVN, b.apply(neonAND, b.compare(x, equal, x), b.compare(y, equal, y)))
	}
	panic(fmt.Sprintf("NEON has no code for predicate %#x", p))
}

func (c neonBackend) zeroUnless(where condition, v value) value { return c.and(where.lanes(), v) }

func (c neonBackend) choose(where condition, yes, no value) value {
	return c.apply(neonBSL, where.lanes(), yes, no)
}

// lanes is a condition whose masks are vectors, as NEON's are.
func (where condition) lanes() value {
	v := make(value, len(where))
	for i, m := range where {
		v[i] = m.(reg.VecVirtual)
	}
	return v
}
