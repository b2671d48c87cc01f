package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const packSignature = "(dst, src *float32, dstStride, srcStride, rows, cols int)"

func emitPacking(t *target) {
	emitCopyRows(t)
	emitTransposeRows(t)
}

// rowsAhead is how far a copy prefetches. The hardware prefetcher misses short rows that lie far apart.
const rowsAhead = 8

func emitCopyRows(t *target) {
	t.function("copyRows", packSignature, "copyRows"+t.suffix+" copies a matrix whose rows are whole vectors.")
	dst, src, cols := t.param("dst"), t.param("src"), t.param("cols")
	dstStride, srcStride := t.param("dstStride"), t.param("srcStride")
	ahead := t.GP64()
	t.repeat("row", t.param("rows"), func() {
		t.IMUL3Q(operand.U8(4*rowsAhead), srcStride, ahead)
		t.ADDQ(src, ahead)
		col, v := t.get(operand.U32(0)), t.vector()
		t.Label("vector")
		t.PREFETCHT0(element(ahead, col))
		t.VMOVUPS(element(src, col), v)
		t.VMOVUPS(v, element(dst, col))
		t.ADDQ(operand.U8(t.lanes), col)
		t.CMPQ(col, cols)
		t.JLT(operand.LabelRef("vector"))
		t.LEAQ(element(src, srcStride), src)
		t.LEAQ(element(dst, dstStride), dst)
	})
	t.ret()
}

// quad is the number of float32s in 128 bits, within which shuffles are cheap.
const quad = 4

func emitTransposeRows(t *target) {
	t.function("transposeRows", packSignature,
		"transposeRows"+t.suffix+" fills dst [rows, cols] from src [cols, rows]. Rows come in fours, and columns in vectors.")
	dst, src, rows, cols := t.param("dst"), t.param("src"), t.param("rows"), t.param("cols")
	dstStride, srcStride := t.param("dstStride"), t.param("srcStride")
	t.Label("vector")
	to, row := t.get(dst), t.get(operand.U32(0))
	t.Label("quad")
	from := t.GP64()
	t.LEAQ(element(src, row), from)
	for _, v := range t.transposeQuads(t.loadQuads(from, srcStride)) {
		t.VMOVUPS(v, operand.Mem{Base: to})
		t.LEAQ(element(to, dstStride), to)
	}
	t.ADDQ(operand.U8(quad), row)
	t.CMPQ(row, rows)
	t.JLT(operand.LabelRef("quad"))

	step := t.GP64()
	t.IMUL3Q(operand.U8(t.bytes()), srcStride, step)
	t.ADDQ(step, src)
	t.ADDQ(operand.U8(t.bytes()), dst)
	t.SUBQ(operand.U8(t.lanes), cols)
	t.JNZ(operand.LabelRef("vector"))
	t.ret()
}

// loadQuads reads four values from each of t.lanes rows. Row i goes to quad i/4 of vector i%4.
func (t *target) loadQuads(from, stride reg.Register) (quads [quad]reg.VecVirtual) {
	for i := range t.lanes {
		switch row, v := (operand.Mem{Base: from}), &quads[i%quad]; {
		case i < quad:
			*v = t.vector()
			t.VMOVUPS(row, (*v).AsX())
		case t.avx512():
			t.VINSERTF32X4(operand.U8(i/quad), row, *v, *v)
		default:
			t.VINSERTF128(operand.U8(1), row, *v, *v)
		}
		t.LEAQ(element(from, stride), from)
	}
	return quads
}

// transposeQuads transposes the 4×4 matrix in each 128 bits of four vectors.
func (t *target) transposeQuads(in [quad]reg.VecVirtual) [quad]reg.VecVirtual {
	for range 2 { // each round is a perfect shuffle
		var out [quad]reg.VecVirtual
		for i := range 2 {
			out[2*i], out[2*i+1] = t.vector(), t.vector()
			t.VUNPCKLPS(in[i+2], in[i], out[2*i])
			t.VUNPCKHPS(in[i+2], in[i], out[2*i+1])
		}
		in = out
	}
	return in
}
