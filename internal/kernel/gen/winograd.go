package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/pipe/pipe/internal/kernel/winograd"
)

func emitWinograd(t *target) {
	for _, transform := range tileTransforms() {
		r := t.method(transform.name(), "transform", "transforms the vectors of channels in [from, to).", "from", "to")
		t.Attributes(0) // the frame is too large to skip the check of the stack
		k := transformKernel{structPointer: r, transform: transform, algebra: t.hold(transform)}
		k.emit()
	}
	writeDispatch(&t.source, t.suffix, "p *transform, from, to int", "p, from, to", tileTransforms())
}

// transformKernel emits one transform. It works along the grid's rows, and along the points' columns.
type transformKernel struct {
	structPointer
	transform tileTransform
	algebra   algebra
	half      reg.Register // the tile when its rows are done, [rows, points along one] vectors on the stack
	tile      structPointer
	channel   reg.Register
	channels  mask        // nil unless they are too few to fill a vector
	points    operand.Mem // where this tile's points start
}

func (k *transformKernel) emit() {
	k.half = k.GP64()
	k.LEAQ(k.AllocLocal((k.rows()*k.transform.form.Side()+1)*k.bytes()).Offset(k.bytes()-1), k.half)
	k.ANDQ(operand.I8(-k.bytes()), k.half)
	k.tile, k.points = structPointer{k.target, "tile", k.get(k.field("tiles"))}, k.spill(k.field("points"))
	if k.transform.direction == winograd.FromNarrowInput {
		k.channels = k.firstLanes(k.param("to"))
	}

	k.repeat("nextTile", k.spill(k.field("tiles").Offset(8)), func() {
		k.channel = k.param("from")
		k.Label("vector")
		k.transformVector()
		k.ADDQ(operand.U8(k.lanes), k.channel)
		k.CMPQ(k.channel, k.param("to"))
		k.JLT(operand.LabelRef("vector"))
		k.advance(k.points, k.field("perTile"))
		k.LEAQ(k.tile.field("_size"), k.tile.pointer)
	})
	k.ret()
}

// transformVector transforms one vector of channels of a tile.
func (k *transformKernel) transformVector() {
	side := k.transform.form.Side()
	switch square := k.transform.form.Square; {
	case square && k.transform.toPoints():
		k.eachGridRow(func(row gridRow) { k.readGrid(row, k.storeLine(row.half, 1)) })
		k.eachPointColumn(func(half operand.Mem, points pointWalk) {
			k.algebra.transform(k.transform.direction, k.loadLine(k.rows(), half, side), points.store)
		})
	case square:
		k.eachPointColumn(func(half operand.Mem, points pointWalk) {
			k.algebra.transform(k.transform.direction, points.load(side), k.storeLine(half, side))
		})
		k.eachGridRow(func(row gridRow) { k.writeGrid(row, k.loadLine(side, row.half, 1)) })
	case k.transform.toPoints():
		k.readGrid(k.firstRow(), k.walkPoints().store)
	default:
		k.writeGrid(k.firstRow(), k.walkPoints().load(side))
	}
}

// rows is the height of a tile in the grid.
func (k *transformKernel) rows() int { return k.transform.form.Rows(k.transform.width()) }

// gridRow is the state of the loop over the rows of the grid.
type gridRow struct {
	offset reg.Register // of the row's first place
	step   reg.Register // bytes to the next place
	inside reg.Register // its low bits tell which places exist
	half   operand.Mem
}

func (k *transformKernel) firstRow() gridRow {
	row := gridRow{offset: k.get(k.tile.field("offset")), step: k.bytesOf(k.field("perCol")), inside: k.get(k.tile.field("inside"))}
	k.ADDQ(k.channel, row.offset)
	return row
}

func (k *transformKernel) eachGridRow(body func(gridRow)) {
	row, half := k.firstRow(), k.get(k.half)
	row.half = operand.Mem{Base: half}
	k.repeat("row", k.get(operand.U32(k.rows())), func() {
		body(row)
		k.ADDQ(k.field("perRow"), row.offset)
		k.SHRQ(operand.U8(winograd.MaxSide), row.inside)
		k.ADDQ(operand.U32(k.transform.form.Side()*k.bytes()), half)
	})
}

