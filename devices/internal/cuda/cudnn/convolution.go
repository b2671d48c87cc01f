package cudnn

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/devices/internal/cuda/library"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// pass is one of the three operations on a convolution of x by w into y, with the names of its attributes.
type pass struct{ kind, alpha, beta, convolution, x, w, y int32 }

var (
	forward    = pass{forwardKind, forwardAlpha, forwardBeta, forwardConvolution, forwardX, forwardW, forwardY}
	inputGrad  = pass{inputGradKind, inputGradAlpha, inputGradBeta, inputGradConvolution, inputGradX, inputGradW, inputGradY}
	kernelGrad = pass{kernelGradKind, kernelGradAlpha, kernelGradBeta, kernelGradConvolution, kernelGradX, kernelGradW, kernelGradY}
)

// Epilogues leaves out a ReLU with no bias, and anything after a gradient: cuDNN compiles those at run time.
func (*cudnn) Epilogues(op program.Op) []program.Steps {
	switch op.(type) {
	case program.Conv:
		return []program.Steps{{}, {Bias: true}, {Bias: true, ReLU: true}}
	case program.ConvInputGrad, program.ConvKernelGrad, program.Attention, program.AttentionGrad:
		return []program.Steps{{}}
	}
	return nil
}

// convolution is a call in cuDNN's terms. The groups follow from the shapes.
type convolution struct {
	pass          pass
	op            program.Convolution
	epilogue      program.Steps
	x, w, y       kernels.Operand
	xAt, wAt, yAt int // their positions among the inputs and the result
}

func convolutionOf(call kernels.Call) convolution {
	in, out, epilogue := call.In, call.Out[0], library.StepsOf(call)
	switch op := call.Op.(type) {
	case program.Conv:
		return convolution{forward, op.Convolution, epilogue, in[0], in[1], out, 0, 1, len(in)}
	case program.ConvInputGrad:
		return convolution{inputGrad, op.Convolution, epilogue, out, in[1], in[0], len(in), 1, 0}
	}
	return convolution{kernelGrad, call.Op.(program.ConvKernelGrad).Convolution, epilogue, in[0], out, in[1], 0, len(in), 1}
}

// checkConvolution wants what program.Target.ConvLibrary asks of the compiler.
func checkConvolution(call kernels.Call) error {
	if c := convolutionOf(call); !c.op.FiltersFirst {
		return errors.New("cuDNN is given only convolutions with the kernel's filters first")
	}
	for _, in := range call.In {
		if out := call.Out[0]; in.DType != out.DType {
			return fmt.Errorf("cuDNN has no precompiled engine that takes %v and gives %v", in.DType, out.DType)
		}
	}
	return nil
}

// paddingAfter gives the padding at the end of an axis. Where several give y's size it takes the one at the
// start, since few engines take uneven padding.
func (c convolution) paddingAfter(axis int) int {
	w, x, y := c.op.Window, program.Volume(c.x.Shape), program.Volume(c.y.Shape)
	least := (y[1+axis]-1)*w.Stride[axis] + (w.Size[axis]-1)*w.Dilation[axis] + 1 - w.Pad[axis] - x[1+axis]
	if w.Pad[axis] >= least && w.Pad[axis] < least+w.Stride[axis] {
		return w.Pad[axis]
	}
	return max(least, 0)
}

// convolution describes a call, with its epilogue.
func (g *graph) convolution(call kernels.Call) {
	c := convolutionOf(call)
	g.doing = "convolving"
	x := g.operand(c.xAt, image(c.x.Type))
	w := g.operand(c.wAt, image(c.w.Type))
	y := g.operand(c.yAt, image(c.y.Type))
	product, biased := y, y
	between := image(tensor.Type{DType: tensor.Float32, Shape: c.y.Shape})
	if c.epilogue.Bias {
		product = g.virtual(between)
	}
	if c.epilogue.ReLU {
		biased = g.virtual(between)
	}
	window, first := c.op.Window, program.Height
	if len(c.x.Shape) == 5 {
		first = program.Depth
	}
	after := []int{c.paddingAfter(program.Depth), c.paddingAfter(program.Height), c.paddingAfter(program.Width)}
	function := g.describe(convolutionKind,
		with(convolutionType, ofDataType, int32(float)),
		with(convolutionMode, ofMode, int32(crossCorrelation)),
		with(convolutionAxes, ofInt64, len(after[first:])),
		with(convolutionBefore, ofInt64, window.Pad[first:]...),
		with(convolutionAfter, ofInt64, after[first:]...),
		with(convolutionDilation, ofInt64, window.Dilation[first:]...),
		with(convolutionStride, ofInt64, window.Stride[first:]...))
	g.add(c.pass.kind, x.as(c.pass.x), w.as(c.pass.w), product.as(c.pass.y),
		with(c.pass.convolution, ofDescriptor, function),
		with(c.pass.alpha, ofFloat, float32(1)),
		with(c.pass.beta, ofFloat, float32(0)))
	if c.epilogue.Bias {
		shape := slices.Repeat(tensor.Shape{1}, len(c.y.Shape)).With(-1, c.y.Shape.Last())
		bias := g.operand(2, image(tensor.Type{DType: c.y.DType, Shape: shape}))
		g.pointwise(add, biased, product, bias)
	}
	if c.epilogue.ReLU {
		g.pointwise(relu, y, biased)
	}
}

// image is a dense NHWC or NDHWC tensor, where a sequence is an image of one row. cuDNN lists the channels second,
// whatever their stride.
func image(t tensor.Type) layout {
	shape := t.Shape
	if len(shape) == 3 {
		shape = slices.Insert(slices.Clone(shape), 1, 1)
	}
	l := dense(dataTypes[t.DType], shape...)
	for axis := len(shape) - 1; axis > 1; axis-- {
		l = l.swap(axis, axis-1)
	}
	return l
}
