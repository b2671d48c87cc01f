package formula

import (
	"math"
	"slices"

	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// shortAxis is the length below which a last axis fills vectors so badly that transposing pays.
const shortAxis = 24

// reduction folds a formula over [outer, folded, inner].
type reduction struct {
	*interpreter
	fold                 program.Fold
	outer, folded, inner int
	out                  tensor.DType
	staging, work, done  int // places of registers: for the formula's values, for the fold, and for its results
}

// Reduce plans a program.Reduce that keeps no part. If it has several, none may be an ArgMax.
func Reduce(m kernel.Machine, op program.Reduce, in, out []tensor.Type) kernel.Plan {
	t := newTiling(op.Shape, in, op.From, op.To)
	outer, folded, inner := op.Split()
	within := t.stepLen >= folded*inner
	parts := make([]*reduction, len(op.Parts))
	for i, part := range op.Parts {
		f := part.Formula
		if !within && part.Fold != program.ArgMax {
			f = append(slices.Clip(f), // which folds each block into the one before
				program.Term{Code: program.Load, Args: [3]int{previous}},
				program.Term{Code: folds[part.Fold].code, Args: [3]int{len(f) - 1, len(f)}})
		}
		p := newInterpreter(m, f, t, in)
		parts[i] = &reduction{p, part.Fold, outer, folded, inner, out[i].DType, p.reserve(t.blockLen()), p.reserve(t.blockLen()), p.reserve(t.blockLen())}
	}
	if !within {
		return planAcrossBlocks(m, parts)
	}
	tasks := make([]task, len(parts))
	for i, r := range parts {
		tasks[i] = task{r.interpreter, r.foldBlock}
	}
	return plan("fold in blocks", t.blocks, 2*parts[0].cost, tasks...)
}

// foldBlock serves where each block holds all the values of its results.
func (r *reduction) foldBlock(c *cursor, out []byte, number int) {
	b, inner := r.block(number), r.inner
	values, results := c.evaluate(b, c.register(r.staging, b.len)), c.register(r.done, b.len/r.folded)
	if inner == 1 && r.folded < shortAxis {
		columns := c.register(r.work, b.len)
		r.kernels.Transpose(columns, values, vec.Rows{Count: len(results), Width: r.folded, DstStride: len(results), SrcStride: r.folded})
		values, inner = columns, len(results)
	}
	r.kernels.Fold(r.fold, results, values, r.folded, inner)
	r.kernels.FromFloat32(out[b.at/r.folded*r.out.Size():], results, r.out)
}

// stacks serves where the values of a result lie in several blocks. Seen as [outer, depth, columns], the blocks
// along depth form a stack that has the same results. A stack is cut into pieces, each of which is combined
// element by element and then folded. If there are several pieces, a second reduction folds theirs.
//
// So a sum is a tree, whose shape depends on the tensor's alone.
type stacks struct {
	*reduction
	depth, columns   int
	pieces, pieceLen int
}

func newStacks(r *reduction) *stacks {
	s := &stacks{reduction: r, depth: r.blocks / r.outer, columns: 1, pieceLen: 16}
	if r.stepLen < r.inner { // A block is part of a row, so a piece has as many results as a block has values.
		s.depth, s.columns, s.pieceLen = r.folded, r.blocks/(r.outer*r.folded), 64
	}
	if r.fold == program.ArgMax {
		s.pieceLen = s.depth
	}
	s.pieces = kernel.Chunks(s.depth, s.pieceLen)
	return s
}

func planAcrossBlocks(m kernel.Machine, parts []*reduction) kernel.Plan {
	var s *stacks // The parts' stacks all have one shape.
	tasks := make([]task, len(parts))
	for i, r := range parts {
		s = newStacks(r)
		tasks[i] = task{r.interpreter, s.foldPiece}
	}
	first := plan("fold across blocks", s.outer*s.pieces*s.columns, min(s.pieceLen, s.depth)*s.cost, tasks...)
	if s.pieces == 1 {
		return first
	}
	return thenFoldPartials(m, first, parts, tensor.Shape{s.outer, s.pieces, s.inner})
}

// thenFoldPartials sends the results of first, which have the given shape, to the start of the scratch, and reduces them.
func thenFoldPartials(m kernel.Machine, first kernel.Plan, parts []*reduction, shape tensor.Shape) kernel.Plan {
	seconds, scratchLen := make([]kernel.Plan, len(parts)), first.ScratchLen
	for i, r := range parts {
		op := program.Reduction(r.fold, program.Identity(), shape, 1, 2)
		seconds[i] = Reduce(m, op, []tensor.Type{{DType: tensor.Float32, Shape: shape}}, []tensor.Type{{DType: r.out}})
		r.out, scratchLen = tensor.Float32, max(scratchLen, seconds[i].ScratchLen)
	}
	each, partials := kernel.Pad(shape.Size()), make([][]byte, len(parts))
	run := func(c *kernel.Call) {
		in, out := c.In, c.Out
		for i := range partials {
			partials[i] = tensor.Bytes(c.Scratch[i*each:][:shape.Size()])
		}
		rest := c.Scratch[len(parts)*each:]
		c.Out, c.Scratch = partials, rest
		first.Run(c)
		for i, second := range seconds {
			c.In, c.Out, c.Scratch = partials[i:i+1], out[i:i+1], rest
			second.Run(c)
		}
		c.In, c.Out = in, out
	}
	return kernel.Plan{Name: "fold as a tree", ScratchLen: len(parts)*each + scratchLen, Run: run}
}

func (s *stacks) foldPiece(c *cursor, out []byte, number int) {
	row, column := number/s.columns, number%s.columns // row counts along [outer, pieces]
	level := row % s.pieces * s.pieceLen
	top, count := (row/s.pieces*s.depth+level)*s.columns+column, min(s.pieceLen, s.depth-level)
	b := s.block(top)
	results := c.register(s.done, min(b.len, s.inner))
	if s.fold == program.ArgMax {
		s.findLargest(c, results, top, count)
	} else {
		s.combine(c, results, top, count)
	}
	s.kernels.FromFloat32(out[(row*s.inner+b.at%s.inner)*s.out.Size():], results, s.out)
}

// folds gives each fold as an opcode, with the value that it leaves others unchanged by.
var folds = [...]struct {
	code    program.Opcode
	neutral float32
}{
	program.Sum:      {program.Add, 0},
	program.Largest:  {program.Max, float32(math.Inf(-1))},
	program.Smallest: {program.Min, float32(math.Inf(1))},
}

// combine folds count blocks of a stack, from block top down.
func (s *stacks) combine(c *cursor, results []float32, top, count int) {
	total := c.register(s.work, s.blockLen())
	s.kernels.Fill(total, folds[s.fold].neutral)
	for i := range count {
		b := s.block(top + i*s.columns)
		c.evaluate(b, total[:b.len])
	}
	s.kernels.Fold(s.fold, results, total, max(len(total)/s.inner, 1), len(results))
}

// findLargest is combine for ArgMax, over a whole stack.
func (s *stacks) findLargest(c *cursor, results []float32, top, count int) {
	largest := c.register(s.work, len(results))
	s.kernels.Fill(largest, folds[program.Largest].neutral)
	clear(results)
	position, j := 0, 0
	for i := range count {
		b := s.block(top + i*s.columns)
		for _, v := range c.evaluate(b, c.register(s.staging, b.len)) {
			if v > largest[j] {
				largest[j], results[j] = v, float32(position)
			}
			if j++; j == len(results) {
				position, j = position+1, 0
			}
		}
	}
}
