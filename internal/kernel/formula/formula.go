// Package formula runs elementwise formulas, reductions and the log-softmax.
//
// A formula is interpreted a block at a time, with one vector routine for each term, so that its intermediate
// values stay in the first-level cache. A term that is one number over a block is computed as one number, and a
// term that is the same for a whole line of blocks is computed once.
package formula

import (
	"slices"

	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// interpreter is a formula prepared for a shape.
type interpreter struct {
	tiling
	kernels         *vec.Kernels
	operands        []operand
	steady, varying []term // computed for each line, and for each block
	result          term
	spare           int // place of a register that any term may use for a moment
	scratchLen      int // for each worker
	cost            int // of a block
}

// term is a program.Term with a register.
type term struct {
	program.Term
	number         int
	place          int // in the worker's scratch
	scalar, steady bool
	kernels        *vec.Kernels
}

func newInterpreter(k *vec.Kernels, f program.Formula, t tiling, in []tensor.Type) *interpreter {
	p := &interpreter{tiling: t, kernels: k, cost: t.blockLen()}
	for i, input := range in {
		p.operands = append(p.operands, newOperand(&t, i, input.DType))
	}
	registers, count := f.Registers()
	size := kernel.Pad(t.blockLen())
	shared := p.reserve(count * size)
	p.spare = p.reserve(size)
	terms := make([]term, len(f))
	for i := range f {
		next := p.classify(f[i], terms[:i])
		switch {
		case next.scalar:
			next.place = p.reserve(1)
		case next.steady:
			next.place = p.reserve(size)
		default:
			next.place = shared + registers[i]*size
			p.cost += t.blockLen() * weight(next.Code) / 2
		}
		if terms[i] = next; next.steady {
			p.steady = append(p.steady, next)
		} else {
			p.varying = append(p.varying, next)
		}
	}
	p.result = terms[len(f)-1]
	return p
}

// reserve finds a place for n elements in each worker's scratch.
func (p *interpreter) reserve(n int) (place int) {
	place, p.scratchLen = p.scratchLen, p.scratchLen+kernel.Pad(n)
	return place
}

func (p *interpreter) classify(source program.Term, earlier []term) term {
	t := term{Term: source, number: len(earlier), scalar: true, steady: true, kernels: p.kernels}
	if t.Code == program.Load {
		o := &p.operands[t.Args[0]]
		t.scalar, t.steady = o.scalar(), o.stride == 0
	}
	for _, arg := range t.Args[:t.Code.Arity()] {
		t.scalar, t.steady = t.scalar && earlier[arg].scalar, t.steady && earlier[arg].steady
	}
	if t.scalar && weight(t.Code) <= 1 { // Plain Go gives the same bits, without waiting for a masked store.
		t.kernels = vec.For(isa.Portable)
	}
	return t
}

// weight is roughly the time of an opcode, in additions.
func weight(code program.Opcode) int {
	switch code {
	case program.Load:
		return 0
	case program.Lgamma, program.Digamma, program.Pow:
		return 16
	case program.Sqrt, program.Div, program.Exp, program.Log, program.Cos, program.Tanh, program.Sigmoid, program.Softplus, program.Erf:
		return 4
	}
	return 1
}

// cursor is one worker's state while it evaluates blocks.
type cursor struct {
	*interpreter
	in      [][]byte
	scratch []float32
	line    int                    // whose steady terms are in values
	starts  [program.MaxInputs]int // of that line in each input
	values  [program.MaxTerms][]float32
}

// block is the place of a block: its elements from at to at+len-1.
type block struct{ at, len, line, step, steps int }

func (c *cursor) start(p *interpreter, call *kernel.Call, worker int) {
	c.interpreter, c.in, c.scratch, c.line = p, call.In, call.ScratchOf(worker, p.scratchLen), -1
}

func (t *tiling) block(number int) block {
	line, step := number/t.perLine, number%t.perLine*t.steps
	steps := min(t.steps, t.cut.n-step)
	return block{(line*t.cut.n + step) * t.stepLen, steps * t.stepLen, line, step, steps}
}

// register is the block-sized memory at a place.
func (c *cursor) register(place, n int) []float32 { return c.scratch[place : place+n] }

// evaluate gives the formula's values over a block. They are in dst, unless they already lie elsewhere.
func (c *cursor) evaluate(b block, dst []float32) []float32 {
	if b.line != c.line {
		c.enter(b.line)
	}
	for i := range c.varying {
		t := &c.varying[i]
		to := dst
		if t.number != c.result.number {
			to = c.register(t.place, b.len)
		}
		c.compute(t, to, b.step, b.steps)
	}
	result := c.values[c.result.number]
	if len(result) < b.len {
		c.kernels.Fill(dst, result[0])
		return dst
	}
	return result[:b.len]
}

// enter finds a line in the inputs, and computes its steady terms.
func (c *cursor) enter(line int) {
	c.line, c.starts = line, [program.MaxInputs]int{}
	for _, a := range slices.Backward(c.before) {
		for i, stride := range a.strides {
			c.starts[i] += line % a.n * stride
		}
		line /= a.n
	}
	for i := range c.steady {
		t, n := &c.steady[i], c.blockLen()
		if t.scalar {
			n = 1
		}
		c.compute(t, c.register(t.place, n), 0, c.steps)
	}
}

func (c *cursor) compute(t *term, dst []float32, step, steps int) {
	switch k, v := t.kernels, &c.values; {
	case t.Code == program.Load:
		i := t.Args[0]
		o := &c.operands[i]
		dst = o.load(k, dst, c.scratch[c.spare:], c.in[i], c.starts[i]+step*o.stride, steps)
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
