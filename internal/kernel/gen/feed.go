package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func emitFeed(t *target) {
	emitAtLeast(t)
	emitOneHot(t)
	emitStream(t)
}

// eachStep runs body n times, and moves src and dst on by their steps after each.
func eachStep(t *target, srcStep, dstStep operand.Op, body func(src, dst operand.Mem)) {
	dst, src, n := t.param("dst"), t.param("src"), t.param("n")
	t.Label("step")
	body(operand.Mem{Base: src}, operand.Mem{Base: dst})
	t.ADDQ(srcStep, src)
	t.ADDQ(dstStep, dst)
	t.DECQ(n)
	t.JNZ(operand.LabelRef("step"))
}

// broadcastWord is a new vector with one word in every lane.
func broadcastWord(t *target, name string, word uint32) reg.Register {
	v := t.vector()
	t.VPBROADCASTD(t.table(name, word), v)
	return v
}

func emitAtLeast(t *target) {
	t.function("atLeast", "(dst *int32, src, at *float32, n int)", "Sets dst[i] to 1 where src[i] ≥ *at, else 0, in n > 0 vectors.")
	at, one, step := t.vector(), broadcastWord(t, "integerOne", 1), operand.U8(t.bytes())
	t.VBROADCASTSS(operand.Mem{Base: t.param("at")}, at)
	eachStep(t, step, step, func(src, dst operand.Mem) {
		v := t.vector()
		t.keep(t.compare(at, lessEqual, src), one, v)
		t.VMOVUPS(v, dst)
	})
	t.ret()
}

func emitOneHot(t *target) {
	t.function("oneHot", "(dst *float32, src, pixels *int32, classes *float32, srcStep, dstStep, n int)",
		"In each of n > 0 steps, sets dst[i] to 1 where src[pixels[i]] is classes[i], else 0, for one vector. Steps are in bytes.")
	pixels, classes, one := t.vector(), t.vector(), broadcastWord(t, "floatOne", 0x3f800000)
	t.VMOVUPS(operand.Mem{Base: t.param("pixels")}, pixels)
	t.VMOVUPS(operand.Mem{Base: t.param("classes")}, classes)
	eachStep(t, t.param("srcStep"), t.param("dstStep"), func(src, dst operand.Mem) {
		v := t.vector()
		t.VPERMPS(src, pixels, v)
		t.VCVTDQ2PS(v, v)
		t.keep(t.compare(v, equal, classes), one, v)
		t.VMOVUPS(v, dst)
	})
	t.ret()
}

func emitStream(t *target) {
	const line = 64
	t.function("stream", "(dst, src *byte, srcStep, n int)",
		"Copies n > 0 cache lines to dst, which starts on one, past the caches. src moves on by srcStep after each.")
	eachStep(t, t.param("srcStep"), operand.U8(line), func(src, dst operand.Mem) {
		for at := 0; at < line; at += t.bytes() {
			v := t.vector()
			t.VMOVUPS(src.Offset(at), v)
			t.VMOVNTPS(v, dst.Offset(at))
		}
	})
	t.SFENCE()
	t.ret()
}
