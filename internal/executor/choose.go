package executor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/kernel/conv"
	"github.com/pipe/pipe/internal/kernel/formula"
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/move"
	"github.com/pipe/pipe/internal/kernel/pool"
	"github.com/pipe/pipe/internal/kernel/resize"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/kernel/train"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// choose plans the kernel of an instruction.
func choose(instr program.Instr, level isa.Level, threads int) (kernel.Plan, error) {
	if err := check(instr); err != nil {
		return kernel.Plan{}, err
	}
	in, out := instr.In, instr.Out[0]
	switch op := instr.Op.(type) {
	case program.MatMul:
		return adapt(gemm.New(level, threads, op, in[0].Shape, in[1].Shape, out.Shape), op.Epilogue), nil
	case program.Conv:
		return adapt(conv.New(level, threads, op, in[0].Shape, in[1].Shape, out.Shape), op.Epilogue), nil
	case program.ConvInputGrad:
		return adapt(conv.New(level, threads, op, in[0].Shape, in[1].Shape, out.Shape), op.Epilogue), nil
	case program.ConvKernelGrad:
		return adapt(conv.New(level, threads, op, in[0].Shape, in[1].Shape, out.Shape), program.Epilogue{}), nil
	}
	plan, err := chooseVector(kernel.Machine{Kernels: vec.For(level), Threads: threads}, instr.Op, in, out)
	plan.Name += " " + level.String()
	return plan, err
}

// chooseVector plans the ops that are not products.
func chooseVector(m kernel.Machine, op program.Op, in []program.Value, out program.Value) (kernel.Plan, error) {
	switch op := op.(type) {
	case program.Map:
		return formula.Map(m, op, types(in), out.Type()), nil
	case program.Reduce:
		return formula.Reduce(m, op, types(in), out.DType), nil
	case program.LogSoftmax:
		return formula.LogSoftmax(m, in[0].Shape), nil
	case program.Pool:
		return pool.Forward(m, op, in[0].Shape, out.Shape), nil
	case program.MaxPoolGrad:
		return pool.MaxGrad(m, op, out.Shape, in[1].Shape), nil
	case program.AvgPoolGrad:
		return pool.AvgGrad(m, op, out.Shape, in[0].Shape), nil
	case program.Resize:
		return resize.Forward(m, in[0].Shape, out.Shape), nil
	case program.ResizeGrad:
		return resize.Grad(m, out.Shape, in[0].Shape), nil
	case program.Slice:
		return move.Slice(m, op, in[0].Shape, out.Shape), nil
	case program.Concat:
		return move.Concat(m, out.Shape), nil
	case program.Transpose:
		return move.Transpose(m, in[0].Shape), nil
	case program.Gather:
		return move.Gather(in[0].Shape, in[1].Shape), nil
	case program.Scatter:
		return move.Scatter(m, out.Shape, in[1].Shape), nil
	case program.Random:
		return train.Random(m, op, out.Shape), nil
	case program.Accumulate:
		return train.Accumulate(), nil
	case program.Update:
		return train.Update(m, op, out.Shape), nil
	}
	return kernel.Plan{}, errors.New("the CPU has no kernel for it")
}

func types(values []program.Value) []tensor.Type {
	all := make([]tensor.Type, len(values))
	for i, v := range values {
		all[i] = v.Type()
	}
	return all
}

// product is a planned matrix product or convolution.
type product interface {
	Name() string
	ScratchLen() int
	Run(t *team.Team, out, a, b, bias, gate, scratch []float32)
}

func adapt(p product, e program.Epilogue) kernel.Plan {
	return kernel.Plan{Name: p.Name(), ScratchLen: p.ScratchLen(), Run: func(c *kernel.Call) {
		var bias, gate []float32
		if e.Bias {
			bias = c.Input(2)
		}
		if e.Gate {
			gate = c.Input(len(c.In) - 1)
		}
		p.Run(c.Team, c.Output(0), c.Input(0), c.Input(1), bias, gate, c.Scratch)
	}}
}

// check refuses operands that a kernel would misread.
func check(instr program.Instr) error {
	for i, v := range slices.Concat(instr.In, instr.Out) {
		if v.Len == 0 || v.Len != v.Shape.Size() {
			return fmt.Errorf("operand %d has shape %v over %d elements", i, v.Shape, v.Len)
		}
		if want := operandType(instr.Op, i); want != anyType && v.DType != want {
			return fmt.Errorf("operand %d is %v, and must be %v", i, v.DType, want)
		}
	}
	return nil
}

const anyType = tensor.Invalid

// operandType is the element type of operand i, counted through the inputs and then the outputs.
func operandType(op program.Op, i int) tensor.DType {
	switch op.(type) {
	case program.Map, program.Reduce:
		return anyType
	case program.Gather, program.Scatter:
		if i == 1 {
			return tensor.Int32
		}
	case program.Random:
		if i < 2 {
			return tensor.Int32
		}
	case program.Accumulate:
		if i == 1 {
			return tensor.Float64
		}
	}
	return tensor.Float32
}
