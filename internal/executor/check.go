package executor

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// check refuses operands that a kernel would misread. If the op has float32 kernels only, and some operands must be
// widened for them, it gives their type; else Float32.
func check(instr program.Instr) (stored tensor.DType, err error) {
	operands := slices.Concat(instr.In, instr.Out)
	stored = tensor.Float32
	if widens(instr.Op) && isNarrow(operands[0].DType) {
		stored = operands[0].DType
	}
	for i, v := range operands {
		if v.Len == 0 || v.Len != v.Shape.Size() {
			return 0, fmt.Errorf("operand %d has shape %v over %d elements", i, v.Shape, v.Len)
		}
		allowed := operandTypes(instr.Op, i)
		if stored != tensor.Float32 {
			allowed = append(allowed, stored)
		}
		if allowed != nil && !slices.Contains(allowed, v.DType) {
			return 0, fmt.Errorf("operand %d is %v, and must be one of %v", i, v.DType, allowed)
		}
	}
	return stored, nil
}

func isNarrow(dtype tensor.DType) bool { return dtype == tensor.Float16 || dtype == tensor.BFloat16 }

func widens(op program.Op) bool {
	switch op.(type) {
	case program.MatMul, program.Conv, program.ConvInputGrad, program.ConvKernelGrad,
		program.Pool, program.MaxPoolGrad, program.AvgPoolGrad, program.Resize, program.ResizeGrad,
		program.Slice, program.Concat, program.Transpose:
		return true
	}
	return false
}

// operandTypes lists what a kernel takes as operand i, counted through the inputs and then the outputs.
// It is nil if any type will do.
func operandTypes(op program.Op, i int) []tensor.DType {
	floats, ints := []tensor.DType{tensor.Float32}, []tensor.DType{tensor.Int32}
	switch op.(type) {
	case program.Map, program.Reduce:
		return nil
	case program.Gather, program.Scatter:
		return [][]tensor.DType{floats, ints, floats}[i]
	case program.Random:
		return [][]tensor.DType{ints, ints, floats}[i]
	case program.Round:
		return [][]tensor.DType{floats, ints, ints, {tensor.Float16, tensor.BFloat16}}[i]
	case program.Accumulate:
		return [][]tensor.DType{floats, {tensor.Float64}}[i]
	}
	return floats
}
