package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// tileTransform applies a formula along both axes of a tile, between side×side places of a grid and 6×6 points.
type tileTransform struct {
	name        string
	side        int
	toPoints    bool
	hasEpilogue bool // the grid takes the epilogue
	constants   []float64
	formula     func(algebra, line) line
}

var tileTransforms = []tileTransform{
	{
		name: "inputToPoints", side: 6, toPoints: true, formula: algebra.transformInput,
		constants: []float64{pointA, pointB, aSquare, bSquare, aSquare + bSquare},
	},
	{
		name: "gradToPoints", side: 4, toPoints: true, formula: algebra.evaluate,
		constants: []float64{pointA, pointB, aSquare, bSquare},
	},
	{
		name: "kernelToPoints", side: 3, toPoints: true,
		formula:   func(g algebra, in line) line { return g.normalise(g.evaluate(in)) },
		constants: []float64{pointA, pointB, aSquare, bSquare, scaleA, scaleB},
	},
	{
		name: "pointsToOutput", side: 4, hasEpilogue: true,
		formula:   func(g algebra, in line) line { return g.gather(in, 4) },
		constants: []float64{pointA, pointB, aSquare, bSquare, bSquare * pointB},
	},
	{
		name: "pointsToKernel", side: 3,
		formula:   func(g algebra, in line) line { return g.gather(g.normalise(in), 3) },
		constants: []float64{pointA, pointB, aSquare, bSquare, scaleA, scaleB},
	},
}

func emitWinograd(t *target) {
	for _, transform := range tileTransforms {
		r := t.method(transform.name, "transform", "transforms the whole vectors of channels in [from, to).", "from", "to")
		t.Attributes(0) // the frame is too large to skip the check of the stack
		k := transformKernel{structPointer: r, transform: transform, algebra: t.hold(transform.constants...)}
		k.emit()
	}
}

// transformKernel emits one transform. It works along the grid's rows, and along the points' columns.
type transformKernel struct {
	structPointer
	transform tileTransform
	algebra   algebra
	half      reg.Register // the tile when one axis is done, [side, 6] vectors on the stack
	tile      structPointer
	channel   reg.Register
	points    operand.Mem // where this tile's points start
}

func (k *transformKernel) emit() {
	k.half = k.GP64()
	k.LEAQ(k.AllocLocal((k.transform.side*winogradPoints+1)*k.bytes()).Offset(k.bytes()-1), k.half)
	k.ANDQ(operand.I8(-k.bytes()), k.half)
	k.tile, k.points = structPointer{k.target, "tile", k.get(k.field("tiles"))}, k.spill(k.field("points"))

	k.repeat("nextTile", k.spill(k.field("tiles").Offset(8)), func() {
		k.channel = k.param("from")
		k.Label("vector")
		if k.transform.toPoints {
			k.eachGridRow(k.readGrid)
			k.eachPointColumn(k.writePoints)
		} else {
			k.eachPointColumn(k.readPoints)
			k.eachGridRow(k.writeGrid)
		}
		k.ADDQ(operand.U8(k.lanes), k.channel)
		k.CMPQ(k.channel, k.param("to"))
		k.JLT(operand.LabelRef("vector"))
		k.advance(k.points, k.field("perTile"))
		k.LEAQ(k.tile.field("_size"), k.tile.pointer)
	})
	k.ret()
}

// gridRow is the state of the loop over the rows of the grid.
type gridRow struct {
	offset, step reg.Register // of the row's first place, and to the next place
	inside       reg.Register // its low bits tell which places exist
	half         operand.Mem
}

func (k *transformKernel) eachGridRow(body func(gridRow)) {
	half := k.get(k.half)
	row := gridRow{k.get(k.tile.field("offset")), k.get(k.field("perCol")), k.get(k.tile.field("inside")), operand.Mem{Base: half}}
	k.ADDQ(k.channel, row.offset)
	k.repeat("row", k.get(operand.U32(k.transform.side)), func() {
		body(row)
		k.ADDQ(k.field("perRow"), row.offset)
		k.SHRQ(operand.U8(8), row.inside)
		k.ADDQ(operand.U32(winogradPoints*k.bytes()), half)
	})
}

