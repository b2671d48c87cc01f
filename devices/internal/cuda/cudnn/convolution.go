package cudnn

import (
	"errors"
	"fmt"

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

// The tensors' identities in a graph. The last two are virtual: they are never stored.
const (
	idX = iota + 1
	idW
	idY
	idBias
	idProduct
	idBiased
)

// Epilogues leaves out a ReLU with no bias, and anything after a gradient: cuDNN compiles those at run time.
func (*cudnn) Epilogues(op program.Op) []program.Steps {
	switch op.(type) {
	case program.Conv:
		return []program.Steps{{}, {Bias: true}, {Bias: true, ReLU: true}}
	case program.ConvInputGrad, program.ConvKernelGrad:
		return []program.Steps{{}}
	}
	return nil
}

// convolution is a call in cuDNN's terms. The groups follow from the shapes.
type convolution struct {
	pass     pass
	op       program.Convolution
	epilogue program.Steps
	x, w, y  kernels.Operand
}

func convolutionOf(call kernels.Call) convolution {
	in, out, epilogue := call.In, call.Out[0], library.StepsOf(call)
	switch op := call.Op.(type) {
	case program.Conv:
		return convolution{forward, op.Convolution, epilogue, in[0], in[1], out}
	case program.ConvInputGrad:
		return convolution{inputGrad, op.Convolution, epilogue, out, in[1], in[0]}
	}
	return convolution{kernelGrad, call.Op.(program.ConvKernelGrad).Convolution, epilogue, in[0], out, in[1]}
}

// checkForm wants what program.Target.ConvLibrary asks of the compiler.
func checkForm(call kernels.Call) error {
	if c := convolutionOf(call); !c.op.FiltersFirst || len(c.x.Shape) != 4 {
		return errors.New("cuDNN is given only convolutions of images, with the kernel's filters first")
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
	w := c.op.In2D()
	least := (c.y.Shape[1+axis]-1)*w.Stride[axis] + (w.Size[axis]-1)*w.Dilation[axis] + 1 - w.Pad[axis] - c.x.Shape[1+axis]
	if w.Pad[axis] >= least && w.Pad[axis] < least+w.Stride[axis] {
		return w.Pad[axis]
	}
	return max(least, 0)
}

// graph describes the convolution and its epilogue.
func (b *builder) graph(c convolution) uintptr {
	y := b.stored(idY, c.y.Type)
	product, biased := y, y
	if c.epilogue.Bias {
		product = b.virtual(idProduct, c.y.Shape)
	}
	if c.epilogue.ReLU {
		biased = b.virtual(idBiased, c.y.Shape)
	}
	operations := []uintptr{b.convolve(c, product)}
	if c.epilogue.Bias {
		bias := b.stored(idBias, tensor.Type{DType: c.y.DType, Shape: tensor.Shape{1, 1, 1, c.y.Shape.Last()}})
		operations = append(operations, b.pointwise(add, product, biased, with(pointwiseB, ofDescriptor, bias)))
	}
	if c.epilogue.ReLU {
		operations = append(operations, b.pointwise(relu, biased, y))
	}
	return b.describe(graphKind, append([]attribute{with(graphOperations, ofDescriptor, operations...)}, b.cudnn.cardOfGraph...)...)
}

func (b *builder) convolve(c convolution, y uintptr) uintptr {
	w := c.op.In2D()
	window := b.describe(convolutionKind,
		with(convolutionType, ofDataType, int32(float)),
		with(convolutionMode, ofMode, int32(crossCorrelation)),
		with(convolutionAxes, ofInt64, 2),
		with(convolutionBefore, ofInt64, w.Pad[:]...),
		with(convolutionAfter, ofInt64, c.paddingAfter(0), c.paddingAfter(1)),
		with(convolutionDilation, ofInt64, w.Dilation[:]...),
		with(convolutionStride, ofInt64, w.Stride[:]...))
	return b.describe(c.pass.kind,
		with(c.pass.x, ofDescriptor, b.stored(idX, c.x.Type)),
		with(c.pass.w, ofDescriptor, b.stored(idW, c.w.Type)),
		with(c.pass.y, ofDescriptor, y),
		with(c.pass.convolution, ofDescriptor, window),
		with(c.pass.alpha, ofFloat, float32(1)),
		with(c.pass.beta, ofFloat, float32(0)))
}

// pointwise describes an elementwise operation from x to y. It asks for NaN to be kept, but the fast engines do not
// promise that, so the device tests each plan.
func (b *builder) pointwise(mode int32, x, y uintptr, operands ...attribute) uintptr {
	function := b.describe(pointwiseKind,
		with(pointwiseMode, ofPointwiseMode, mode),
		with(pointwiseType, ofDataType, int32(float)),
		with(pointwiseNaN, ofNaNMode, int32(keepNaN)))
	return b.describe(pointwiseOperationKind, append(operands,
		with(pointwiseFunction, ofDescriptor, function),
		with(pointwiseX, ofDescriptor, x),
		with(pointwiseY, ofDescriptor, y))...)
}

var dataTypes = map[tensor.DType]int32{tensor.Float32: float, tensor.Float16: half, tensor.BFloat16: bfloat}

func (b *builder) stored(id int, t tensor.Type) uintptr {
	return b.tensor(id, dataTypes[t.DType], t.Shape, false)
}

// virtual describes float32 values that pass from one operation to the next within a kernel.
func (b *builder) virtual(id int, s tensor.Shape) uintptr { return b.tensor(id, float, s, true) }

// tensor describes a dense NHWC tensor. cuDNN lists axes as NCHW, whatever their strides.
func (b *builder) tensor(id int, dataType int32, s tensor.Shape, virtual bool) uintptr {
	return b.describe(tensorKind,
		with(tensorType, ofDataType, dataType),
		with(tensorAxes, ofInt64, s[0], s[3], s[1], s[2]),
		with(tensorStrides, ofInt64, s[1:].Size(), 1, s[2:].Size(), s[3]),
		with(tensorID, ofInt64, id),
		with(tensorVirtual, ofBool, virtual),
		with(tensorAlignment, ofInt64, 16))
}
