package executor

import (
	"errors"
	"slices"

	"github.com/pipe/pipe/internal/kernel/formula"
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Target tells the passes what the CPU's kernels take.
func Target() program.Target { return program.Target{Supports: supports, Activations: true} }

// A formula is interpreted a block at a time, with a block for each term and a stream of memory for each input. Beyond
// these limits the blocks leave the first-level cache, and two passes are faster than one.
const (
	mostInputs = 8
	mostTerms  = 48
)

func supports(instr *program.Instr) bool {
	switch op := instr.Op.(type) {
	case program.Map:
		return len(instr.In) <= mostInputs && len(op.Formula) <= mostTerms
	case program.Reduce:
		return len(instr.In) <= mostInputs && !slices.ContainsFunc(op.Parts, func(part program.Part) bool {
			return len(part.Formula) > mostTerms || part.Fold == program.Keep || part.Fold == program.ArgMax && len(op.Parts) > 1
		})
	case program.Moments:
		return formula.MomentsPay(op, instr.In[0].Shape) && instr.Out[0].DType == tensor.Float32 && instr.Out[1].DType == tensor.Float32
	case program.MatMul:
		return supportsEpilogue(instr)
	case program.Conv:
		return supportsConv(instr, op.Convolution)
	case program.ConvInputGrad:
		return supportsConv(instr, op.Convolution)
	case program.ConvKernelGrad:
		return supportsConv(instr, op.Convolution)
	case program.Attention, program.AttentionGrad:
		return true
	case program.Composite, program.MaxPoolArgmax, program.MaxUnpool:
		return false
	}
	return true
}

func supportsConv(instr *program.Instr, c program.Convolution) bool {
	return supportsEpilogue(instr) && !c.FiltersFirst
}

func supportsEpilogue(instr *program.Instr) bool {
	_, ok := gemm.LinksOf(instr.Op, program.Types(instr.In), instr.Out[0].Shape)
	return ok
}

// halfType gives the 16-bit type of the operands that must be converted for a float32 kernel, if there are any.
func halfType(instr program.Instr) (half tensor.DType, err error) {
	if precision := instr.Op.Precision(); precision != program.Product && precision != program.Move {
		return tensor.Invalid, nil
	}
	switch instr.Op.(type) {
	case program.Attention, program.AttentionGrad: // They convert each tile as they pack it.
		return tensor.Invalid, nil
	}
	for _, v := range slices.Concat(instr.In, instr.Out) {
		switch {
		case !program.IsHalf(v.DType):
		case half == tensor.Invalid:
			half = v.DType
		case half != v.DType:
			return tensor.Invalid, errors.New("its operands are in both 16-bit types")
		}
	}
	return half, nil
}
