// Package program is the compiler's intermediate representation, the form in which every device receives its work. Like
// a traced and flattened PyTorch graph, it is a list of tensor ops, but every buffer's size and place is decided before
// anything runs. Each op is declared once, by a type that implements [Op].
package program

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
)

// Region is one of the blocks of device memory that a program runs over.
type Region uint8

const (
	// Arena holds temporaries. It is shared by all programs, so nothing in it outlives a run but the Outputs,
	// and those only until the next run. It starts with arbitrary contents.
	Arena Region = iota
	// State holds what lasts between runs: weights, the optimizer's slots, counters and running totals.
	State
	// Input belongs to one batch. It starts with the batch's fields, which programs only read; when a program is
	// Split, the values that pass between its pieces follow them.
	Input
	// Regions is the number of regions.
	Regions
)

// Buffer is a run of elements in a region.
type Buffer struct {
	Name   string // empty for temporaries
	Region Region
	DType  tensor.DType
	Len    int // elements
	Offset int // bytes into the region, a multiple of tensor.Alignment
	// Discardable marks State that nobody reads after an abandoned run, such as the sum of a step's gradients so far.
	Discardable bool
}

// Bytes is the buffer's size.
func (b *Buffer) Bytes() int { return b.Len * b.DType.Size() }

// Value is a whole buffer seen as a dense tensor. Reshaping makes another Value of the same buffer.
type Value struct {
	*Buffer
	Shape tensor.Shape
}

// Temporary is a new value in the arena.
func Temporary(t tensor.Type) Value {
	return Value{&Buffer{DType: t.DType, Len: t.Shape.Size()}, t.Shape}
}

// Types gives the type of each value.
func Types(values []Value) []tensor.Type {
	types := make([]tensor.Type, len(values))
	for i, v := range values {
		types[i] = v.Type()
	}
	return types
}

// Type is the value's element type and shape.
func (v Value) Type() tensor.Type { return tensor.Type{DType: v.DType, Shape: v.Shape} }

// Reshape is the same buffer under another shape of its size.
func (v Value) Reshape(shape ...int) Value { return Value{v.Buffer, shape} }

// In finds the value in regions that are held in host memory.
func (v Value) In(regions *[Regions][]byte) tensor.Tensor {
	return tensor.Tensor{Type: v.Type(), Data: regions[v.Region][v.Offset : v.Offset+v.Bytes()]}
}

// Instr applies an op. No result overlaps an input, except where the op says so.
// One that writes to State is called an effect, and makes no temporary.
type Instr struct {
	Op      Op
	In, Out []Value
	Origin
}

// FLOPs is what the op counts for these operands.
func (in *Instr) FLOPs() int { return in.Op.FLOPs(Types(in.In), Types(in.Out)) }

// Bytes is the size of all the operands, counting each buffer among the inputs once.
func (in *Instr) Bytes() (total int) {
	for i, v := range in.In {
		if !slices.ContainsFunc(in.In[:i], func(w Value) bool { return w.Buffer == v.Buffer }) {
			total += v.Bytes()
		}
	}
	for _, v := range in.Out {
		total += v.Bytes()
	}
	return total
}

// CanOverwrite reports whether the instruction may store its result in b, one of its inputs.
func (in *Instr) CanOverwrite(b *Buffer) bool {
	_, elementwise := in.Op.(Map)
	return elementwise && !slices.ContainsFunc(in.In, func(v Value) bool {
		return v.Buffer == b && !v.Type().Equal(in.Out[0].Type())
	})
}

// Origin says what an instruction is for.
type Origin struct {
	Layer    string // the layer, loss or metric that it belongs to
	Stage    int    // the pipeline stage that runs it
	Backward bool   // whether it runs on the way back from the last stage to the first, as gradients do
	Model    bool   // whether it is a layer's own work, which may be done in 16 bits
}

// Program is a list of instructions that run in order.
type Program struct {
	Name       string
	Instrs     []Instr
	Outputs    []Value // what the host reads after a run
	ArenaBytes int     // set when memory is planned
	// ScratchLimit, if above 0, has a device pass over any kernel that needs more bytes of scratch for a leaner one.
	ScratchLimit int
}

// Commit is the index of the first instruction that changes State that is not Discardable, or the program's length.
// A run that is abandoned before it has had no effect; one that reaches it must finish.
func (p *Program) Commit() int {
	for i, instr := range p.Instrs {
		for _, out := range instr.Out {
			if out.Region == State && !out.Discardable {
				return i
			}
		}
	}
	return len(p.Instrs)
}

// LastReads gives the index of the last instruction that reads each buffer. The host reads the Outputs after them all.
func (p *Program) LastReads() map[*Buffer]int {
	last := map[*Buffer]int{}
	for i, instr := range p.Instrs {
		for _, v := range instr.In {
			last[v.Buffer] = i
		}
	}
	for _, v := range p.Outputs {
		last[v.Buffer] = len(p.Instrs)
	}
	return last
}

// String lists the instructions, a line each.
func (p *Program) String() string {
	numbers := map[*Buffer]int{}
	list := func(values []Value) string {
		parts := make([]string, len(values))
		for i, v := range values {
			if _, seen := numbers[v.Buffer]; !seen && v.Name == "" {
				numbers[v.Buffer] = len(numbers)
			}
			if parts[i] = v.Name; v.Name == "" {
				parts[i] = fmt.Sprintf("t%d", numbers[v.Buffer])
			}
			parts[i] += v.Shape.String()
		}
		return strings.Join(parts, ", ")
	}
	var text strings.Builder
	for _, instr := range p.Instrs {
		in := list(instr.In)
		fmt.Fprintf(&text, "%s = %s(%s)\n", list(instr.Out), instr.Op, in)
	}
	return text.String()
}
