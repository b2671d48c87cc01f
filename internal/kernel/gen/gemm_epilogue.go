package main

import (
	"slices"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/pipe/pipe/internal/program"
)

// linkAction is what a gemm.Link of some opcode does to a sum v, with its operand x.
type linkAction struct {
	code  program.Opcode
	apply func(t *target, v reg.Register, x operand.Op)
}

// linkActions have an operand. The assembly tests for a ReLU, and then for these in order.
var linkActions = []linkAction{
	{program.Add, func(t *target, v reg.Register, x operand.Op) { t.VADDPS(x, v, v) }},
	{program.ReLUGrad, func(t *target, v reg.Register, x operand.Op) { t.keep(t.compare(t.zero(), less, x), v, v) }},
	{program.Mul, func(t *target, v reg.Register, x operand.Op) { t.VMULPS(x, v, v) }},
	{program.Sub, func(t *target, v reg.Register, x operand.Op) { t.VSUBPS(x, v, v) }},
}

// linkOperand is where a link's operand lies for a tile.
type linkOperand struct {
	pointer reg.Register
	full    operand.Mem // all ones if it is laid out as the result is, and 0 if it is a vector
}

// applyEpilogue runs the links of a gemm.Epilogue on sums, which start at an offset in the result that is in column col.
// The function each visits them with their part of an operand.
func (e structPointer) applyEpilogue(sums []reg.Register, offset, col operand.Op, each func(linkOperand, func(v reg.Register, x operand.Op))) {
	e.CMPQ(e.field("Links").Offset(8), operand.U8(0))
	e.unlessEqual(e.newLabel("finished"), func() {
		link := structPointer{e.target, "Link", e.get(e.field("Links"))}
		e.repeat(e.newLabel("link"), e.spill(e.field("Links").Offset(8)), func() {
			applied := e.newLabel("applied")
			ifCode := func(code program.Opcode, body func()) {
				other := e.newLabel("other")
				e.CMPB(link.field("Code"), operand.U8(code))
				e.JNE(operand.LabelRef(other))
				body()
				e.JMP(operand.LabelRef(applied))
				e.Label(other)
			}
			ifCode(program.ReLU, func() {
				zero := e.zero()
				for _, v := range sums {
					e.VMAXPS(v, zero, v) // the order of the operands keeps NaN
				}
			})
			x := e.operandOf(link, offset, col)
			for _, action := range linkActions {
				ifCode(action.code, func() { each(x, func(v reg.Register, x operand.Op) { action.apply(e.target, v, x) }) })
			}
			e.Label(applied)
			e.LEAQ(link.field("_size"), link.pointer)
		})
	})
}

func (e structPointer) operandOf(link structPointer, offset, col operand.Op) linkOperand {
	x, inFull := linkOperand{e.get(col), link.field("Full")}, e.get(offset)
	e.ADDQ(e.field("Col"), x.pointer)
	e.ADDQ(e.field("Offset"), inFull)
	e.CMPQ(x.full, operand.U8(0))
	e.CMOVQNE(inFull, x.pointer)
	e.SHLQ(operand.U8(2), x.pointer)
	e.ADDQ(link.field("Operand"), x.pointer)
	return x
}

// storeWithEpilogue applies the epilogue to the tile at offset, and stores it.
func (k *productKernel) storeWithEpilogue(offset operand.Mem) {
	inC := func(visit func(row operand.Mem, v int, sum reg.Register)) {
		pointer := k.bytesOf(offset)
		k.ADDQ(k.field("C"), pointer)
		k.eachRow(pointer, k.bytesOf(k.rowAxis("C")), visit)
	}
	k.ifFlag("Accumulate", func() {
		inC(func(row operand.Mem, v int, sum reg.Register) { k.VADDPS(k.source(row, v), sum, sum) })
	})
	k.inner("Epilogue", "Epilogue").applyEpilogue(slices.Concat(k.sums...), offset, k.number("col"), func(x linkOperand, apply func(reg.Register, operand.Op)) {
		stride := k.bytesOf(k.rowAxis("C"))
		k.ANDQ(x.full, stride)
		k.eachRow(x.pointer, stride, func(row operand.Mem, v int, sum reg.Register) { apply(sum, k.source(row, v)) })
	})
	inC(func(row operand.Mem, v int, sum reg.Register) { k.storeColumns(sum, row.Offset(v*k.bytes())) })
}

