// Package formula runs elementwise formulas, reductions, moments and the log-softmax on the CPU.
//
// A formula is interpreted a block at a time, with one vector routine for each term or chain of cheap terms, so
// that its intermediate values stay in the first-level cache. A term that is one number over a block is computed
// as one number, and a term that is the same for a whole line of blocks is computed once.
package formula

import (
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
	result          int    // the number of the last term
	spare           int    // the place of a register that any term may use for a moment
	scratchLen      int    // for each worker
	cost            int    // of a block
	cursors         []cursor
}

// term is a program.Term with a register.
type term struct {
	program.Term
	number         int
	place          int // in the worker's scratch
	scalar, steady bool
	kernels        *vec.Kernels
	start          int        // with links, the term that they start from
	links          []vec.Link // if any, they compute the term
	absorbed       bool       // it is a link of a later term's chain
}

// previous is an input that gives what the destination of a block held before.
const previous = -1

func newInterpreter(m kernel.Machine, f program.Formula, t tiling, in []tensor.Type) *interpreter {
	p := &interpreter{tiling: t, kernels: m.Kernels, result: len(f) - 1, cost: t.blockLen(), cursors: newCursors(m.Threads, len(f), len(in))}
	for i, input := range in {
		p.operands = append(p.operands, newOperand(&t, i, input.DType))
	}
	terms := make([]term, len(f))
	for i := range f {
		terms[i] = p.classify(f[i], terms[:i])
	}
	linkChains(terms)
	for _, t := range terms {
		p.schedule(t)
	}
	p.spare = p.reserve(t.blockLen())
	return p
}

func (p *interpreter) classify(source program.Term, earlier []term) term {
	t := term{Term: source, number: len(earlier), scalar: true, steady: true, kernels: p.kernels}
	if t.Code == program.Load {
		t.scalar, t.steady = false, false
		if input := t.Args[0]; input != previous {
			t.scalar, t.steady = p.operands[input].scalar(), p.operands[input].stride == 0
		}
	}
	for _, arg := range t.args() {
		t.scalar, t.steady = t.scalar && earlier[arg].scalar, t.steady && earlier[arg].steady
	}
	if t.scalar && weight(t.Code) <= 1 { // Plain Go gives the same bits, without waiting for a masked store.
		t.kernels = vec.For(isa.Portable)
	}
	return t
}

func (t *term) args() []int { return t.Args[:t.Code.Arity()] }

// linkChains makes each cheap term carry on the chain of an argument that nothing else reads.
func linkChains(terms []term) {
	readers := make([]int, len(terms))
	for _, t := range terms {
		for _, arg := range t.args() {
			readers[arg]++
		}
	}
	for i := range terms {
		if t := &terms[i]; !t.scalar && !t.steady {
			t.link(terms, readers)
		}
	}
}

// link carries on an argument's chain if it can, or else starts one.
func (t *term) link(terms []term, readers []int) {
	args := t.args()
	for position, arg := range args {
		action, ok := vec.ActionOf(t.Code, position)
		if !ok {
			continue
		}
		t.start, t.links = arg, nil
		from := &terms[arg]
		if from.absorbed = from.links != nil && readers[arg] == 1; from.absorbed {
			t.start, t.links = from.start, from.links
		}
		operand := t.start // a link that ignores its operand still needs one that has a value
		if len(args) == 2 {
			operand = args[1-position]
		}
		if t.links = append(t.links, vec.Link{Action: action, Operand: operand}); from.absorbed {
			return
		}
	}
}

// schedule gives a term its register, and its turn.
func (p *interpreter) schedule(t term) {
	if !t.scalar && !t.steady {
		p.cost += p.blockLen() * weight(t.Code) / 4
	}
	switch {
	case t.absorbed:
		return
	case t.scalar:
		t.place = p.reserve(1)
	default:
		t.place = p.reserve(p.blockLen())
	}
	if t.steady {
		p.steady = append(p.steady, t)
	} else {
		p.varying = append(p.varying, t)
	}
}

// reserve finds a place for n elements in each worker's scratch.
func (p *interpreter) reserve(n int) (place int) {
	place, p.scratchLen = p.scratchLen, p.scratchLen+kernel.Pad(n)
	return place
}

// weight is roughly the time of an opcode, in additions.
func weight(code program.Opcode) int {
	switch code {
	case program.Load:
		return 0
	case program.Lgamma, program.Digamma, program.Pow:
		return 32
	case program.Sqrt, program.Div, program.Exp, program.Log, program.Cos, program.Tanh, program.Sigmoid, program.Softplus, program.Erf,
		program.GELU, program.GELUSlope, program.SiLU, program.SiLUSlope:
		return 6
	}
	return 1
}

// task is an interpreter with what it does for one unit of work.
type task struct {
	interpreter *interpreter
	do          func(c *cursor, out []byte, unit int)
}

// plan spreads units of work over the team. There is a task for each result, and they take turns on each unit, so that
// all but the first find its inputs in the cache. No register may be reserved afterwards.
func plan(name string, units, cost int, tasks ...task) kernel.Plan {
	starts := []int{0} // of each task's registers in a worker's scratch
	for i, t := range tasks {
		starts = append(starts, starts[i]+t.interpreter.scratchLen)
	}
	scratchLen, runs := starts[len(tasks)], 0
	loop := kernel.Parallel(units, len(tasks)*cost, func(call *kernel.Call, from, to, worker int) {
		for i, t := range tasks {
			if c := &t.interpreter.cursors[worker]; c.run != runs {
				c.interpreter, c.run, c.line = t.interpreter, runs, -1
				c.in, c.scratch = call.In, call.ScratchOf(worker, scratchLen)[starts[i]:starts[i+1]]
			}
		}
		for unit := from; unit < to; unit++ {
			for i, t := range tasks {
				t.do(&t.interpreter.cursors[worker], call.Out[i], unit)
			}
		}
	})
	return kernel.Plan{Name: name, ScratchLen: len(tasks[0].interpreter.cursors) * scratchLen, Run: func(call *kernel.Call) {
		runs++
		loop(call)
	}}
}
