// Package params declares the one argument that each compiled kernel takes. The same declarations in C++ are generated from
// these, so the two sides cannot differ.
package params

import (
	"math/bits"

	"github.com/pipe/pipe/internal/tensor"
)

// Bytes is an address in device memory.
type Bytes uintptr

// Tensor is floats of 32 bits or of 16. Kernels compute in float32, and convert on each load and store.
type Tensor struct {
	Data Bytes
	Type tensor.DType
}

// Capability is the oldest compute capability that the kernels run on, as 10·major + minor.
const Capability = 70

// TileRows is the rows of a product that one block computes.
const TileRows = 128

// All lists the kernels' arguments.
var All = []any{MatMul{}, Conv{}, KernelGrad{}}

// Divisor divides numbers below 2³¹ by Value, as (high32(n·Multiplier) + n) >> Shift. A GPU has no divide instruction.
type Divisor struct {
	Value             int32
	Multiplier, Shift uint32
}

// By is the Divisor for n, which is at least 1.
func By(n int) Divisor {
	shift := bits.Len(uint(n - 1))
	return Divisor{int32(n), uint32((1<<shift-uint64(n))<<32/uint64(n) + 1), uint32(shift)}
}

// Result is where the Count elements of a product go, and the program.Steps that finish them. Bias and ReluInput may be
// null. If the depth is split, Out is [parts, Count], and another kernel adds the parts and finishes them.
type Result struct {
	Out, Bias, ReluInput Tensor
	Channels             Divisor
	Count                int32
	Relu                 bool
}

// Product is a batch of [Rows, Depth] × [Depth, Columns]. Each row of the grid sums Chunk of the depth.
// ColumnStride is the distance between two columns in the result.
type Product struct {
	Result                      Result
	ColumnStride                int32
	Rows, Columns, Depth, Chunk int32
	RowTiles, ColumnTiles       Divisor
}

// Matrix is a factor of a product. A line is a row of the left one, or a column of the right.
type Matrix struct {
	Data                                 Tensor
	BatchStride, LineStride, DepthStride int32
}

// MatMul is a product of matrices in memory.
type MatMul struct {
	Product Product
	A, B    Matrix
}

// Axis is one axis of a program.Window.
type Axis struct {
	Size, Stride  Divisor
	Dilation, Pad int32
}

// Image is the shape of one sample. Only a volume has a Depth above 1.
type Image struct{ Depth, Height, Width, Channels Divisor }

// Patches is the matrix [pixel of To, (tap, channel of a group)] of the values that a window meets in Data.
// To.Channels is the channels of one group.
type Patches struct {
	Data                  Tensor
	From, To              Image
	Planes, Rows, Columns Axis
}

// Filters is the matrix [filter of a group, (tap, channel of a group)] within a convolution's kernel.
type Filters struct {
	Data                                                                           Tensor
	GroupStride, FilterStride, PlaneStride, RowStride, ColumnStride, ChannelStride int32
}

// Conv multiplies patches by filters, a group at a time. The strides place each pixel in the result.
type Conv struct {
	Product                                                  Product
	Patches                                                  Patches
	Filters                                                  Filters
	First, ImageStride, PlaneStride, RowStride, ColumnStride int32
}

// KernelGrad multiplies the transposed patches by the gradient, a group at a time.
type KernelGrad struct {
	Product   Product
	Patches   Patches
	Grad      Matrix
	RowStride int32 // in the result
}