// eachInside visits the places of a row that exist, from a pointer on. Most rows are whole, and skip the tests. For any
// other, it first runs partly.
func (k *transformKernel) eachInside(row gridRow, pointer, step reg.Register, partly func(), visit func(col int, place operand.Mem)) {
	ragged, done := k.newLabel("ragged"), k.newLabel("visited")
	ahead := k.bytesOf(k.tile.field("ahead"))
	k.CMPB(row.inside.(reg.GPVirtual).As8(), operand.U8(1<<k.transform.width()-1))
	k.JNE(operand.LabelRef(ragged))
	for col := range k.transform.width() {
		if col > 0 {
			k.ADDQ(step, pointer)
		}
		k.PREFETCHT0(operand.Mem{Base: pointer, Index: ahead, Scale: 1})
		visit(col, operand.Mem{Base: pointer})
	}
	k.JMP(operand.LabelRef(done))
	k.Label(ragged)
	partly()
	for col := range k.transform.width() {
		k.PREFETCHT0(operand.Mem{Base: pointer, Index: ahead, Scale: 1})
		k.TESTQ(operand.U32(1<<col), row.inside)
		k.unlessEqual(k.newLabel("outside"), func() { visit(col, operand.Mem{Base: pointer}) })
		k.ADDQ(step, pointer)
	}
	k.Label(done)
}

// inGrid is a new pointer to the row's first place.
func (k *transformKernel) inGrid(row gridRow) reg.Register {
	pointer := k.get(k.field("grid"))
	k.LEAQ(element(pointer, row.offset), pointer)
	return pointer
}

func (k *transformKernel) readGrid(row gridRow, emit func(reg.Register)) {
	in := make(line, k.transform.width())
	for col := range in {
		in[col] = k.vector()
	}
	zero := func() {
		for _, v := range in {
			k.VXORPS(v, v, v)
		}
	}
	k.eachInside(row, k.inGrid(row), row.step, zero, func(col int, place operand.Mem) { k.load(place, k.channels, in[col]) })
	k.algebra.transform(k.transform.direction, in, emit)
}

func (k *transformKernel) writeGrid(row gridRow, in line) {
	var out line
	k.algebra.transform(k.transform.direction, in, func(v reg.Register) { out = append(out, v) })
	if k.transform.direction == winograd.ToOutput {
		k.inner("epilogue", "Epilogue").applyEpilogue(out, row.offset, k.channel, func(x linkOperand, apply func(reg.Register, operand.Op)) {
			step := k.get(row.step)
			k.ANDQ(x.full, step)
			k.eachInside(row, x.pointer, step, func() {}, func(col int, place operand.Mem) { apply(out[col], place) })
		})
	}
	k.eachInside(row, k.inGrid(row), row.step, func() {}, func(col int, place operand.Mem) { k.VMOVUPS(out[col], place) })
}

// pointWalk visits a tile's points in their order in memory, which is column by column.
type pointWalk struct {
	*target
	pointer, step reg.Register
}

func (k *transformKernel) walkPoints() pointWalk {
	w := pointWalk{k.target, k.get(k.points), k.bytesOf(k.field("perPoint"))}
	k.LEAQ(element(w.pointer, k.channel), w.pointer)
	return w
}

func (w pointWalk) store(v reg.Register) {
	w.VMOVUPS(v, operand.Mem{Base: w.pointer})
	w.ADDQ(w.step, w.pointer)
}

func (w pointWalk) load(n int) line {
	values := make(line, n)
	for i := range values {
		values[i] = w.vector()
		w.VMOVUPS(operand.Mem{Base: w.pointer}, values[i])
		w.ADDQ(w.step, w.pointer)
	}
	return values
}

// eachPointColumn gives body the column in half, and the walk that has reached it.
func (k *transformKernel) eachPointColumn(body func(half operand.Mem, points pointWalk)) {
	half, points := k.get(k.half), k.walkPoints()
	k.repeat("column", k.get(operand.U32(k.transform.form.Side())), func() {
		body(operand.Mem{Base: half}, points)
		k.ADDQ(operand.U8(k.bytes()), half)
	})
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

// storeLine gives a function that stores one vector after another, step vectors apart.
func (t *target) storeLine(to operand.Mem, step int) func(reg.Register) {
	return func(v reg.Register) {
		t.VMOVUPS(v, to)
		to = to.Offset(step * t.bytes())
	}
}
