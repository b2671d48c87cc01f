package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// tileShape is the part of a gemm.Product's output that one kernel keeps in registers.
type tileShape struct {
	name          string
	rows, vectors int
	masked        bool // the columns may end inside the vector
	lanewise      bool
}

func emitProducts(t *target) {
	shapes := []tileShape{
		{name: "dense2", rows: 6, vectors: 2},
		{name: "dense1", rows: 12, vectors: 1},
		{name: "denseRest", rows: 12, vectors: 1, masked: true},
		{name: "lanewise2", rows: 6, vectors: 2, lanewise: true},
		{name: "lanewiseRest", rows: 9, vectors: 1, masked: true, lanewise: true},
	}
	if t.avx512() {
		shapes[0].rows = 12
		shapes[1] = tileShape{name: "dense4", rows: 6, vectors: 4} // masks cost nothing
	}
	for _, shape := range shapes {
		doc := fmt.Sprintf("computes up to %d columns from col on, %d rows at a time. They start at B[inB].", shape.vectors*t.lanes, shape.rows)
		k := productKernel{structPointer: t.method(shape.name, "Product", doc, "col", "inB"), shape: shape}
		k.emit()
	}
}

// productKernel emits the function for one shape. A tile of fewer rows has its own sum, and shares the rest.
//
// A tile of a short sum lasts a hundred cycles, so nothing that the next tile waits for goes through memory: the pointers
// run on through the loops of the sum, and the end of each loop moves them by a distance that is worked out once.
type productKernel struct {
	structPointer
	shape      tileShape
	columns    mask             // nil unless the shape is masked
	width      operand.Mem      // the number of lanes in that mask
	height     reg.Register     // rows in this tile
	sums       [][]reg.Register // [row][vector]
	a, b       reg.Register
	perRow     reg.Register // bytes in A
	aStep      reg.Register // bytes, along the innermost axis
	bStep      reg.Register
	aEnd, bEnd [3]operand.Mem // bytes from the end of each axis to the next step of the one around it, or to the sum's start
}

func (k *productKernel) emit() {
	col := k.param("col")
	if k.shape.masked {
		k.columns = k.remainingColumns(col)
	}
	k.a, k.b = k.get(k.field("A")), k.get(k.field("B"))
	k.LEAQ(element(k.b, k.param("inB")), k.b)
	if k.shape.lanewise {
		k.LEAQ(element(k.a, col), k.a)
	}
	offset, rowsLeft := k.spill(col), k.spill(k.rowAxis("Len")) // the offset is the tile's in C
	k.aStep, k.aEnd = k.distances("A")
	k.bStep, k.bEnd = k.distances("B")
	k.perRow = k.bytesOf(k.rowAxis("A"))

	k.Label("tile")
	k.chooseHeight(rowsLeft)
	k.prefetch(offset)
	k.sums = make([][]reg.Register, k.shape.rows)
	for row := range k.sums {
		for range k.shape.vectors {
			k.sums[row] = append(k.sums[row], k.zero())
		}
	}
	k.CMPQ(k.sumAxis(0, "Len"), operand.U8(0))
	k.unlessEqual("summed", k.sum)
	k.storeWithEpilogue(offset)

	aStep, cStep := k.get(k.perRow), k.get(k.rowAxis("C"))
	k.IMULQ(k.height, aStep)
	k.IMULQ(k.height, cStep)
	k.ADDQ(aStep, k.a)
	k.ADDQ(cStep, offset)
	k.SUBQ(k.height, rowsLeft)
	k.JNZ(operand.LabelRef("tile"))
	k.ret()
}

// distances gives the innermost step in a factor, and the move at the end of each axis.
func (k *productKernel) distances(factor string) (step reg.Register, ends [3]operand.Mem) {
	step = k.get(operand.U32(0))
	for axis := range ends {
		outer := step
		step = k.bytesOf(k.sumAxis(axis, factor))
		whole := k.get(step)
		k.IMULQ(k.sumAxis(axis, "Len"), whole)
		k.SUBQ(whole, outer)
		ends[axis] = k.AllocLocal(8)
		k.MOVQ(outer, ends[axis])
	}
	return step, ends
}

func (k *productKernel) remainingColumns(col reg.Register) mask {
	n := k.get(k.field("Cols"))
	k.SUBQ(col, n)
	k.atMost(n, k.lanes)
	k.width = k.spill(n)
	return k.firstLanes(n)
}

func (k *productKernel) atMost(n reg.Register, limit int) {
	most := k.get(operand.U32(limit))
	k.CMPQ(n, most)
	k.CMOVQGT(most, n)
}

// chooseHeight shares the last rows evenly between two tiles,
// because a tile of very few rows stalls on the latency of its own sums.
func (k *productKernel) chooseHeight(rowsLeft operand.Mem) {
	k.height = k.get(rowsLeft)
	k.CMPQ(k.height, operand.U8(k.shape.rows))
	k.JLE(operand.LabelRef("clear"))
	k.INCQ(k.height)
	k.SHRQ(operand.U8(1), k.height)
	k.atMost(k.height, k.shape.rows)
	k.Label("clear")
}

