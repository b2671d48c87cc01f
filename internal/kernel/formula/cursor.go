package formula

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
)

// cursor is one worker's state while it evaluates blocks.
type cursor struct {
	interpreter *interpreter
	run         int // that the other fields belong to
	in          [][]byte
	scratch     []float32
	line        int         // whose steady terms are in values
	starts      []int       // of that line in each input
	values      [][]float32 // of each term
	_           [64]byte    // keeps other workers off these cache lines
}

func newCursors(workers, terms, inputs int) []cursor {
	const gap = 8 // words in a cache line
	cursors := make([]cursor, workers)
	for i := range cursors {
		cursors[i].values, cursors[i].starts = make([][]float32, terms, terms+gap), make([]int, inputs, inputs+gap)
	}
	return cursors
}

// register is the first n elements at a place.
func (c *cursor) register(place, n int) []float32 { return c.scratch[place : place+n] }

// evaluate gives the formula's values over a block. They are in dst, unless they already lie elsewhere.
func (c *cursor) evaluate(b block, dst []float32) []float32 {
	if b.line != c.line {
		c.enter(b.line)
	}
	for i := range c.interpreter.varying {
		switch t := &c.interpreter.varying[i]; {
		case t.Code == program.Load && t.Args[0] == previous:
			c.values[t.number] = dst
		case t.scalar:
			c.compute(t, c.register(t.place, 1), b.step)
		case t.number == c.interpreter.result:
			c.compute(t, dst, b.step)
		default:
			c.compute(t, c.register(t.place, b.len), b.step)
		}
	}
	result := c.values[c.interpreter.result]
	if len(result) < b.len {
		c.interpreter.kernels.Fill(dst, result[0])
		return dst
	}
	return result[:b.len]
}

// enter finds a line in the inputs, and computes its steady terms.
func (c *cursor) enter(line int) {
	c.line = line
	clear(c.starts)
	for _, a := range slices.Backward(c.interpreter.before) {
		for i, stride := range a.strides {
			c.starts[i] += line % a.n * stride
		}
		line /= a.n
	}
	for i := range c.interpreter.steady {
		t, n := &c.interpreter.steady[i], c.interpreter.blockLen()
		if t.scalar {
			n = 1
		}
		c.compute(t, c.register(t.place, n), 0)
	}
}

func (c *cursor) compute(t *term, dst []float32, step int) {
	switch k, v := t.kernels, c.values; {
	case t.Code == program.Load:
		i := t.Args[0]
		o := &c.interpreter.operands[i]
		dst = o.load(k, dst, c.scratch[c.interpreter.spare:], c.in[i], c.starts[i]+step*o.stride, c.interpreter.stepsFrom(step))
	case len(t.links) > 1:
		k.Chain(dst, v, t.start, t.links)
	case t.Code == program.Const:
		dst[0] = t.Value
	case t.Code.Arity() == 1:
		k.Unary[t.Code](dst, v[t.Args[0]])
	case t.Code.Arity() == 2:
		k.Binary[t.Code](dst, v[t.Args[0]], v[t.Args[1]])
	default:
		k.Where(dst, v[t.Args[0]], v[t.Args[1]], v[t.Args[2]])
	}
	c.values[t.number] = dst
}
