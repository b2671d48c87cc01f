// Package params declares the one argument that each kernel takes. The same declarations in C++ are generated from
// these, so the two sides cannot differ.
package params

import (
	"math/bits"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

type (
	// Bytes is an address in device memory.
	Bytes uintptr
	// Floats is the address of float32s.
	Floats uintptr
	// Doubles is the address of float64s.
	Doubles uintptr
	// Ints is the address of int32s.
	Ints uintptr
)

// Tensor is floats of 32 bits or of 16. Kernels compute in float32, and convert on each load and store.
type Tensor struct {
	Data Bytes
	Type tensor.DType
}

// Capability is the oldest compute capability that the kernels run on, as 10·major + minor.
const Capability = 70

// Sizes that launches and kernels agree on.
const (
	Threads       = 256 // in every block
	Warp          = 32
	Lanes         = 4   // elements that a thread takes through a formula together
	TileRows      = 128 // of a product, in one block
	TransposeTile = 32
	MaxInputs     = 8
	MaxTerms      = 48
	MaxRank       = 8
	Previous      = 255 // in place of a register: the result of the term before
)

// All lists the kernels' arguments.
var All = []any{
	Map{}, Reduce{}, LogSoftmax{}, MatMul{}, Conv{}, KernelGrad{}, Result{}, Pool{}, Resize{},
	Slice{}, Place{}, Transpose{}, Lookup{}, Random{}, Round{}, Noise{}, Accumulate{}, Update{},
}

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

// Run is a stretch of axes along which an input is not broadcast.
// It adds i / Inner % Length · Stride to the position that element i reads.
type Run struct {
	Inner, Length Divisor
	Stride        int32
}

// Input is an operand of a formula. Element i reads position i of a dense one.
type Input struct {
	Data     Bytes
	Type     tensor.DType
	Dense    bool
	RunCount int32
	Runs     [MaxRank / 2]Run
}

// Term is a program.Term over registers. Its result goes to register Keep, unless that is Previous.
type Term struct {
	Code  program.Opcode
	Keep  uint8
	Args  [3]uint8
	Value float32
}

// Formula is a program.Formula with its inputs.
type Formula struct {
	Inputs    [MaxInputs]Input
	Terms     [MaxTerms]Term
	TermCount int32
}

// Map computes Count elements.
type Map struct {
	Formula Formula
	Out     Bytes
	Type    tensor.DType
	Count   int32
}

// Reduce folds [Outer, Folded, Inner] into [Outer, chunks, Inner], where a chunk is Chunk values and one row of
// the grid. A block spans Across inner positions, Along folded ones, and as many outer ones as then fit.
type Reduce struct {
	Formula              Formula
	Out                  Bytes
	Type                 tensor.DType
	Fold                 program.Fold
	Outer, Folded, Inner int32
	Chunk, Across, Along int32
	InnerBlocks          Divisor
}

// LogSoftmax works on [Rows, Columns], with Along threads to a row.
type LogSoftmax struct {
	X, Y                 Tensor
	Rows, Columns, Along int32
}

// Result is where the Count elements of a product go. With Splits, each part of the depth leaves its sums in
// Partials [Splits, Count], for another kernel to add and finish. Gate may be null, and Bias too.
type Result struct {
	Out, Gate, Partials Tensor
	Bias                Floats
	Channels            Divisor
	Count, Splits       int32
	Relu                bool
}

// Product is a batch of [Rows, Depth] × [Depth, Columns]. Each row of the grid sums Chunk of the depth.
type Product struct {
	Result                      Result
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

// Image is the shape of one sample.
type Image struct{ Height, Width, Channels Divisor }

// Patches is the matrix [pixel of To, (tap, channel of a group)] of the values that a window meets in Data.
// To.Channels is the channels of one group.
type Patches struct {
	Data          Tensor
	From, To      Image
	Rows, Columns Axis
}

// Filters is the matrix [filter of a group, (tap, channel of a group)] within a convolution's kernel.
type Filters struct {
	Data                                                              Tensor
	GroupStride, FilterStride, RowStride, ColumnStride, ChannelStride int32
}

// Conv multiplies patches by filters, a group at a time. The strides place each pixel in the result.
type Conv struct {
	Product                                     Product
	Patches                                     Patches
	Filters                                     Filters
	First, ImageStride, RowStride, ColumnStride int32
}

// KernelGrad multiplies the transposed patches by the gradient, a group at a time.
type KernelGrad struct {
	Product Product
	Patches Patches
	Grad    Matrix
}

// Pool serves pooling from X to Y, and its gradients, which go from Y to Dx. Count is the elements written.
type Pool struct {
	X, Y, Dx      Tensor
	From, To      Image
	Rows, Columns Axis
	Count         int32
	Average, Gate bool
}

// Resize serves resizing from X to Y, and its gradient from Y to X. Count is the elements written.
type Resize struct {
	X, Y     Tensor
	From, To Image
	Count    int32
}

// Cut is one axis of a slice.
type Cut struct {
	Length      Divisor
	Start, From int32
}

// Slice lists its axes from the last.
type Slice struct {
	X, Y        Tensor
	Axes        [MaxRank]Cut
	Rank, Count int32
}

// Place copies the rows of X into the wider rows of Y.
type Place struct {
	X, Y                 Tensor
	Width                Divisor
	First, Stride, Count int32
}

// Transpose works on X [..., Rows, Columns].
type Transpose struct {
	X, Y                  Tensor
	Rows, Columns         int32
	RowTiles, ColumnTiles Divisor
}

// Lookup serves both directions between Table [Entries, Width] and Rows [Count, Width].
type Lookup struct {
	Table, Rows    Tensor
	Indices        Ints
	Width          Divisor
	Entries, Count int32
}

// Random fills samples of Each elements.
type Random struct {
	Y           Tensor
	Step, Place Ints
	Key         uint64
	Each        Divisor
	Count       int32
}

// Round stores X in Y's narrow type, at random.
type Round struct {
	X, Y        Tensor
	Step, Place Ints
	Key         uint64
	Count       int32
}

// Noise fills Y from [-1, 1).
type Noise struct {
	Y     Tensor
	Key   uint64
	Count int32
}

// Accumulate adds X to Totals.
type Accumulate struct {
	X      Floats
	Totals Doubles
	Count  int32
}

// Update is a program.Update. Rest1 and Rest2 are 1-Beta1 and 1-Beta2, taken before rounding.
type Update struct {
	Gradient, Rate, Scale, Decay, Apply Floats
	Weights                             Floats
	Slots                               [2]Floats
	Beta1, Rest1, Rest2, Epsilon        float32
	Count                               int32
	Rule                                program.Rule
}
