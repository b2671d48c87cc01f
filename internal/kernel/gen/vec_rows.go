package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const rowsSignature = "(dst, src []float32, rows, width, dstStride, srcStride int)"

func emitRows(t *target) {
	t.eachRow("copyRows", func(c *vectorOps, src reg.Register) value { return c.readAhead(element(src, c.index)) })
	t.eachRow("fillRows", func(c *vectorOps, src reg.Register) value { return c.broadcast(operand.Mem{Base: src}) })
	emitTranspose(t)
	emitWeightedSum(t)
}

// inBytes loads a number of float32s as a number of bytes.
func (t *target) inBytes(name string) reg.Register { return t.bytesOf(t.number(name)) }

func (t *target) eachRow(name string, read func(c *vectorOps, src reg.Register) value) {
	t.function(name, rowsSignature)
	dst, src, dstStride, srcStride := t.data("dst"), t.data("src"), t.inBytes("dstStride"), t.inBytes("srcStride")
	width := t.extentOf(t.param("width"))
	t.times(t.number("rows"), func() {
		t.loopOver(width, 4, func(c *vectorOps) { c.write(dst, read(c, src)) })
		t.ADDQ(dstStride, dst)
		t.ADDQ(srcStride, src)
	})
	t.ret()
}

// eachVector cuts a count into parts of up to a vector's lanes, and gives body the size of each.
func (t *target) eachVector(count operand.Op, body func(size reg.Register)) {
	left, loop := t.get(count), t.newLabel("part")
	t.Label(loop)
	size := t.get(operand.U32(t.lanes))
	t.CMPQ(left, size)
	t.CMOVQLT(left, size)
	body(size)
	t.SUBQ(operand.U8(t.lanes), left)
	t.JGT(operand.LabelRef(loop))
}

// emitTranspose moves square tiles of as many rows as a vector has lanes. Whole tiles need no masks.
func emitTranspose(t *target) {
	t.function("transpose", rowsSignature)
	dstStride, srcStride := t.inBytes("dstStride"), t.inBytes("srcStride")
	dstCorner, srcCorner := t.argument(t.Param("dst").Base()), t.argument(t.Param("src").Base())
	t.eachVector(t.number("width"), func(columns reg.Register) {
		dst, src := t.get(dstCorner), t.get(srcCorner)
		t.eachVector(t.number("rows"), func(rows reg.Register) {
			ragged, done := t.newLabel("ragged"), t.newLabel("moved")
			both := t.get(rows)
			t.ADDQ(columns, both)
			t.CMPQ(both, operand.U8(2*t.lanes))
			t.JNE(operand.LabelRef(ragged))
			t.storeTile(t.transposeTile(t.loadTile(src, srcStride, nil, nil)), dst, dstStride, nil, nil)
			t.JMP(operand.LabelRef(done))
			t.Label(ragged)
			t.storeTile(t.transposeTile(t.loadTile(src, srcStride, rows, t.firstLanes(columns))), dst, dstStride, columns, t.firstLanes(rows))
			t.Label(done)
			t.ADDQ(operand.U8(t.bytes()), dst)
		})
		step := t.GP64()
		t.IMUL3Q(operand.U8(t.lanes), dstStride, step)
		t.ADDQ(step, dstCorner)
		t.ADDQ(operand.U8(t.bytes()), srcCorner)
	})
	t.ret()
}

// eachTileRow visits count rows, or a whole tile if count is nil, and leaves pointer after them.
func (t *target) eachTileRow(pointer, stride, count reg.Register, visit func(i int, row operand.Mem)) {
	done := t.newLabel("rows")
	for i := range t.lanes {
		if count != nil && i > 0 {
			t.CMPQ(count, operand.U8(i))
			t.JE(operand.LabelRef(done))
		}
		visit(i, operand.Mem{Base: pointer})
		t.ADDQ(stride, pointer)
	}
	t.Label(done)
}

func (t *target) loadTile(src, stride, count reg.Register, m mask) value {
	tile := make(value, t.lanes)
	for i := range tile {
		if count == nil {
			tile[i] = t.vector()
		} else {
			tile[i] = t.zero()
		}
	}
	t.eachTileRow(src, stride, count, func(i int, row operand.Mem) { t.load(row, m, tile[i]) })
	return tile
}

func (t *target) storeTile(tile value, dst, stride, count reg.Register, m mask) {
	t.eachTileRow(t.get(dst), stride, count, func(i int, row operand.Mem) { t.store(tile[i], m, row) })
}

// transposeTile interleaves rows that are 1, 2, 4 and 8 apart: by elements, then by pairs, then by fours.
func (t *target) transposeTile(tile value) value {
	interleave := func(apart int, low, high instruction) {
		for i := range tile {
			if i&apart == 0 {
				a, b := tile[i], tile[i+apart]
				tile[i], tile[i+apart] = t.vector(), t.vector()
				low(b, a, tile[i])
				high(b, a, tile[i+apart])
			}
		}
	}
	interleave(1, t.VUNPCKLPS, t.VUNPCKHPS)
	interleave(2, t.VUNPCKLPD, t.VUNPCKHPD)
	for i := 0; i < len(tile); i += 4 {
		tile[i+1], tile[i+2] = tile[i+2], tile[i+1]
	}
	for apart := 4; apart < len(tile); apart *= 2 {
		interleave(apart, t.pickFours(0x20, 0x88), t.pickFours(0x31, 0xdd)) // the even fours, and the odd
	}
	return tile
}

// pickFours shuffles groups of four lanes, as a byte for each instruction set selects.
func (t *target) pickFours(avx2, avx512 operand.U8) instruction {
	return func(ops ...operand.Op) {
		if t.avx512() {
			t.VSHUFF32X4(avx512, ops[0], ops[1], ops[2])
		} else {
			t.VPERM2F128(avx2, ops[0], ops[1], ops[2])
		}
	}
}

func emitWeightedSum(t *target) {
	t.function("weightedSum", "(dst, src []float32, width int, counts, offsets []int, weights []float32)")
	dst, src, counts, offsets, weights := t.data("dst"), t.data("src"), t.data("counts"), t.data("offsets"), t.data("weights")
	width, widthBytes := t.extentOf(t.number("width")), t.inBytes("width")
	t.repeat("sum", t.length("counts"), func() {
		count := t.get(operand.Mem{Base: counts})
		t.loopOver(width, 4, func(c *vectorOps) {
			sum, run, i := c.variable(c.constant(0)), c.address(src), c.get(count)
			c.TESTQ(i, i)
			c.unlessEqual(c.newLabel("summed"), func() {
				c.repeat(c.newLabel("term"), i, func() { // from the last term to the first
					term := c.readAt(element(run, c.get(operand.Mem{Base: offsets, Index: i, Scale: 8, Disp: -8})))
					c.assign(sum, c.mulAdd(term, c.broadcast(element(weights, i).Offset(-4)), sum))
				})
			})
			c.write(dst, sum)
		})
		t.ADDQ(widthBytes, dst)
		t.ADDQ(operand.U8(8), counts)
		t.LEAQ(operand.Mem{Base: offsets, Index: count, Scale: 8}, offsets)
		t.LEAQ(element(weights, count), weights)
	})
	t.ret()
}
