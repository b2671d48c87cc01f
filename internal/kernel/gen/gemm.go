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
		{name: "dense1", rows: 12, vectors: 1, masked: true},
		{name: "lanewise2", rows: 5, vectors: 2, lanewise: true},
		{name: "lanewise1", rows: 6, vectors: 1, masked: true, lanewise: true},
	}
	if t.avx512() {
		shapes[0].rows = 12
		shapes = append(shapes, tileShape{name: "dense4", rows: 6, vectors: 4})
	}
	for _, shape := range shapes {
		doc := fmt.Sprintf("computes up to %d columns from col on, %d rows at a time.", shape.vectors*t.lanes, shape.rows)
		k := productKernel{structPointer: t.method(shape.name, "Product", doc, "col"), shape: shape}
		k.emit()
	}
}

// productKernel emits the function for one shape. A tile of fewer rows has its own innermost loop, and shares the rest.
type productKernel struct {
	structPointer
	shape   tileShape
	columns mask             // nil unless the shape is masked
	height  reg.Register     // rows in this tile
	sums    [][]reg.Register // [row][vector]
}

func (k *productKernel) emit() {
	col := k.param("col")
	if k.shape.masked {
		k.columns = k.remainingColumns(col)
	}
	a, b := k.spill(k.field("A")), k.spill(k.field("B"))
	offset := k.spill(col) // the tile's offset in C and in ReLUOutput
	rowsLeft := k.spill(k.rowAxis("Len"))
	k.SHLQ(operand.U8(2), col)
	k.ADDQ(col, b)
	if k.shape.lanewise {
		k.ADDQ(col, a)
	}

	k.Label("tile")
	k.chooseHeight(rowsLeft)
	k.prefetchOutput(offset)
	k.sums = make([][]reg.Register, k.shape.rows)
	for row := range k.sums {
		for range k.shape.vectors {
			k.sums[row] = append(k.sums[row], k.zero())
		}
	}
	k.CMPQ(k.sumAxis(0, "Len"), operand.U8(0))
	k.unlessEqual("summed", func() { k.sumOver(0, a, b) })
	k.storeWithEpilogue(offset)

	aStep, cStep := k.get(k.rowAxis("A")), k.get(k.rowAxis("C"))
	k.IMULQ(k.height, aStep)
	k.IMULQ(k.height, cStep)
	k.SHLQ(operand.U8(2), aStep)
	k.ADDQ(aStep, a)
	k.ADDQ(cStep, offset)
	k.SUBQ(k.height, rowsLeft)
	k.JNZ(operand.LabelRef("tile"))
	k.ret()
}

func (k *productKernel) remainingColumns(col reg.Register) mask {
	n := k.get(k.field("Cols"))
	k.SUBQ(col, n)
	k.atMost(n, k.lanes)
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

// sumOver loops over an axis of the sum and those inside it, from the pointers in a and b.
func (k *productKernel) sumOver(axis int, a, b operand.Mem) {
	const innermost = 2
	if axis == innermost {
		k.sumInnermost(k.get(a), k.get(b), k.get(k.sumAxis(axis, "Len")), k.get(k.sumAxis(axis, "A")), k.get(k.sumAxis(axis, "B")))
		return
	}
	a, b = k.spill(a), k.spill(b)
	k.repeat(fmt.Sprint("axis", axis), k.spill(k.sumAxis(axis, "Len")), func() {
		k.sumOver(axis+1, a, b)
		k.advance(a, k.sumAxis(axis, "A"))
		k.advance(b, k.sumAxis(axis, "B"))
	})
}

// rowsPerPointer is how many rows of A one pointer reaches: at 0, 4 and 8 times the stride in bytes.
const rowsPerPointer = 3

func (k *productKernel) sumInnermost(a, b, count, aStep, bStep reg.Register) {
	stride := k.get(k.rowAxis("A"))
	pointers := []reg.Register{a}
	var rows []operand.Mem
	for {
		rows = append(rows, operand.Mem{Base: a}, element(a, stride), operand.Mem{Base: a, Index: stride, Scale: 8})
		if len(rows) >= k.shape.rows {
			break
		}
		a = k.GP64()
		k.LEAQ(rows[len(rows)-1], a)
		k.LEAQ(element(a, stride), a)
		pointers = append(pointers, a)
	}
	for height := k.shape.rows; height > 0; height-- {
		k.CMPQ(k.height, operand.U8(height))
		k.JNE(operand.LabelRef(fmt.Sprint("below", height)))
		k.repeat(fmt.Sprint("rows", height), count, func() {
			k.multiply(rows[:height], b)
			for _, a := range pointers[:(height+rowsPerPointer-1)/rowsPerPointer] {
				k.LEAQ(element(a, aStep), a)
			}
			k.LEAQ(element(b, bStep), b)
		})
		k.JMP(operand.LabelRef("below1"))
		k.Label(fmt.Sprint("below", height))
	}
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
