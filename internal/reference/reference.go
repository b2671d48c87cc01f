// Package reference defines every op of a program in the plainest Go. It is the oracle that the fast back ends
// are tested against, so it is slow, and sums in float64.
package reference

import (
	"fmt"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Run applies op to in, and stores its results in out.
func Run(op program.Op, in, out []tensor.Tensor) {
	switch op := op.(type) {
	case program.Map:
		tensor.Convert(out[0], tensor.Of(evaluate(op.Formula, in, out[0].Shape)))
	case program.Reduce:
		store(out[0], reduce(op, in))
	case program.LogSoftmax:
		store(out[0], logSoftmax(in[0]))
	case program.MatMul:
		store(out[0], finish(op.Epilogue, matMul(op, in[0], in[1], out[0].Shape), in[2:]))
	case program.Conv:
		store(out[0], finish(op.Epilogue, conv(op, in[0], in[1], out[0].Shape), in[2:]))
	case program.ConvInputGrad:
		store(out[0], finish(op.Epilogue, convInputGrad(op, in[0], in[1], out[0].Shape), in[2:]))
	case program.ConvKernelGrad:
		store(out[0], convKernelGrad(op, in[0], in[1], out[0].Shape))
	case program.Pool:
		store(out[0], pool(op, in[0], out[0].Shape))
	case program.MaxPoolGrad:
		store(out[0], maxPoolGrad(op, in[0], in[1]))
	case program.AvgPoolGrad:
		store(out[0], avgPoolGrad(op, in[0], out[0].Shape))
	case program.Resize:
		store(out[0], resize(in[0], out[0].Shape))
	case program.ResizeGrad:
		store(out[0], resizeGrad(in[0], out[0].Shape))
	case program.Slice:
		store(out[0], slice(op, in[0], out[0].Shape))
	case program.Concat:
		store(out[0], concat(in))
	case program.Transpose:
		store(out[0], transpose(in[0]))
	case program.Gather:
		store(out[0], gather(in[0], in[1]))
	case program.Scatter:
		store(out[0], scatter(in[0], in[1], out[0].Shape))
	case program.Random:
		store(out[0], uniform(op, in[0], in[1], out[0].Shape))
	case program.Round:
		round(op, in, out[0])
	case program.Accumulate:
		store(out[0], accumulate(in[0], out[0]))
	case program.Update:
		update(op, in, out)
	default:
		panic(fmt.Sprintf("reference: unknown op %T", op))
	}
}

// RunProgram runs every instruction of p over regions held in host memory.
func RunProgram(p *program.Program, regions *[program.Regions][]byte) {
	find := func(values []program.Value) []tensor.Tensor {
		tensors := make([]tensor.Tensor, len(values))
		for i, v := range values {
			tensors[i] = v.In(regions)
		}
		return tensors
	}
	for _, instr := range p.Instrs {
		Run(instr.Op, find(instr.In), find(instr.Out))
	}
}

// load copies a tensor's values, whatever their type.
func load(t tensor.Tensor) []float64 { return tensor.View[float64](t.As(tensor.Float64).Data) }

func store(dst tensor.Tensor, values []float64) { tensor.Convert(dst, tensor.Of(values)) }
