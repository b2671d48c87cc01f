package main

import (
	"fmt"
	"slices"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func emitTraining(t *target) {
	for _, r := range rules {
		t.function(r.name, ruleSignature)
		data := map[string]reg.Register{}
		for _, name := range ruleSlices {
			data[name] = t.data(name)
		}
		t.withoutDenormals(func() {
			t.loopOver(t.extentOf(t.length("w")), 2, func(c *vectorOps) {
				read := func(name string) value { return c.read(data[name]) }
				write := func(name string, v value) { c.write(data[name], v) }
				r.update(ruleOps{c.vectorMath, c.scalar, read, write})
			})
		})
		t.ret()
	}
	emitUniform(t)
	emitStochasticRounding(t)
}

// emitStochasticRounding counts each value in steps of its power of two, and rounds that count up if
// its random number is below the fraction.
func emitStochasticRounding(t *target) {
	const exponent = 0x7f800000
	t.elementwise("roundStochastically", "(dst, x []float32, steps, smallest, largest float32)", func(c *vectorOps, read func(string) value) value {
		x := read("x")
		power := c.atLeast(c.and(x, c.bits(exponent)), c.scalar("smallest"))
		count := c.mul(c.div(c.abs(x), power), c.scalar("steps"))
		whole := c.floor(count)
		whole = c.add(whole, c.zeroUnless(c.test(read("dst"), less, c.sub(count, whole)), c.constant(1)))
		rounded := c.or(c.mul(c.div(whole, c.scalar("steps")), power), c.sign(x))
		return c.choose(c.test(c.abs(x), lessEqual, c.scalar("largest")), rounded, x)
	})
}

// withoutDenormals runs body with denormal operands and results taken as 0. The mode belongs to the thread, but Go
// never takes a thread from a goroutine that is in assembly.
func (t *target) withoutDenormals(body func()) {
	const flushResults, zeroOperands = 1 << 15, 1 << 6
	modes, mode := t.AllocLocal(8), t.GP32()
	saved, flushing := modes, modes.Offset(4)
	t.VSTMXCSR(saved)
	t.MOVL(saved, mode)
	t.ORL(operand.U32(flushResults|zeroOperands), mode)
	t.MOVL(mode, flushing)
	t.VLDMXCSR(flushing)
	body()
	t.VLDMXCSR(saved)
}

// emitUniform repeats package random: number i is the top 24 bits of mix(key + (i+1)·golden). The last step of mix
// leaves those bits alone. One vector of 64-bit states serves the even lanes, and another the odd.
func emitUniform(t *target) {
	const golden = 0x9e3779b97f4a7c15
	t.function("uniform", "(dst []float32, key uint64, start int)")
	pair := t.ops(2)
	origin, first := t.get(operand.U64(golden)), t.vector()
	t.IMULQ(t.number("start"), origin)
	t.ADDQ(origin, t.number("key"))
	t.VPBROADCASTQ(t.number("key"), first)
	states := pair.each(func(parity int, to reg.VecVirtual) {
		var steps []uint32
		for i := parity; i < 16; i += 2 {
			step := uint64(i+1) * golden
			steps = append(steps, uint32(step), uint32(step>>32))
		}
		t.VPADDQ(t.table(fmt.Sprint("steps", parity), steps...), first, to)
	})
	dst := t.data("dst")
	t.loopOver(t.extentOf(t.length("dst")), 1, func(c *vectorOps) {
		z := pair.times64(pair.xor(states, pair.immediate(t.VPSRLQ, states, 30)), 0xbf58476d1ce4e5b9)
		z = pair.times64(pair.xor(z, pair.immediate(t.VPSRLQ, z, 27)), 0x94d049bb133111eb)
		top := pair.immediate(t.VPSRLQ, z, 40)
		c.write(dst, c.scaled(c.unary(c.VCVTDQ2PS, c.or(top, c.immediate(c.VPSLLQ, top[1:], 32))), 0x1p-24))
		pair.assign(states, pair.binary(t.VPADDQ, states, pair.bits64(uint64(t.lanes)*golden)))
	})
	t.ret()
}

func (c *vectorOps) bits64(word uint64) value {
	v := c.vector()
	c.VPBROADCASTQ(c.table(fmt.Sprintf("q%016x", word), uint32(word), uint32(word>>32)), v)
	return slices.Repeat(value{v}, c.width)
}

// times64 multiplies 64-bit lanes. AVX2 has only products of their low halves.
func (c *vectorOps) times64(a value, k uint64) value {
	low := c.bits64(k)
	if c.avx512() {
		return c.binary(c.VPMULLQ, a, low)
	}
	crossed := c.binary(c.VPADDQ, c.binary(c.VPMULUDQ, c.immediate(c.VPSRLQ, a, 32), low), c.binary(c.VPMULUDQ, a, c.bits64(k>>32)))
	return c.binary(c.VPADDQ, c.binary(c.VPMULUDQ, a, low), c.immediate(c.VPSLLQ, crossed, 32))
}