func (k *productKernel) rowAxis(name string) operand.Mem { return k.inner("Rows", "Axis").field(name) }

func (k *productKernel) sumAxis(axis int, name string) operand.Mem {
	return k.inner(fmt.Sprintf("Sum+%d*Axis__size", axis), "Axis").field(name)
}

// rowsPerPointer is how many rows of A one pointer reaches: at 0, 1 and 2 times their distance.
const rowsPerPointer = 3

// sum runs the loops that are written for this tile's height.
func (k *productKernel) sum() {
	left := [2]operand.Mem{k.AllocLocal(8), k.AllocLocal(8)}
	for height := k.shape.rows; height > 0; height-- {
		k.CMPQ(k.height, operand.U8(height))
		k.JNE(operand.LabelRef(fmt.Sprint("below", height)))
		k.sumOver(0, left[:], height)
		k.JMP(operand.LabelRef("summed"))
		k.Label(fmt.Sprint("below", height))
	}
}

// sumOver loops over an axis of the sum and those inside it. The outer axes count their steps in left.
func (k *productKernel) sumOver(axis int, left []operand.Mem, height int) {
	if count := k.get(k.sumAxis(axis, "Len")); axis < len(left) {
		k.MOVQ(count, left[axis])
		k.repeat(k.newLabel("axis"), left[axis], func() { k.sumOver(axis+1, left, height) })
	} else {
		k.sumInnermost(count, height)
	}
	k.ADDQ(k.aEnd[axis], k.a)
	k.ADDQ(k.bEnd[axis], k.b)
}

func (k *productKernel) sumInnermost(count reg.Register, height int) {
	var pointers []reg.Register
	var rows []operand.Mem
	for a := k.a; len(rows) < height; {
		if len(rows) > 0 {
			a = k.GP64()
			k.LEAQ(rows[len(rows)-1], a)
			k.ADDQ(k.perRow, a)
		}
		pointers = append(pointers, a)
		rows = append(rows, operand.Mem{Base: a})
		for scale := uint8(1); scale < rowsPerPointer; scale++ {
			rows = append(rows, operand.Mem{Base: a, Index: k.perRow, Scale: scale})
		}
	}
	term := func() {
		k.multiply(rows[:height], k.b)
		for _, a := range pointers {
			k.ADDQ(k.aStep, a)
		}
		k.ADDQ(k.bStep, k.b)
	}
	done := k.newLabel("terms")
	if 3*height >= 2*k.shape.rows && !k.shape.masked && !k.shape.lanewise {
		k.unrolled(count, done, term)
	}
	k.repeat(k.newLabel("term"), count, term)
	k.Label(done)
}

// unrolled runs all but the last few terms, and jumps to done if none is left. The processor can predict the end of a loop
// of a few dozen rounds, but not of hundreds.
func (k *productKernel) unrolled(count reg.Register, done string, term func()) {
	const terms = 4
	round, rest := k.newLabel("round"), k.newLabel("rest")
	k.SUBQ(operand.U8(terms), count)
	k.JLT(operand.LabelRef(rest))
	k.Label(round)
	for range terms {
		term()
	}
	k.SUBQ(operand.U8(terms), count)
	k.JGE(operand.LabelRef(round))
	k.Label(rest)
	k.ADDQ(operand.U8(terms), count)
	k.JE(operand.LabelRef(done))
}

// multiply adds one term to each sum of the first rows.
func (k *productKernel) multiply(rows []operand.Mem, b reg.Register) {
	factors := make([]reg.Register, k.shape.vectors)
	for v := range factors {
		factors[v] = k.fetch(operand.Mem{Base: b}, v)
	}
	for row, a := range rows {
		switch {
		case k.shape.lanewise:
			for v, factor := range factors {
				k.VFMADD231PS(k.source(a, v), factor, k.sums[row][v])
			}
		case k.avx512() && len(factors) == 1:
			k.VFMADD231PS_BCST(a, factors[0], k.sums[row][0])
		default:
			scalar := k.vector()
			k.VBROADCASTSS(a, scalar)
			for v, factor := range factors {
				k.VFMADD231PS(scalar, factor, k.sums[row][v])
			}
		}
	}
}

// fetch loads vector v of a row.
func (k *productKernel) fetch(row operand.Mem, v int) reg.Register {
	r := k.vector()
	k.load(row.Offset(v*k.bytes()), k.columns, r)
	return r
}

// source is vector v of a row as an operand: left in memory, unless it needs the mask.
func (k *productKernel) source(row operand.Mem, v int) operand.Op {
	if k.shape.masked {
		return k.fetch(row, v)
	}
	return row.Offset(v * k.bytes())
}