// eachInside visits the places of a row that exist, in a slice that is laid out as the grid is.
func (k *transformKernel) eachInside(row gridRow, slice operand.Mem, label string, visit func(col int, place operand.Mem)) {
	pointer, ahead := k.get(slice), k.get(k.tile.field("ahead"))
	for col := range k.transform.side {
		k.LEAQ(element(pointer, []reg.Register{row.offset, row.step}[min(col, 1)]), pointer)
		k.PREFETCHT0(element(pointer, ahead))
		k.TESTQ(operand.U32(1<<col), row.inside)
		k.unlessEqual(fmt.Sprint(label, col), func() { visit(col, operand.Mem{Base: pointer}) })
	}
}

func (k *transformKernel) readGrid(row gridRow) {
	in := make(line, k.transform.side)
	for col := range in {
		in[col] = k.zero()
	}
	k.eachInside(row, k.field("grid"), "read", func(col int, place operand.Mem) { k.VMOVUPS(place, in[col]) })
	k.storeLine(k.transform.formula(k.algebra, in), row.half, 1)
}

func (k *transformKernel) writeGrid(row gridRow) {
	out := k.transform.formula(k.algebra, k.loadLine(winogradPoints, row.half, 1))
	if k.transform.hasEpilogue {
		k.applyEpilogue(row, out)
	}
	k.eachInside(row, k.field("grid"), "written", func(col int, place operand.Mem) { k.VMOVUPS(out[col], place) })
}

func (k *transformKernel) applyEpilogue(row gridRow, out line) {
	k.inner("epilogue", "Epilogue").applyEpilogue(out, row.offset, k.channel, func(x linkOperand, apply func(reg.Register, operand.Op)) {
		step := k.bytesOf(row.step)
		k.ANDQ(x.full, step)
		for col, v := range out {
			k.TESTQ(operand.U32(1<<col), row.inside)
			k.unlessEqual(k.newLabel("outside"), func() { apply(v, operand.Mem{Base: x.pointer}) })
			k.ADDQ(step, x.pointer)
		}
	})
}

// eachPointColumn gives body the column in half, and a function that steps to the next of its points.
func (k *transformKernel) eachPointColumn(body func(half operand.Mem, nextPoint func() operand.Mem)) {
	half, pointer, step := k.get(k.half), k.get(k.points), k.get(k.field("perPoint"))
	k.LEAQ(element(pointer, k.channel), pointer)
	k.SHLQ(operand.U8(2), step)
	k.SUBQ(step, pointer)
	k.repeat("column", k.get(operand.U32(winogradPoints)), func() {
		body(operand.Mem{Base: half}, func() operand.Mem {
			k.ADDQ(step, pointer)
			return operand.Mem{Base: pointer}
		})
		k.ADDQ(operand.U8(k.bytes()), half)
	})
}

func (k *transformKernel) writePoints(half operand.Mem, nextPoint func() operand.Mem) {
	for _, v := range k.transform.formula(k.algebra, k.loadLine(k.transform.side, half, winogradPoints)) {
		k.VMOVUPS(v, nextPoint())
	}
}

func (k *transformKernel) readPoints(half operand.Mem, nextPoint func() operand.Mem) {
	in := make(line, winogradPoints)
	for i := range in {
		in[i] = k.vector()
		k.VMOVUPS(nextPoint(), in[i])
	}
	k.storeLine(k.transform.formula(k.algebra, in), half, winogradPoints)
}

// loadLine reads n vectors that are step vectors apart.
func (t *target) loadLine(n int, from operand.Mem, step int) line {
	values := make(line, n)
	for i := range values {
		values[i] = t.vector()
		t.VMOVUPS(from.Offset(i*step*t.bytes()), values[i])
	}
	return values
}

func (t *target) storeLine(values line, to operand.Mem, step int) {
	for i, v := range values {
		t.VMOVUPS(v, to.Offset(i*step*t.bytes()))
	}
}
