package cudnn

import (
	"github.com/pipe/pipe/devices/internal/cuda/kernels"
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

// The tensors' identities in a graph.
const (
	idX = iota + 1
	idW
	idY
)

// convolution is a call in cuDNN's terms. The groups follow from the shapes.
type convolution struct {
	pass    pass
	window  program.Window2D
	x, w, y kernels.Operand
}

func convolutionOf(call kernels.Call) (c convolution, ok bool) {
	switch op := call.Op.(type) {
	case program.Conv:
		return convolution{forward, op.In2D(), call.In[0], call.In[1], call.Out[0]}, true
	case program.ConvInputGrad:
		return convolution{inputGrad, op.In2D(), call.Out[0], call.In[1], call.In[0]}, true
	case program.ConvKernelGrad:
		return convolution{kernelGrad, op.In2D(), call.In[0], call.Out[0], call.In[1]}, true
	}
	return c, false
}

// paddingAfter gives the padding at the end of an axis. Where several give y's size it takes the one at the
// start, since few engines take uneven padding.
func (c convolution) paddingAfter(axis int) int {
	w := c.window
	least := (c.y.Shape[1+axis]-1)*w.Stride[axis] + (w.Size[axis]-1)*w.Dilation[axis] + 1 - w.Pad[axis] - c.x.Shape[1+axis]
	if w.Pad[axis] >= least && w.Pad[axis] < least+w.Stride[axis] {
		return w.Pad[axis]
	}
	return max(least, 0)
}

// graph describes the convolution, with its kernel laid out as [filter, row, column, channel].
func (b *builder) graph(c convolution) uintptr {
	w := c.w.Shape
	window := b.describe(convolutionKind,
		with(convolutionType, ofDataType, int32(float)),
		with(convolutionMode, ofMode, int32(crossCorrelation)),
		with(convolutionAxes, ofInt64, 2),
		with(convolutionBefore, ofInt64, c.window.Pad[:]...),
		with(convolutionAfter, ofInt64, c.paddingAfter(0), c.paddingAfter(1)),
		with(convolutionDilation, ofInt64, c.window.Dilation[:]...),
		with(convolutionStride, ofInt64, c.window.Stride[:]...))
	operation := b.describe(c.pass.kind,
		with(c.pass.x, ofDescriptor, b.tensor(idX, c.x.DType, c.x.Shape)),
		with(c.pass.w, ofDescriptor, b.tensor(idW, c.w.DType, tensor.Shape{w[3], w[0], w[1], w[2]})),
		with(c.pass.y, ofDescriptor, b.tensor(idY, c.y.DType, c.y.Shape)),
		with(c.pass.convolution, ofDescriptor, window),
		with(c.pass.alpha, ofFloat, float32(1)),
		with(c.pass.beta, ofFloat, float32(0)))
	return b.describe(graphKind, append([]attribute{with(graphOperations, ofDescriptor, operation)}, b.cardOfGraph...)...)
}

var dataTypes = map[tensor.DType]int32{tensor.Float32: float, tensor.Float16: half, tensor.BFloat16: bfloat}

// tensor describes a dense NHWC tensor. cuDNN lists axes as NCHW, whatever their strides.
func (b *builder) tensor(id int, dtype tensor.DType, s tensor.Shape) uintptr {
	return b.describe(tensorKind,
		with(tensorType, ofDataType, dataTypes[dtype]),
		with(tensorAxes, ofInt64, s[0], s[3], s[1], s[2]),
		with(tensorStrides, ofInt64, s[1:].Size(), 1, s[2:].Size(), s[3]),
		with(tensorID, ofInt64, id),
		with(tensorAlignment, ofInt64, 16))
}
