package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A block of package resample is three int32s: the first output, and the first element of two vectors of inputs.
const (
	blockDst   = 0
	blockLeft  = 4
	blockRight = 8
	blockBytes = 12
)

func emitResample(t *target) {
	emitBlendBlocks(t)
	if !t.avx512() { // A wider byte permutation needs VBMI, which the AVX-512 level does not promise.
		emitPickBlocks(t)
	}
}

// eachBlock runs body for each of the function's n blocks, with the block's address and first output.
func eachBlock(t *target, body func(block operand.Mem, at reg.Register)) {
	blocks, n, at := t.param("blocks"), t.param("n"), t.GP64()
	block := operand.Mem{Base: blocks}
	t.Label("block")
	t.MOVLQSX(block.Offset(blockDst), at)
	body(block, at)
	t.ADDQ(operand.U8(blockBytes), blocks)
	t.DECQ(n)
	t.JNZ(operand.LabelRef("block"))
	t.ret()
}

func emitBlendBlocks(t *target) {
	t.function("blend", "(dst, src *float32, left, right *int32, weights *float32, blocks *int32, n int)",
		"Sets dst[i] = src[left[i]] + (src[right[i]] - src[left[i]])·weights[i] in each of n > 0 blocks.")
	dst, src, left, right, weights := t.param("dst"), t.param("src"), t.param("left"), t.param("right"), t.param("weights")
	eachBlock(t, func(block operand.Mem, at reg.Register) {
		element := func(of, i reg.Register) operand.Mem { return operand.Mem{Base: of, Index: i, Scale: 4} }
		fetch := func(indices reg.Register, first operand.Mem) reg.Register {
			base, bases, v := t.GP64(), t.vector(), t.vector()
			t.MOVLQSX(first, base)
			t.VPBROADCASTD(first, bases)
			t.VMOVUPS(element(indices, at), v)
			t.VPSUBD(bases, v, v)
			t.VPERMPS(element(src, base), v, v)
			return v
		}
		a, b := fetch(left, block.Offset(blockLeft)), fetch(right, block.Offset(blockRight))
		t.VSUBPS(a, b, b)
		t.VMULPS(element(weights, at), b, b)
		t.VADDPS(b, a, a)
		t.VMOVUPS(a, element(dst, at))
	})
}

func emitPickBlocks(t *target) {
	t.function("pick", "(dst, src, low *uint8, blocks *int32, n int)",
		"Copies to dst[i] the byte of src whose index is low[i] modulo 256, in each of n > 0 blocks of 16.")
	dst, src, low := t.param("dst"), t.param("src"), t.param("low")
	eachBlock(t, func(block operand.Mem, at reg.Register) {
		base, bases, indices, v := t.GP64(), t.XMM(), t.XMM(), t.XMM()
		t.MOVLQSX(block.Offset(blockLeft), base)
		t.VPBROADCASTB(block.Offset(blockLeft), bases)
		t.VMOVDQU(operand.Mem{Base: low, Index: at, Scale: 1}, indices)
		t.VPSUBB(bases, indices, indices)
		t.VMOVDQU(operand.Mem{Base: src, Index: base, Scale: 1}, v)
		t.VPSHUFB(indices, v, v)
		t.VMOVDQU(v, operand.Mem{Base: dst, Index: at, Scale: 1})
	})
}
