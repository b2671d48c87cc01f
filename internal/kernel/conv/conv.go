// Package conv runs convolutions on the CPU: the forward pass, and the gradients of the input and of the kernel.
// It does the job that oneDNN does for PyTorch.
//
// Each pass has a direct form, which serves every shape, and Winograd's forms for kernels of several taps, with a stride or a
// dilation too. A model of their costs chooses. All are made of gemm.Products. The order of each sum depends on the shapes alone.
package conv

import (
	"fmt"
	"math"

	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// New plans a Conv, ConvInputGrad or ConvKernelGrad for a team of the given number of threads.
//
// A limit above 0 bounds the bytes of scratch. New chooses the cheapest form that fits within it on one thread, so that
// the number of threads never changes the result. It then uses as many threads as fit. If no form fits, it returns
// the plan that needs the least scratch.
func New(level isa.Level, threads, limit int, op program.Op, a, b, out tensor.Shape) gemm.Kernel {
	p := newProblem(level, 1, op, a, b, out)
	if limit > 0 {
		p.maxScratch = limit / tensor.Float32.Size()
	}
	form := problem.cheapest
	if form(p).ScratchLen() > p.maxScratch {
		form = problem.leanPlan
	}
	for p.workers.threads = max(threads, 1); ; p.workers.threads-- {
		if plan := form(p); plan.ScratchLen() <= p.maxScratch || p.workers.threads == 1 {
			return plan
		}
	}
}

func newProblem(level isa.Level, threads int, op program.Op, a, b, out tensor.Shape) problem {
	p := problem{level: level, maxScratch: math.MaxInt, workers: workerPool{threads: threads}}
	var c program.Convolution
	switch op := op.(type) {
	case program.Conv:
		c, p.src, p.dst = op.Convolution, newVolumes(a), newVolumes(out)
	case program.ConvInputGrad:
		c, p.src, p.dst, p.transposed = op.Convolution, newVolumes(a), newVolumes(out), true
	case program.ConvKernelGrad:
		c, p.src, p.dst, p.kernelGrad = op.Convolution, newVolumes(a), newVolumes(b), true
	default:
		panic(fmt.Sprintf("conv: %T is not a convolution", op))
	}
	p.window, p.groups = c.Window, c.Groups
	p.foldBatch()
	return p.within(gemm.Span{Len: p.dst.h}, gemm.Span{Len: p.dst.w})
}
