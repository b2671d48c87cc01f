// Package program is the form in which every device receives its work: a flat list of coarse instructions over
// buffers whose sizes and places are all decided before anything runs.
package program

import (
	"fmt"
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
}

// Bytes is the buffer's size.
func (b *Buffer) Bytes() int { return b.Len * b.DType.Size() }

// Value is a whole buffer seen as a dense tensor. Reshaping makes another Value of the same buffer.
type Value struct {
	*Buffer
	Shape tensor.Shape
}

// Type is the value's element type and shape.
func (v Value) Type() tensor.Type { return tensor.Type{DType: v.DType, Shape: v.Shape} }

// In finds the value in regions that are held in host memory.
func (v Value) In(regions *[Regions][]byte) tensor.Tensor {
	return tensor.Tensor{Type: v.Type(), Data: regions[v.Region][v.Offset : v.Offset+v.Bytes()]}
}

// Instr applies an op. No output overlaps an input, except where the op says so.
type Instr struct {
	Op      Op
	In, Out []Value
	Origin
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
	ArenaBytes int     // set by Optimize
	// ScratchLimit, if above 0, has a device pass over any kernel that needs more bytes of scratch for a leaner one.
	ScratchLimit int
}

// Commit is the index of the first instruction that changes State, or the program's length.
// A run that is abandoned before it has had no effect; one that reaches it must finish.
func (p *Program) Commit() int {
	for i, instr := range p.Instrs {
		for _, out := range instr.Out {
			if out.Region == State {
				return i
			}
		}
	}
	return len(p.Instrs)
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
