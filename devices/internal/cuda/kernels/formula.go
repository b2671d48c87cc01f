package kernels

import (
	"math/bits"

	"github.com/pipe/pipe/devices/internal/cuda/kernels/params"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

func (c Call) mapFormula(op program.Map) Plan {
	out := c.Out[0]
	return planOf(launch("map", blocksFor(ceilDiv(out.size(), params.Lanes)), params.Map{
		Formula: encode(op.Formula, c.In, out.Shape),
		Out:     params.Bytes(out.Address), Type: out.DType, Count: int32(out.size()),
	}))
}

// encode gives the form of a formula over shape that the interpreter reads.
func encode(f program.Formula, in []Operand, shape tensor.Shape) params.Formula {
	encoded := params.Formula{TermCount: int32(len(f))}
	for i, operand := range in {
		encoded.Inputs[i] = input(operand, shape)
	}
	registers, _ := f.Registers()
	for i, term := range f {
		t := params.Term{Code: term.Code, Value: term.Value, Keep: params.Previous}
		t.Args = [3]uint8{params.Previous, params.Previous, params.Previous}
		if term.Code == program.Load {
			t.Args[0] = uint8(term.Args[0])
		}
		for j, arg := range term.Args[:term.Code.Arity()] {
			if arg != i-1 {
				t.Args[j] = uint8(registers[arg])
				encoded.Terms[arg].Keep = t.Args[j]
			}
		}
		encoded.Terms[i] = t
	}
	return encoded
}

// input says how to read an operand that is broadcast to shape.
func input(operand Operand, shape tensor.Shape) params.Input {
	in := params.Input{Data: params.Bytes(operand.Address), Type: operand.DType, Dense: operand.size() == shape.Size()}
	if in.Dense {
		return in
	}
	strides := operand.Shape.Strides(shape)
	for end := len(shape); end > 0; end-- {
		last := end - 1
		if strides[last] == 0 {
			continue
		}
		for end > 1 && (strides[end-2] != 0 || shape[end-2] == 1) {
			end--
		}
		in.Runs[in.RunCount] = params.Run{
			Inner:  params.By(shape[last+1:].Size()),
			Length: params.By(shape[end-1 : last+1].Size()),
			Stride: int32(strides[last]),
		}
		in.RunCount++
	}
	return in
}

// reduction is the layout of params.Reduce.
type reduction struct {
	fold                 program.Fold
	outer, folded, inner int
}

// threads gives how many threads of a block lie across the inner axis, and along the folded one.
func (r reduction) threads() (across, along int) {
	along = min(powerOfTwo(ceilDiv(r.folded, params.Lanes)), params.Threads/min(powerOfTwo(r.inner), params.Warp))
	return min(powerOfTwo(r.inner), params.Threads/along), along
}

func (r reduction) blocks() (outer, inner int) {
	across, along := r.threads()
	return ceilDiv(r.outer, params.Threads/across/along), ceilDiv(r.inner, across)
}

// chunks is the number of parts to cut the fold into. A long one with few results would leave most of the card idle.
func (r reduction) chunks() int {
	const wantedBlocks, leastPerThread = 1024, 16
	if r.fold == program.ArgMax {
		return 1
	}
	_, along := r.threads()
	outer, inner := r.blocks()
	return min(wantedBlocks/(outer*inner), r.folded/(along*leastPerThread))
}

func (r reduction) launch(formula params.Formula, out Operand, chunk int) Launch {
	across, along := r.threads()
	outer, inner := r.blocks()
	l := launch("reduce", outer*inner, params.Reduce{
		Formula: formula, Out: params.Bytes(out.Address), Type: out.DType, Fold: r.fold,
		Outer: int32(r.outer), Folded: int32(r.folded), Inner: int32(r.inner),
		Chunk: int32(chunk), Across: int32(across), Along: int32(along), InnerBlocks: params.By(inner),
	})
	l.Grid[1] = ceilDiv(r.folded, chunk)
	return l
}

func (c Call) reduce(op program.Reduce) Plan {
	first := reduction{fold: op.Parts[0].Fold}
	first.outer, first.folded, first.inner = op.Split()
	formula := encode(op.Parts[0].Formula, c.In, op.Shape)
	chunk := ceilDiv(first.folded, max(c.partsThatFit(first.chunks(), first.outer*first.inner), 1))
	if chunk == first.folded {
		return planOf(first.launch(formula, c.Out[0], chunk))
	}
	second := reduction{op.Parts[0].Fold, first.outer, ceilDiv(first.folded, chunk), first.inner}
	shape := tensor.Shape{second.outer, second.folded, second.inner}
	partials := Operand{tensor.Type{DType: tensor.Float32, Shape: shape}, c.Scratch}
	return Plan{ScratchBytes: partials.Bytes(), Launches: []Launch{
		first.launch(formula, partials, chunk),
		second.launch(encode(program.Identity(), []Operand{partials}, shape), c.Out[0], second.folded),
	}}
}

func (c Call) logSoftmax() Plan {
	const perThread = 4
	x := c.In[0]
	columns := x.Shape.Last()
	rows, along := x.size()/columns, min(powerOfTwo(ceilDiv(columns, perThread)), params.Threads)
	return planOf(launch("log_softmax", blocksFor(rows*along), params.LogSoftmax{
		X: x.tensor(), Y: c.Out[0].tensor(), Rows: int32(rows), Columns: int32(columns), Along: int32(along),
	}))
}

// powerOfTwo is the least that is n or more.
func powerOfTwo(n int) int { return 1 << bits.Len(uint(n-1)) }
