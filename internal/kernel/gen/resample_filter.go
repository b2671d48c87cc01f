package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A support of package resample is two int32s: its first pixel, and the number of its pixels.
const (
	supportFirst = 0
	supportN     = 4
	supportBytes = 8
)

// weightBits is the number of bits after the point in the weights of bytes.
const weightBits = 22

func emitFilters(t *target) {
	emitWeighBytes(t)
	if !t.avx512() { // A pixel fills only the narrowest vector.
		emitFilterFloats(t)
		emitFilterBytes(t)
	}
}

// eachTap runs body count times, with the addresses of an input and of its weight. It changes all three registers.
func eachTap(t *target, count, input, weight reg.Register, step operand.Op, body func(input, weight operand.Mem)) {
	t.repeat(t.newLabel("tap"), count, func() {
		body(operand.Mem{Base: input}, operand.Mem{Base: weight})
		t.ADDQ(step, input)
		t.ADDQ(operand.U8(4), weight)
	})
}

// eachSupport makes n pixels. For each it copies start to a sum, runs tap on every input, and then runs store.
func eachSupport(t *target, start reg.Register, tap func(sum reg.Register, input, weight operand.Mem), store func(sum reg.Register, to operand.Mem)) {
	dst, src, weights, supports, pixel := t.param("dst"), t.param("src"), t.param("weights"), t.param("supports"), t.param("pixel")
	t.repeat("support", t.param("n"), func() {
		support, input, count, sum := operand.Mem{Base: supports}, t.GP64(), t.GP64(), t.XMM()
		t.MOVLQSX(support.Offset(supportFirst), input)
		t.MOVLQSX(support.Offset(supportN), count)
		t.SUBQ(t.number("origin"), input)
		t.IMULQ(pixel, input)
		t.ADDQ(src, input)
		t.VMOVUPS(start, sum)
		eachTap(t, count, input, t.get(weights), pixel, func(input, weight operand.Mem) { tap(sum, input, weight) })
		store(sum, operand.Mem{Base: dst})
		t.ADDQ(pixel, dst)
		t.ADDQ(t.number("stride"), weights)
		t.ADDQ(operand.U8(supportBytes), supports)
	})
	t.ret()
}

const filterDoc = "Makes n > 0 pixels, each the weighted sum of a support's. It reads and writes four elements at each pixel. pixel and stride are in bytes."

func emitFilterFloats(t *target) {
	t.function("filterFloats", "(dst, src, weights *float32, supports *int32, origin, pixel, stride, n int)", filterDoc)
	eachSupport(t, t.zero().AsX(), func(sum reg.Register, input, weight operand.Mem) {
		v := t.XMM()
		t.VBROADCASTSS(weight, v)
		t.VMULPS(input, v, v)
		t.VADDPS(v, sum, sum)
	}, func(sum reg.Register, to operand.Mem) { t.VMOVUPS(sum, to) })
}

// half is a new vector of the fixed-point number ½, from which a sum starts so that a shift rounds it.
func half(t *target) reg.VecVirtual {
	v := t.vector()
	t.VPBROADCASTD(t.table("half", 1<<(weightBits-1)), v)
	return v
}

// addWeighed adds bytes, times a fixed-point weight, to sum. It overwrites the vectors v and w.
func addWeighed(t *target, sum, v, w reg.Register, input, weight operand.Mem) {
	t.VPMOVZXBD(input, v)
	t.VPBROADCASTD(weight, w)
	t.VPMULLD(w, v, v)
	t.VPADDD(v, sum, sum)
}

func emitFilterBytes(t *target) {
	t.function("filterBytes", "(dst, src *uint8, weights, supports *int32, origin, pixel, stride, n int)", filterDoc)
	eachSupport(t, half(t).AsX(), func(sum reg.Register, input, weight operand.Mem) {
		addWeighed(t, sum, t.XMM(), t.XMM(), input, weight)
	}, func(sum reg.Register, to operand.Mem) {
		t.VPSRAD(operand.U8(weightBits), sum, sum)
		t.VPACKSSDW(sum, sum, sum)
		t.VPACKUSWB(sum, sum, sum)
		t.VMOVD(sum, to)
	})
}

func emitWeighBytes(t *target) {
	t.function("weighBytes", "(dst, src *uint8, weights *int32, taps, step, n int)",
		"Sets dst[i] to the sum of src[i + j·step]·weights[j] over taps > 0, rounded to a byte, in n > 0 vectors.")
	start, weights, taps, step := half(t), t.param("weights"), t.param("taps"), t.param("step")
	eachStep(t, operand.U8(t.lanes), operand.U8(t.lanes), func(src, dst operand.Mem) {
		sum := t.vector()
		t.VMOVUPS(start, sum)
		eachTap(t, t.get(taps), t.get(src.Base), t.get(weights), step, func(input, weight operand.Mem) {
			addWeighed(t, sum, t.vector(), t.vector(), input, weight)
		})
		t.VPSRAD(operand.U8(weightBits), sum, sum)
		if t.avx512() {
			t.VPMAXSD(t.zero(), sum, sum)
			t.VPMOVUSDB(sum, dst)
			return
		}
		packed := t.XMM()
		t.VEXTRACTI128(operand.U8(1), sum, packed)
		t.VPACKSSDW(packed, sum.AsX(), packed)
		t.VPACKUSWB(packed, packed, packed)
		t.VMOVQ(packed, dst)
	})
	t.ret()
}
