// Package kernels holds the project's own CUDA kernels, one or more for every op, and turns an instruction into
// launches of them. It calls no driver.
//
// How work is split depends on shapes alone, and no kernel uses atomics, so every sum has one order.
package kernels

//go:generate go run ./generate

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/pipe/pipe/devices/internal/cuda/kernels/params"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// maxElements leaves room for the threads of a last block to count past the end in 32 bits.
const maxElements = 1<<31 - 1<<16

// Launch is one call of a kernel, on a grid of blocks of params.Threads threads.
type Launch struct {
	Kernel string
	Grid   [2]int
	Params unsafe.Pointer // to a struct of package params
}

// Operand is a tensor in device memory.
type Operand struct {
	tensor.Type
	Address uintptr
}

// Call is an instruction with its addresses, none of which changes the kernels or the scratch that it needs.
type Call struct {
	Op      program.Op
	In, Out []Operand
	Scratch uintptr
	// ScratchLimit, if above 0, is the most scratch that the call may use.
	ScratchLimit int
}

// Plan is what carries out a Call.
type Plan struct {
	Launches     []Launch
	ScratchBytes int
}

// Plan chooses the launches.
func (c Call) Plan() (Plan, error) {
	if err := c.check(); err != nil {
		return Plan{}, err
	}
	switch op := c.Op.(type) {
	case program.Map:
		return c.mapFormula(op), nil
	case program.Reduce:
		return c.reduce(op), nil
	case program.LogSoftmax:
		return c.logSoftmax(), nil
	case program.MatMul:
		return c.matMul(op), nil
	case program.Conv:
		return c.conv(op), nil
	case program.ConvInputGrad:
		return c.convInputGrad(op), nil
	case program.ConvKernelGrad:
		return c.convKernelGrad(op), nil
	case program.Pool:
		return c.pool(op), nil
	case program.MaxPoolGrad:
		return c.maxPoolGrad(op), nil
	case program.AvgPoolGrad:
		return c.avgPoolGrad(op), nil
	case program.Resize:
		return resize("resize", c.In[0], c.Out[0], c.Out[0].size()), nil
	case program.ResizeGrad:
		return resize("resize_grad", c.Out[0], c.In[0], c.Out[0].size()), nil
	case program.Slice:
		return c.slice(op), nil
	case program.Concat:
		return c.concat(), nil
	case program.Permute:
		return planOf(Transpose(c.Out[0].Address, c.In[0])), nil
	case program.Gather:
		return c.gather(), nil
	case program.Scatter:
		return c.scatter(), nil
	case program.Random:
		return c.random(op), nil
	case program.Round:
		return c.round(op), nil
	case program.Accumulate:
		return c.accumulate(), nil
	case program.Update:
		return c.update(op), nil
	}
	return Plan{}, fmt.Errorf("there is no kernel for %T", c.Op)
}

// Supports reports whether the own kernels take an instruction.
func Supports(instr *program.Instr) bool {
	rank, mixed := len(instr.Out[0].Shape), len(instr.In) > 0 && instr.In[0].DType != instr.Out[0].DType
	_, simple := instr.SimpleEpilogue()
	switch op := instr.Op.(type) {
	case program.Map:
		return len(instr.In) <= params.MaxInputs && len(op.Formula) <= params.MaxTerms
	case program.Reduce:
		return len(instr.In) <= params.MaxInputs && len(op.Parts) == 1 && len(op.Parts[0].Formula) <= params.MaxTerms
	case program.MatMul:
		return simple
	case program.Conv:
		return simple && rank == 4 && !op.FiltersFirst
	case program.ConvInputGrad:
		return simple && rank == 4 && !op.FiltersFirst
	case program.ConvKernelGrad:
		return rank == 4 && !op.FiltersFirst
	case program.Pool, program.MaxPoolGrad, program.AvgPoolGrad:
		return rank == 4
	case program.Concat:
		return op.Axis == rank-1
	case program.Permute:
		return !mixed && rank > 1 && slices.Equal(op.Axes, program.Transpose(rank).Axes)
	case program.Composite, program.Iota, program.MaxPoolArgmax, program.MaxUnpool:
		return false
	}
	return true
}

// check refuses shapes that the kernels cannot index.
func (c Call) check() error {
	var shapes []tensor.Shape
	if reduce, ok := c.Op.(program.Reduce); ok {
		shapes = append(shapes, reduce.Shape)
	}
	for _, operands := range [][]Operand{c.In, c.Out} {
		for _, operand := range operands {
			shapes = append(shapes, operand.Shape)
		}
	}
	for _, shape := range shapes {
		if shape.Size() > maxElements {
			return fmt.Errorf("a tensor of shape %v has more than the %d elements that a GPU kernel takes; use a smaller batch", shape, maxElements)
		}
		if len(shape) > params.MaxRank {
			return fmt.Errorf("a tensor of shape %v has more than the %d axes that a GPU kernel takes; reshape it", shape, params.MaxRank)
		}
	}
	return nil
}

func (o Operand) size() int { return o.Shape.Size() }
func (o Operand) tensor() params.Tensor {
	return params.Tensor{Data: params.Bytes(o.Address), Type: o.DType}
}
func (o Operand) floats() params.Floats { return params.Floats(o.Address) }

// partsThatFit limits a number of parts, each of which leaves count partial results in scratch.
func (c Call) partsThatFit(parts, count int) int {
	if c.ScratchLimit > 0 {
		return min(parts, c.ScratchLimit/tensor.Align(count*tensor.Float32.Size()))
	}
	return parts
}

func planOf(launches ...Launch) Plan { return Plan{Launches: launches} }

func launch[P any](name string, blocks int, p P) Launch {
	return Launch{name, [2]int{blocks, 1}, unsafe.Pointer(&p)}
}

// blocksFor is the number of blocks that have this many threads.
func blocksFor(threads int) int { return ceilDiv(threads, params.Threads) }

func ceilDiv(a, b int) int { return (a + b - 1) / b }
