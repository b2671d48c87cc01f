package program

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// Builder collects instructions, and makes the temporaries that hold their results.
type Builder struct {
	Origin Origin // is given to each instruction
	Instrs []Instr
}

// Emit adds an op, and gives its results. It passes asked to the op's Results, and panics if that fails: whoever builds
// a program must have checked what users wrote.
func (b *Builder) Emit(op Op, asked tensor.Type, in ...Value) []Value {
	results, err := Infer(op, Types(in), asked)
	if err != nil {
		panic(fmt.Sprintf("program: %v: %v", op, err))
	}
	out := make([]Value, len(results))
	for i, t := range results {
		out[i] = Temporary(t)
	}
	b.Instrs = append(b.Instrs, Instr{op, slices.Clone(in), out, b.Origin})
	return out
}

// Scalar is a constant.
func (b *Builder) Scalar(value float32) Value { return b.Emit(Map{Constant(value)}, tensor.Type{})[0] }

// Apply applies an opcode to each element of its arguments, whose shapes must broadcast.
func (b *Builder) Apply(code Opcode, args ...Value) Value {
	return b.Emit(Map{Apply(code)}, tensor.Type{}, args...)[0]
}

// Sum adds along axes from to to-1, which stay with length 1.
func (b *Builder) Sum(x Value, from, to int) Value {
	return b.Emit(Reduction(Sum, Identity(), x.Shape, from, to), tensor.Type{}, x)[0]
}
