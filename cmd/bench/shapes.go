package main

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/kernel/conv"
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// A kernel is a product or one pass of a convolution, at fixed shapes.
type kernel struct {
	name            string
	op              program.Op
	a, b, out       tensor.Shape
	multiplications int
}

// mainKernels are two large products, and the shapes that take most of the workloads' time.
func mainKernels() []kernel {
	return slices.Concat(
		[]kernel{
			product("large", 1024, 1024, 1024),
			product("large", 2048, 2048, 2048),
			product("mlp", 128, 784, 512),
			product("lgamma", 400, 800, 400),
		},
		layer{workload: "cnn", batch: 128, size: 13, in: 32, out: 64, stride: 1}.passes(),
		layer{workload: "unet", batch: 4, size: 64, in: 32, out: 32, stride: 1, pad: 1}.passes(),
		layer{workload: "unet-infer", batch: 1, size: 138, in: 256, out: 256, stride: 1}.passes()[:1],
		layer{workload: "resnet18", batch: 32, size: 16, in: 64, out: 128, stride: 2, pad: 1}.passes(),
	)
}

func (k kernel) plan(threads int) gemm.Kernel {
	if op, ok := k.op.(program.MatMul); ok {
		return gemm.New(isa.Best(), threads, op, k.a, k.b, k.out)
	}
	return conv.New(isa.Best(), threads, 0, k.op, k.a, k.b, k.out)
}

func product(workload string, m, k, n int) kernel {
	name := fmt.Sprintf("%s: product %d×%d×%d", workload, m, k, n)
	return kernel{name, program.MatMul{}, tensor.Shape{m, k}, tensor.Shape{k, n}, tensor.Shape{m, n}, m * k * n}
}

// A layer is a 3×3 convolution of square images.
type layer struct {
	workload                          string
	batch, size, in, out, stride, pad int
}

// passes gives the forward pass, and then the two gradients.
func (l layer) passes() []kernel {
	const taps = 3
	window := program.CubicWindow(2, taps, l.stride, 1, l.pad)
	side := (l.size+2*l.pad-taps)/l.stride + 1
	x, y := tensor.Shape{l.batch, l.size, l.size, l.in}, tensor.Shape{l.batch, side, side, l.out}
	weights := tensor.Shape{taps, taps, l.in, l.out}

	name := fmt.Sprintf("%s: conv %d×%d², %d→%d, stride %d, ", l.workload, l.batch, l.size, l.in, l.out, l.stride)
	work := l.batch * side * side * taps * taps * l.in * l.out
	return []kernel{
		{name + "forward", program.Conv{Convolution: program.Convolution{Window: window, Groups: 1}}, x, weights, y, work},
		{name + "input gradient", program.ConvInputGrad{Convolution: program.Convolution{Window: window, Groups: 1}}, y, weights, x, work},
		{name + "kernel gradient", program.ConvKernelGrad{Convolution: program.Convolution{Window: window, Groups: 1}}, x, y, weights, work},
	}
}
