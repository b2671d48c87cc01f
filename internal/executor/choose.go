package executor

import (
	"errors"

	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/kernel/attention"
	"github.com/pipe/pipe/internal/kernel/conv"
	"github.com/pipe/pipe/internal/kernel/formula"
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/move"
	"github.com/pipe/pipe/internal/kernel/pool"
	"github.com/pipe/pipe/internal/kernel/resize"
	"github.com/pipe/pipe/internal/kernel/train"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// machine is what kernels are chosen for.
type machine struct {
	kernel.Machine
	level        isa.Level
	scratchLimit int // bytes, or 0 for none
}

// choose plans the kernel of an instruction.
func (m machine) choose(instr program.Instr) (kernel.Plan, error) {
	if err := instr.Verify(); err != nil {
		return kernel.Plan{}, err
	}
	if !supports(&instr) {
		return kernel.Plan{}, errNoKernel
	}
	switch half, err := halfType(instr); {
	case err != nil:
		return kernel.Plan{}, err
	case half != tensor.Invalid:
		return m.chooseHalf(instr, half)
	}
	return m.chooseKernel(instr.Op, program.Types(instr.In), program.Types(instr.Out))
}

var errNoKernel = errors.New("the CPU has no kernel for it")

// chooseKernel plans an op whose operands need no widening.
func (m machine) chooseKernel(op program.Op, in, results []tensor.Type) (kernel.Plan, error) {
	out := results[0]
	switch product := op.(type) {
	case program.MatMul:
		return adapt(gemm.New(m.level, m.Threads, product, in[0].Shape, in[1].Shape, out.Shape), op, in, out), nil
	case program.Conv, program.ConvInputGrad, program.ConvKernelGrad:
		return adapt(conv.New(m.level, m.Threads, m.scratchLimit, op, in[0].Shape, in[1].Shape, out.Shape), op, in, out), nil
	}
	plan, err := chooseVector(m.Machine, m.level, op, in, results)
	plan.Name += " " + m.level.String()
	return plan, err
}

// chooseVector plans the ops that are not a single product.
func chooseVector(m kernel.Machine, level isa.Level, op program.Op, in, results []tensor.Type) (kernel.Plan, error) {
	out := results[0]
	switch op := op.(type) {
	case program.Attention:
		return attention.Forward(m, level, op, in, results), nil
	case program.AttentionGrad:
		return attention.Backward(m, level, op, in, results), nil
	case program.Map:
		return formula.Map(m, op, in, out), nil
	case program.Reduce:
		return formula.Reduce(m, op, in, results), nil
	case program.Moments:
		return formula.Moments(m, op, in[0]), nil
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
		return move.Concat(m, op, out.Shape), nil
	case program.Permute:
		return move.Permute(m, op, in[0].Shape), nil
	case program.Iota:
		return move.Iota(op, out.Shape), nil
	case program.Gather:
		return move.Gather(in[0].Shape, in[1].Shape), nil
	case program.Scatter:
		return move.Scatter(m, out.Shape, in[1].Shape), nil
	case program.Random:
		return train.Random(m, op, out.Shape), nil
	case program.Round:
		return train.Round(m, op, out), nil
	case program.Accumulate:
		return train.Accumulate(), nil
	case program.Coalesce:
		return train.Coalesce(m, op, out.Shape), nil
	case program.SparseUpdate:
		return train.SparseUpdate(m, op, out.Shape), nil
	case program.Update:
		return train.Update(m, op, out.Shape), nil
	}
	return kernel.Plan{}, errNoKernel
}

// adapt gives a product its operands, and those of its epilogue.
func adapt(k gemm.Kernel, op program.Op, in []tensor.Type, out tensor.Type) kernel.Plan {
	links, _ := gemm.LinksOf(op, in, out.Shape)
	return kernel.Plan{Name: k.Name(), ScratchLen: k.ScratchLen(), Run: func(c *kernel.Call) {
		for i := range links {
			links[i].Operand = c.Input(links[i].Input)
		}
		k.Run(c.Team, gemm.Operands{Out: c.Output(0), A: c.Input(0), B: c.Input(1), Scratch: c.Scratch, Epilogue: gemm.Epilogue{Links: links}})
	}}
}
