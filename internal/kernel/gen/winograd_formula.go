package main

import (
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/mmcloughlin/avo/reg"

	"github.com/pipe/pipe/internal/kernel/winograd"
)

// line is a row or a column of a tile, with a vector of channels at each place.
type line = []reg.Register

// linearOps is all that the transforms need of an instruction set. Each result is in a new register.
type linearOps interface {
	plus(x reg.Register, c float64, y reg.Register) reg.Register // x + c·y
	times(c float64, x reg.Register) reg.Register                // c·x
}

// algebra emits the one-dimensional transforms of a form, for any instruction set. The points come in pairs ±p, which share
// the sums of their even and of their odd terms.
type algebra struct {
	linearOps
	form winograd.Form
}

// transform hands each result to emit as soon as it is known, and in order, so that few registers are in use.
func (g algebra) transform(d winograd.Direction, in line, emit func(reg.Register)) {
	switch d {
	case winograd.FromGrad, winograd.FromKernel:
		g.evaluate(in, d == winograd.FromKernel, emit)
	case winograd.ToOutput, winograd.ToKernel:
		g.gather(in, g.form.Width(d), d == winograd.ToKernel, emit)
	default:
		g.transformInput(in, emit)
	}
}

// zeros is 1 if 0 is one of the points, and else 0.
func (g algebra) zeros() int { return 1 - g.form.Side()%2 }

// dot is Σ c[i]·v[i·step]. It starts from a term that needs no multiplication, if there is one.
func (g algebra) dot(c []float64, v line, step int) reg.Register {
	first := max(slices.IndexFunc(c, func(c float64) bool { return float32(c) == 1 }), 0)
	sum := g.scaled(c[first], v[first*step])
	for i, coefficient := range c {
		if i != first {
			sum = g.plus(sum, float64(float32(coefficient)), v[i*step])
		}
	}
	return sum
}

func (g algebra) scaled(c float64, x reg.Register) reg.Register {
	if float32(c) == 1 {
		return x
	}
	return g.times(float64(float32(c)), x)
}

// vanishing gives the coefficients of the polynomial in x² whose roots are all pairs but one, which may be none.
func (g algebra) vanishing(except float64) []float64 {
	c := []float64{1}
	for _, root := range g.form.Roots {
		if root != except {
			c = append([]float64{0}, c...)
			for i := range len(c) - 1 {
				c[i] -= root * root * c[i+1]
			}
		}
	}
	return c
}

// transformInput is Bᵀ. A point's row holds the polynomial that vanishes at the other finite points.
func (g algebra) transformInput(d line, emit func(reg.Register)) {
	all := g.vanishing(0)
	if g.zeros() == 1 {
		emit(g.dot(all, d, 2))
		d = d[1:]
	}
	for _, root := range g.form.Roots {
		even, odd := g.dot(g.vanishing(root), d, 2), g.dot(g.vanishing(root), d[1:], 2)
		emit(g.plus(odd, root, even))
		emit(g.plus(odd, -root, even))
	}
	emit(g.dot(all, d, 2))
}

// weight is 1, or with normalise the reciprocal of the value that transformInput's polynomial has at its own point. That finishes
// Lagrange's interpolation, and is done on the kernel's side, which has the fewest tiles.
func (g algebra) weight(point float64, normalise bool) float64 {
	if !normalise {
		return 1
	}
	value := 0.0
	for i, c := range g.vanishing(math.Abs(point)) {
		value += c * math.Pow(point, float64(2*i))
	}
	if point != 0 {
		value *= 2 * math.Pow(point, float64(1+g.zeros()))
	}
	return 1 / value
}

// evaluate gives the values at the points of the polynomial that has the coefficients c.
func (g algebra) evaluate(c line, normalise bool, emit func(reg.Register)) {
	if g.zeros() == 1 {
		emit(g.scaled(g.weight(0, normalise), c[0]))
	}
	for _, root := range g.form.Roots {
		powers := []float64{1, root * root, math.Pow(root, 4)}
		even, odd := g.dot(powers[:(len(c)+1)/2], c, 2), g.dot(powers[:len(c)/2], c[1:], 2)
		for _, point := range []float64{root, -root} {
			emit(g.scaled(g.weight(point, normalise), g.plus(even, point, odd)))
		}
	}
	emit(c[len(c)-1])
}

// gather is the transpose of evaluate: result j of n is Σ pointʲ·value.
func (g algebra) gather(m line, n int, normalise bool, emit func(reg.Register)) {
	var folded [2]line // for even and for odd j
	for i, root := range g.form.Roots {
		at, sign := g.zeros()+2*i, g.weight(-root, normalise)/g.weight(root, normalise)
		folded[0], folded[1] = append(folded[0], g.plus(m[at], sign, m[at+1])), append(folded[1], g.plus(m[at], -sign, m[at+1]))
	}
	for j := range n {
		var c []float64
		for _, root := range g.form.Roots {
			c = append(c, math.Pow(root, float64(j))*g.weight(root, normalise))
		}
		terms := slices.Clone(folded[j%2])
		if j == 0 && g.zeros() == 1 {
			c, terms = append(c, g.weight(0, normalise)), append(terms, m[0])
		}
		if j == n-1 {
			c, terms = append(c, 1), append(terms, m[len(m)-1])
		}
		emit(g.dot(c, terms, 1))
	}
}

// tileTransform is one routine. It maps between the places of a tile in a grid and the tile's points.
type tileTransform struct {
	form      winograd.Form
	direction winograd.Direction
	routine   int
}

func tileTransforms() (all []tileTransform) {
	for i, form := range winograd.Forms {
		for d := range winograd.Directions {
			all = append(all, tileTransform{form, d, winograd.Routine(i, d)})
		}
	}
	return all
}

// name is such as fromInput4x3Square.
func (t tileTransform) name() string {
	directions := [winograd.Directions]string{"fromInput", "fromNarrowInput", "fromGrad", "fromKernel", "toOutput", "toKernel"}
	return fmt.Sprintf("%s%dx%d%s", directions[t.direction], t.form.Outputs, t.form.Taps, map[bool]string{true: "Square", false: "Row"}[t.form.Square])
}

func (t tileTransform) toPoints() bool { return t.direction < winograd.ToOutput }
func (t tileTransform) width() int     { return t.form.Width(t.direction) }

// inputs is the length of the lines that the formula takes.
func (t tileTransform) inputs() int {
	if t.toPoints() {
		return t.width()
	}
	return t.form.Side()
}

// writeDispatch writes the Go function that calls a routine by its number. A call through a table would move its arguments
// to the heap.
func writeDispatch(out io.Writer, suffix, parameters, arguments string, all []tileTransform) {
	fmt.Fprintf(out, "\nfunc transform%s(routine int, %s) {\n\tswitch routine {\n", suffix, parameters)
	for _, t := range all {
		fmt.Fprintf(out, "\tcase %d:\n\t\t%s%s(%s)\n", t.routine, t.name(), suffix, arguments)
	}
	fmt.Fprint(out, "\t}\n}\n")
}
