package main

import (
	"math"

	"github.com/mmcloughlin/avo/reg"
)

// The general registers of a NEON transform.
const (
	neonPlaces   = "R0"
	neonPoints   = "R1"
	neonPerPoint = "R2" // in bytes
	neonChannel  = "R3" // in bytes
	neonPoint    = "R4" // walks over the points
	neonHalf     = "R5" // the tile when one axis is done, [side, 6] vectors in the frame
)

// emitWinogradNEON emits transforms of one tile, for whole vectors of channels. They take a pointer to each place of
// the tile, row by row, which leaves the edges of the grid and the epilogue to Go.
func emitWinogradNEON(f *neonFile) {
	for _, transform := range tileTransforms {
		frame := transform.side * winogradPoints * neonBytes
		f.function(transform.name, "(places *[36]*float32, points *float32, perPoint, channels int)", frame, func() {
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
		b.general("MOVD %d(%s), %s", 8*(row*t.side+i), neonPlaces, neonScratch)
		b.general("ADD %s, %s", neonChannel, neonScratch)
		return vectorAt(neonScratch, 0)
	}
	halfRow := func(row, i int) string { return vectorAt(neonHalf, row*winogradPoints+i) }
	halfColumn := func(column, i int) string { return halfRow(i, column) }
	pointColumn := func(column, i int) string { // points are visited in their order in memory
		if column+i > 0 {
			b.general("ADD %s, %s", neonPerPoint, neonPoint)
		}
		return vectorAt(neonPoint, 0)
	}

	g := algebra{neonLinearOps{b, map[float64]reg.Register{}}}
	pass := func(lines, length int, from, to func(line, i int) string) {
		for n := range lines {
			in := make(line, length)
			for i := range in {
				in[i] = b.load(moveVector, from(n, i))
			}
			for i, v := range t.formula(g, in) {
				b.store(moveVector, v, to(n, i))
			}
		}
	}
	if t.toPoints {
		pass(t.side, t.side, gridRow, halfRow)
		pass(winogradPoints, t.side, halfColumn, pointColumn)
	} else {
		pass(winogradPoints, winogradPoints, pointColumn, halfColumn)
		pass(t.side, winogradPoints, halfRow, gridRow)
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
