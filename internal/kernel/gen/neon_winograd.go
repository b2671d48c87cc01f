package main

import (
	"math"
	"slices"

	"github.com/mmcloughlin/avo/reg"

	"github.com/pipe/pipe/internal/kernel/winograd"
)

// The general registers of a NEON transform.
const (
	neonPlaces   = "R0"
	neonPoints   = "R1"
	neonPerPoint = "R2" // in bytes
	neonChannel  = "R3" // in bytes
	neonPoint    = "R4" // walks over the points
	neonHalf     = "R5" // the tile when one axis is done, as vectors in the frame
)

// emitWinogradNEON emits transforms of one tile, for whole vectors of channels. They take a pointer to each place of
// the tile, row by row, which leaves the edges of the grid and the epilogue to Go.
func emitWinogradNEON(f *neonFile) {
	const parameters = "places *[64]*float32, points *float32, perPoint, channels int"
	all := slices.DeleteFunc(tileTransforms(), func(t tileTransform) bool { return t.direction == winograd.FromNarrowInput })
	defer writeDispatch(&f.declarations, "NEON", parameters, "places, points, perPoint, channels", all)
	for _, transform := range all {
		frame := transform.form.Rows(transform.width()) * transform.form.Side() * neonBytes
		f.function(transform.name(), "("+parameters+")", frame, func() {
			f.emit("MOVD %s, %s", f.number("places"), neonPlaces)
			f.emit("MOVD %s, %s", f.number("points"), neonPoints)
			f.emit("MOVD %s, %s", f.number("perPoint"), neonPerPoint)
			f.emit("MOVD %s, %s", f.number("channels"), neonCount)
			f.emit("LSL $2, %s", neonPerPoint)
			f.emit("MOVD ZR, %s", neonChannel)
			f.emit("MOVD $half-%d(SP), %s", frame, neonHalf)
			f.label("vector")
			f.emit("ADD %s, %s, %s", neonChannel, neonPoints, neonPoint)
			f.block(func(b *neonBlock) { transformNEON(b, transform) })
			f.emit("ADD $%d, %s", neonBytes, neonChannel)
			f.emit("SUBS $%d, %s", neonLanes, neonCount)
			f.emit("BGT vector")
		})
	}
}

// transformNEON transforms one vector of channels. It works along the grid's rows, and along the points' columns.
func transformNEON(b *neonBlock, t tileTransform) {
	// These give the place of element i in a line, which is valid until the next call.
	gridRow := func(row, i int) string {
		b.general("MOVD %d(%s), %s", 8*(row*t.width()+i), neonPlaces, neonScratch)
		b.general("ADD %s, %s", neonChannel, neonScratch)
		return vectorAt(neonScratch, 0)
	}
	halfRow := func(row, i int) string { return vectorAt(neonHalf, row*t.form.Side()+i) }
	halfColumn := func(column, i int) string { return halfRow(i, column) }
	pointColumn := func(column, i int) string { // points are visited in their order in memory
		if column+i > 0 {
			b.general("ADD %s, %s", neonPerPoint, neonPoint)
		}
		return vectorAt(neonPoint, 0)
	}

	g := algebra{neonLinearOps{b, map[float64]reg.Register{}}, t.form}
	pass := func(formula func(winograd.Direction, line, func(reg.Register)), lines, length int, from, to func(line, i int) string) {
		for n := range lines {
			in, stored := make(line, length), 0
			for i := range in {
				in[i] = b.load(moveVector, from(n, i))
			}
			formula(t.direction, in, func(v reg.Register) {
				b.store(moveVector, v, to(n, stored))
				stored++
			})
		}
	}
	side, rows := t.form.Side(), t.form.Rows(t.width())
	if t.toPoints() {
		pass(g.transform, rows, t.width(), gridRow, halfRow)
		pass(g.transformColumn, side, rows, halfColumn, pointColumn)
	} else {
		pass(g.transformColumn, side, t.form.Rows(side), pointColumn, halfColumn)
		pass(g.transform, rows, side, halfRow, gridRow)
	}
}

// transformColumn is transform, except in a form whose columns have a single place.
func (g algebra) transformColumn(d winograd.Direction, in line, emit func(reg.Register)) {
	if g.form.Square {
		g.transform(d, in, emit)
	} else {
		emit(in[0])
	}
}

// neonLinearOps is linearOps for NEON. It loads each constant once.
type neonLinearOps struct {
	block     *neonBlock
	constants map[float64]reg.Register
}

func (g neonLinearOps) constant(c float64) reg.Register {
	if g.constants[c] == nil {
		g.constants[c] = g.block.load(moveVector, g.block.file.constant(math.Float32bits(float32(c))))
	}
	return g.constants[c]
}

func (g neonLinearOps) plus(x reg.Register, c float64, y reg.Register) reg.Register {
	switch {
	case c == 1:
		return g.block.apply(neonFADD, x, y)
	case c == -1:
		return g.block.apply(neonFSUB, x, y)
	case c > 0:
		return g.block.apply(neonFMLA, x, y, g.constant(c))
	}
	return g.block.apply(neonFMLS, x, y, g.constant(-c))
}

func (g neonLinearOps) times(c float64, x reg.Register) reg.Register {
	return g.block.apply(neonFMUL, x, g.constant(c))
}
