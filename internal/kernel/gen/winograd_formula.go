package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/reg"
)

// Winograd's F(4,3) multiplies polynomials at the six points 0, ±a, ±b and ∞. With a² = ½ and b² = 2 the
// powers stay near 1, which gives several times less rounding error than the usual ±1 and ±2 do.
const (
	winogradPoints   = 6
	aSquare, bSquare = 0.5, 2.0
	pointA, pointB   = 1 / math.Sqrt2, math.Sqrt2
)

// line is a row or a column of a tile, with a vector of channels at each place.
type line = []reg.Register

// algebra emits the one-dimensional transforms, for any instruction set.
type algebra struct{ linearOps }

// linearOps is all that the transforms need of an instruction set. Each result is in a new register.
type linearOps interface {
	plus(x reg.Register, c float64, y reg.Register) reg.Register // x + c·y
	times(c float64, x reg.Register) reg.Register                // c·x
}

// x86LinearOps is linearOps for AVX2 and AVX-512.
type x86LinearOps struct {
	*target
	constants map[float64]reg.Register
}

// hold keeps constants in registers from here on.
func (t *target) hold(values ...float64) algebra {
	g := x86LinearOps{t, map[float64]reg.Register{}}
	for _, value := range values {
		g.constants[value] = g.constant(value)
	}
	return algebra{g}
}

func (g x86LinearOps) constant(value float64) reg.Register {
	if held, ok := g.constants[value]; ok {
		return held
	}
	bits, v := math.Float32bits(float32(value)), g.vector()
	g.VBROADCASTSS(g.table(fmt.Sprintf("float%08x", bits), bits), v)
	return v
}

func (g x86LinearOps) plus(x reg.Register, c float64, y reg.Register) reg.Register {
	v := g.vector()
	switch {
	case c == 1:
		g.VADDPS(y, x, v)
	case c == -1:
		g.VSUBPS(y, x, v)
	case c > 0:
		g.VMOVAPS(x, v)
		g.VFMADD231PS(g.constant(c), y, v)
	default:
		g.VMOVAPS(x, v)
		g.VFNMADD231PS(g.constant(-c), y, v)
	}
	return v
}

func (g x86LinearOps) times(c float64, x reg.Register) reg.Register {
	v := g.vector()
	g.VMULPS(g.constant(c), x, v)
	return v
}

// transformInput is Bᵀ, for six inputs. A point's row holds the polynomial that vanishes at the other finite points.
func (g algebra) transformInput(d line) line {
	ends := func(d line) reg.Register { return g.plus(g.plus(d[0], 1, d[4]), -(aSquare + bSquare), d[2]) } // a²b² = 1
	pair := func(point, otherSquare float64) (plus, minus reg.Register) {
		even, odd := g.plus(d[4], -otherSquare, d[2]), g.plus(d[3], -otherSquare, d[1])
		return g.plus(even, point, odd), g.plus(even, -point, odd)
	}
	out := line{0: ends(d), 5: ends(d[1:])}
	out[1], out[2] = pair(pointA, bSquare)
	out[3], out[4] = pair(pointB, aSquare)
	return out
}

// evaluate gives the values at the points of a polynomial with three or four coefficients.
func (g algebra) evaluate(c line) line {
	out := line{c[0]}
	for _, p := range [][2]float64{{pointA, aSquare}, {pointB, bSquare}} {
		point, square := p[0], p[1]
		even, odd := g.plus(c[0], square, c[2]), c[1]
		if len(c) == 4 {
			odd = g.plus(odd, square, c[3])
		}
		out = append(out, g.plus(even, point, odd), g.plus(even, -point, odd))
	}
	return append(out, c[len(c)-1])
}

// gather is the transpose of evaluate: result j of n is Σ pointʲ·value.
func (g algebra) gather(m line, n int) line {
	evenA, evenB := g.plus(m[1], 1, m[2]), g.plus(m[3], 1, m[4])
	oddA, oddB := g.times(pointA, g.plus(m[1], -1, m[2])), g.plus(m[3], -1, m[4])
	out := line{g.plus(g.plus(evenA, 1, evenB), 1, m[0]), g.plus(oddA, pointB, oddB)}
	if n == 3 {
		return append(out, g.plus(g.plus(m[5], aSquare, evenA), bSquare, evenB))
	}
	return append(out,
		g.plus(g.times(aSquare, evenA), bSquare, evenB),
		g.plus(g.plus(m[5], aSquare, oddA), bSquare*pointB, oddB))
}

// The reciprocal of the value that each of transformInput's polynomials has at its own point. At 0 and ∞ it is 1.
const (
	scaleA = 1 / (2 * aSquare * (aSquare - bSquare))
	scaleB = 1 / (2 * bSquare * (bSquare - aSquare))
)

// normalise finishes Lagrange's interpolation. It is applied on the kernel's side, which has the fewest tiles.
func (g algebra) normalise(m line) line {
	return line{m[0], g.times(scaleA, m[1]), g.times(scaleA, m[2]), g.times(scaleB, m[3]), g.times(scaleB, m[4]), m[5]}
}

// dropSelfMoves removes the copies whose two sides were given the same vector register.
func dropSelfMoves(file *ir.File) {
	for _, fn := range file.Functions() {
		fn.Nodes = slices.DeleteFunc(fn.Nodes, func(node ir.Node) bool {
			instr, ok := node.(*ir.Instruction)
			return ok && instr.Opcode == "VMOVAPS" && len(instr.Operands) == 2 && instr.Operands[0].Asm() == instr.Operands[1].Asm()
		})
	}
}
