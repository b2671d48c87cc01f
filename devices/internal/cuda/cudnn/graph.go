package cudnn

import (
	"slices"
	"unsafe"

	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/internal/tensor"
)

// graph describes what one call computes, as operations on tensors. cuDNN recognises the whole as one of its kernels.
type graph struct {
	*builder
	doing      string // for messages
	mayCompile bool   // whether an engine that compiles at run time will do

	operations   []uintptr
	tensors      int
	bindings     []binding
	scratchBytes int // of the tensors that lie before the engine's own workspace
}

// binding says where a tensor that is not virtual lies.
type binding struct {
	id      int
	address func(kernels.Call) uintptr
}

var dataTypes = map[tensor.DType]int32{tensor.Float32: float, tensor.Float16: half, tensor.BFloat16: bfloat}

// layout is a tensor's type, and where its elements lie.
type layout struct {
	dataType      int32
	rank          int
	axes, strides [5]int
}

func dense(dataType int32, axes ...int) layout {
	l := layout{dataType: dataType, rank: len(axes)}
	copy(l.axes[:], axes)
	for i := range axes {
		l.strides[i] = tensor.Shape(axes[i+1:]).Size()
	}
	return l
}

func (l layout) shape() tensor.Shape { return l.axes[:l.rank] }

// swap is the same memory, with two axes exchanged.
func (l layout) swap(i, j int) layout {
	l.axes[i], l.axes[j], l.strides[i], l.strides[j] = l.axes[j], l.axes[i], l.strides[j], l.strides[i]
	return l
}

func (l layout) of(dataType int32) layout {
	l.dataType = dataType
	return l
}

// value is a tensor of a graph.
type value struct {
	layout
	descriptor uintptr
}

func (v value) as(name int32) attribute { return with(name, ofDescriptor, v.descriptor) }

// tensor describes a tensor, which is virtual if it has no address.
func (g *graph) tensor(l layout, address func(kernels.Call) uintptr, more ...attribute) value {
	if g.tensors++; address != nil {
		g.bindings = append(g.bindings, binding{g.tensors, address})
	}
	return value{l, g.describe(tensorKind, append(more,
		with(tensorType, ofDataType, l.dataType),
		with(tensorAxes, ofInt64, l.shape()...),
		with(tensorStrides, ofInt64, l.strides[:l.rank]...),
		with(tensorID, ofInt64, g.tensors),
		with(tensorVirtual, ofBool, address == nil),
		with(tensorAlignment, ofInt64, 16))...)}
}

// virtual holds values that pass from one operation to the next within a kernel, and are never stored.
func (g *graph) virtual(l layout) value { return g.tensor(l, nil) }

// operand is one of the call's inputs, or after those one of its results.
func (g *graph) operand(at int, l layout) value {
	return g.tensor(l, func(call kernels.Call) uintptr { return slices.Concat(call.In, call.Out)[at].Address })
}

// scratch is a dense float32 tensor that passes from one of an engine's kernels to the next.
func (g *graph) scratch(axes tensor.Shape) value {
	offset := uintptr(g.scratchBytes)
	g.scratchBytes += tensor.Align(axes.Size() * tensor.Float32.Size())
	return g.tensor(dense(float, axes...), func(call kernels.Call) uintptr { return call.Scratch + offset })
}

// scalar is a constant, which cuDNN reads from the host's memory as a call is queued.
func (g *graph) scalar(x float32) value {
	memory := tensor.Of([]float32{0}, 1).Clone() // on the heap, where it never moves, and aligned
	memory.Float32s()[0] = x
	return g.tensor(dense(float, 1, 1, 1, 1), func(kernels.Call) uintptr { return uintptr(unsafe.Pointer(&memory.Data[0])) },
		with(tensorByValue, ofBool, true))
}

func (g *graph) locate(call kernels.Call) (ids []int, addresses []uintptr) {
	for _, b := range g.bindings {
		ids, addresses = append(ids, b.id), append(addresses, b.address(call))
	}
	return ids, addresses
}

func (g *graph) add(kind int32, attributes ...attribute) {
	g.operations = append(g.operations, g.describe(kind, attributes...))
}

func (g *graph) finish() uintptr {
	return g.describe(graphKind, append([]attribute{with(graphOperations, ofDescriptor, g.operations...)}, g.cudnn.cardOfGraph...)...)
}

// pointwise computes y from up to three inputs, element by element.
func (g *graph) pointwise(mode int32, y value, in ...value) value {
	settings := []attribute{with(pointwiseType, ofDataType, int32(float))}
	switch mode {
	case relu: // The fast engines do not promise to keep NaN even so, and the device tests each plan.
		settings = append(settings, with(pointwiseNaN, ofNaNMode, int32(keepNaN)))
	case atLeast:
		settings[0] = with(pointwiseType, ofDataType, int32(boolean))
	}
	return g.elementwise(mode, settings, y, in...)
}

// apply is pointwise into a virtual tensor of the first input's shape.
func (g *graph) apply(mode int32, in ...value) value {
	return g.pointwise(mode, g.virtual(dense(float, in[0].shape()...)), in...)
}

// indices gives each element of x its position along an axis.
func (g *graph) indices(x value, axis int) value {
	settings := []attribute{with(pointwiseType, ofDataType, int32(float)), with(pointwiseAxis, ofInt64, axis)}
	return g.elementwise(index, settings, g.virtual(x.of(integer)), x)
}

func (g *graph) elementwise(mode int32, settings []attribute, y value, in ...value) value {
	function := g.describe(pointwiseKind, append(settings, with(pointwiseMode, ofPointwiseMode, mode))...)
	attributes := []attribute{with(pointwiseFunction, ofDescriptor, function), y.as(pointwiseY)}
	for i, x := range in {
		attributes = append(attributes, x.as([]int32{pointwiseX, pointwiseB, pointwiseT}[i]))
	}
	g.add(pointwiseOperationKind, attributes...)
	return y
}

// matMul multiplies the matrices along the last two axes.
func (g *graph) matMul(y, a, b value) value {
	function := g.describe(matMulKind, with(matMulType, ofDataType, int32(float)))
	g.add(matMulOperationKind, with(matMulFunction, ofDescriptor, function), a.as(matMulA), b.as(matMulB), y.as(matMulC))
	return y
}

// reduce folds the axes on which y is shorter than x.
func (g *graph) reduce(mode int32, y, x value) value {
	function := g.describe(reductionKind, with(reductionType, ofDataType, int32(float)), with(reductionMode, ofReduction, mode))
	g.add(reductionOperationKind, with(reductionFunction, ofDescriptor, function), x.as(reductionX), y.as(reductionY))
	return y
}

// transpose is a view of x's matrices, transposed, and converted to a type.
func (g *graph) transpose(x value, dataType int32) value {
	y := g.virtual(x.swap(2, 3).of(dataType))
	g.add(reshapeKind, x.as(reshapeX), y.as(reshapeY))
	return y
}
