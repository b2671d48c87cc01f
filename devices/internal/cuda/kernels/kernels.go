// Package kernels turns a program's instructions into launches of GPU kernels. It calls no driver.
//
// A [Call] is planned as tasks, and [Merge] packs tasks into as few launches as their dependencies allow. The kernels of
// matrix products and convolutions are CUDA C++, compiled ahead of time. All others are written as PTX when they are
// needed, for their very shapes and types.
//
// How work is split depends only on shapes and the scratch limit, and no kernel uses atomics, so every sum has one order.
package kernels

//go:generate go run ./generate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pipe/pipe/devices/internal/cuda/ptx"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Operand is a tensor in device memory.
type Operand struct {
	tensor.Type
	Address uintptr
}

func (o Operand) size() int { return o.Shape.Size() }

// Call is an instruction with its addresses, none of which changes the tasks or the scratch that it needs.
type Call struct {
	Op      program.Op
	In, Out []Operand
	Scratch uintptr
	// ScratchLimit, if above 0, is the most scratch that the call may use.
	ScratchLimit int
}

// Plan is what carries out a Call.
type Plan struct {
	Tasks        []Task
	ScratchBytes int
}

// Plan chooses the tasks. It writes no code yet.
func (c Call) Plan() (Plan, error) {
	plan := planner(c.Op)
	if plan == nil {
		return Plan{}, fmt.Errorf("there is no GPU kernel for %v", c.Op)
	}
	if err := c.check(); err != nil {
		return Plan{}, err
	}
	return plan(c), nil
}

// planner gives the function that plans an op, or nil if the op has no kernel.
func planner(op program.Op) func(Call) Plan {
	switch op := op.(type) {
	case program.Map:
		return with(op, Call.mapFormula)
	case program.Iota:
		return with(op, Call.iota)
	case program.Reduce:
		return with(op, Call.reduce)
	case program.Moments:
		return with(op, Call.moments)
	case program.LogSoftmax:
		return Call.logSoftmax
	case program.MatMul:
		return with(op, Call.matMul)
	case program.Conv:
		return with(op, Call.conv)
	case program.ConvInputGrad:
		return with(op, Call.convInputGrad)
	case program.ConvKernelGrad:
		return with(op, Call.convKernelGrad)
	case program.Attention:
		return with(op, Call.attention)
	case program.AttentionGrad:
		return with(op, Call.attentionGrad)
	case program.Pool:
		return with(op, Call.pool)
	case program.AvgPoolGrad:
		return with(op, Call.avgPoolGrad)
	case program.MaxPoolGrad:
		return with(op, Call.maxPoolGrad)
	case program.MaxPoolArgmax:
		return with(op, Call.maxPoolArgmax)
	case program.MaxUnpool:
		return with(op, Call.maxUnpool)
	case program.Resize:
		return Call.resize
	case program.ResizeGrad:
		return Call.resizeGrad
	case program.Slice:
		return with(op, Call.slice)
	case program.Concat:
		return with(op, Call.concat)
	case program.Permute:
		return with(op, Call.permute)
	case program.Gather:
		return Call.gather
	case program.Scatter:
		return Call.scatter
	case program.Random:
		return with(op, Call.random)
	case program.Round:
		return with(op, Call.round)
	case program.Accumulate:
		return Call.accumulate
	case program.Update:
		return with(op, Call.update)
	}
	return nil
}

func with[Op any](op Op, plan func(Call, Op) Plan) func(Call) Plan {
	return func(c Call) Plan { return plan(c, op) }
}

// Supports reports whether an instruction has a kernel, and is small enough for a thread to keep its values in registers.
// Of a product's epilogues it takes those that the product kernels have built in.
func Supports(instr *program.Instr) bool {
	const mostInputs, mostTerms, mostParts = 10, 64, 4
	switch op := instr.Op.(type) {
	case program.Map:
		return len(instr.In) <= mostInputs && len(op.Formula) <= mostTerms
	case program.Reduce:
		tooLong := func(p program.Part) bool { return len(p.Formula) > mostTerms }
		return len(instr.In) <= mostInputs && len(op.Parts) <= mostParts && !slices.ContainsFunc(op.Parts, tooLong)
	case program.Attention, program.AttentionGrad:
		return false // The decomposition is faster.
	}
	_, simple := instr.SimpleEpilogue()
	return simple && planner(instr.Op) != nil
}

// maxElements leaves room for the threads of a last block to count past the end in 32 bits.
const maxElements = 1<<31 - 1<<16

// check refuses what the kernels cannot index.
func (c Call) check() error {
	var shapes []tensor.Shape
	for _, operand := range slices.Concat(c.In, c.Out) {
		if operand.Address%ptx.VectorBytes != 0 {
			return fmt.Errorf("an operand's address is no multiple of %d", ptx.VectorBytes)
		}
		shapes = append(shapes, operand.Shape)
	}
	if !c.hasSimpleEpilogue() {
		return errors.New("the GPU's product kernels do not have this epilogue built in")
	}
	switch op := c.Op.(type) {
	case program.Reduce:
		shapes = append(shapes, op.Shape)
	case program.Attention:
		if err := checkAttention(op, c.In[0].Shape); err != nil {
			return err
		}
	case program.AttentionGrad:
		if err := checkAttention(program.Attention(op), c.In[0].Shape); err != nil {
			return err
		}
	case program.Resize, program.ResizeGrad:
		if err := checkResize(c.In[0].Shape, c.Out[0].Shape); err != nil {
			return err
		}
	}
	for _, shape := range shapes {
		if shape.Size() > maxElements {
			return fmt.Errorf("a tensor of shape %v has more than the %d elements that a GPU kernel takes; use a smaller batch", shape, maxElements)
		}
	}
	return nil
}

func (c Call) hasSimpleEpilogue() bool {
	values := func(operands []Operand) (list []program.Value) {
		for _, x := range operands {
			list = append(list, program.Value{Shape: x.Shape})
		}
		return list
	}
	_, simple := (&program.Instr{Op: c.Op, In: values(c.In), Out: values(c.Out)}).SimpleEpilogue()
	return simple
}

// scratch is a Float32 tensor at an offset in the call's scratch.
func (c Call) scratch(offset int, shape ...int) Operand {
	return Operand{tensor.Type{DType: tensor.Float32, Shape: shape}, c.Scratch + uintptr(offset)}
}

// partsThatFit limits a number of parts, each of which needs some bytes of scratch.
func (c Call) partsThatFit(parts, bytes int) int {
	if c.ScratchLimit > 0 {
		return min(parts, c.ScratchLimit/bytes)
	}
	return parts
}

func planOf(tasks ...Task) Plan { return Plan{Tasks: tasks} }