// storeColumns stores the lanes of sum that are columns, and may change it. AVX2's masked store takes a dozen cycles or more on
// AMD's processors, so there it stores 8, 4, 2 and 1 lanes, as the bits of their number say.
func (k *productKernel) storeColumns(sum reg.Register, to operand.Mem) {
	if k.columns == nil || k.avx512() {
		k.store(sum, k.columns, to)
		return
	}
	pointer, low := k.GP64(), sum.(reg.VecVirtual).AsX()
	k.LEAQ(to, pointer)
	part := func(lanes int, store func(to operand.Mem)) {
		k.TESTB(operand.U8(lanes), k.width)
		k.unlessEqual(k.newLabel("part"), func() {
			store(operand.Mem{Base: pointer})
			k.ADDQ(operand.U8(4*lanes), pointer)
		})
	}
	part(8, func(to operand.Mem) { k.VMOVUPS(sum, to) })
	part(4, func(to operand.Mem) { k.VMOVUPS(low, to); k.VEXTRACTF128(operand.U8(1), sum, low) })
	part(2, func(to operand.Mem) { k.VMOVSD(low, to); k.VMOVHLPS(low, low, low) })
	part(1, func(to operand.Mem) { k.VMOVSS(low, to) })
}

// eachRow visits the sums in the tile's height, each with its row in memory. It moves the pointer.
func (k *productKernel) eachRow(pointer, stride reg.Register, visit func(row operand.Mem, v int, sum reg.Register)) {
	end := k.newLabel("visited")
	for row, sums := range k.sums {
		if row > 0 {
			k.CMPQ(k.height, operand.U8(row))
			k.JE(operand.LabelRef(end))
			k.ADDQ(stride, pointer)
		}
		for v, sum := range sums {
			visit(operand.Mem{Base: pointer}, v, sum)
		}
	}
	k.Label(end)
}

const cacheLine = 64 // bytes

// prefetch asks for the tile's part of C, and for its share of the lookahead.
func (k *productKernel) prefetch(offset operand.Mem) {
	k.ifFlag("Prefetch", func() {
		row, stride := k.bytesOf(offset), k.bytesOf(k.rowAxis("C"))
		k.ADDQ(k.field("C"), row)
		for range k.shape.rows {
			for at := 0; at < k.shape.vectors*k.bytes(); at += cacheLine {
				k.PREFETCHT0(operand.Mem{Base: row, Disp: at})
			}
			k.ADDQ(stride, row)
		}
	})
	k.ifSlice("Ahead", func() {
		ahead := structPointer{k.target, "Lookahead", k.get(k.field("Ahead"))}
		next, end := k.get(ahead.field("next")), k.get(ahead.field("perTile"))
		k.ADDQ(next, end)
		k.CMPQ(end, ahead.field("pairs").Offset(8))
		k.CMOVQGT(ahead.field("pairs").Offset(8), end)
		k.MOVQ(end, ahead.field("next"))
		k.SUBQ(end, next) // which then counts up to 0
		k.JGE(operand.LabelRef("afterAhead"))
		k.SHLQ(operand.U8(3), end)
		k.ADDQ(ahead.field("pairs"), end)
		line := k.GP64()
		k.Label("line")
		k.MOVQ(operand.Mem{Base: end, Index: next, Scale: 8}, line)
		k.PREFETCHT1(operand.Mem{Base: line})
		k.PREFETCHT1(operand.Mem{Base: line, Disp: cacheLine})
		k.INCQ(next)
		k.JNZ(operand.LabelRef("line"))
	})
}
