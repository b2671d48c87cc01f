package program

import (
	"fmt"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

// Op is one of the types in this file. Every device implements them all, and package reference defines each
// exactly. An op holds only what the shapes of its operands do not tell.
//
// Operands are Float32 unless the op says otherwise, no axis has length 0, and images are [N, H, W, C].
//
// Some may instead be narrow, that is Float16 or BFloat16, with one such type in an instruction. A product (MatMul or
// a convolution) may have both its factors and its gate narrow, and then its output too, or not; a bias never is. The
// ops that move or pool values, from Pool to Transpose, may have all their operands narrow. Either way the arithmetic
// is in float32, and each result is rounded once, to the nearest.
type Op interface {
	fmt.Stringer
	op()
}

// Map computes a formula at each element of its one output. The inputs broadcast to the output's shape.
// Inputs and output may be of any type: values convert as tensor.Convert does, and the formula works in float32.
// The output may be the very buffer of an input that has its shape and type.
type Map struct{ Formula Formula }

// Reduce computes a formula over Shape, as Map does, and folds axes From to To-1 of the result.
// Its output holds the other axes in order, under any shape.
type Reduce struct {
	Fold     Fold
	Formula  Formula
	Shape    tensor.Shape
	From, To int
}

// Split gives the number of elements before, in and after the folded axes.
func (r Reduce) Split() (outer, folded, inner int) {
	return r.Shape[:r.From].Size(), r.Shape[r.From:r.To].Size(), r.Shape[r.To:].Size()
}

// Fold is a way to make one number of many.
type Fold uint8

// The folds. Largest and Smallest give NaN if any value is NaN. ArgMax gives the position of the first largest
// value, where NaN counts as -Inf.
const (
	Sum Fold = iota
	Largest
	Smallest
	ArgMax
)

// LogSoftmax is x - log(Σ exp(x)) along the last axis.
type LogSoftmax struct{}

// Epilogue finishes a product while it is still in registers. Its steps apply in the order of its fields, and
// the operands that they need follow the op's own, in the same order.
type Epilogue struct {
	Bias bool // adds a vector along the last axis
	ReLU bool // zeroes negative values, and keeps NaN
	Gate bool // zeroes the result unless a tensor of its size is above 0 there: the gradient of a ReLU
}

// MatMul multiplies a [..., M, K] by b [..., K, N], either of which may be stored transposed.
// The leading axes of each are the output's, or are absent: that matrix then serves the whole batch.
type MatMul struct {
	TransposeA, TransposeB bool
	Epilogue
}

// Window slides over the height and width of an image. At tap k, output position o meets
// input position o·Stride - Pad + k·Dilation, which may lie outside the image at either end.
type Window struct{ Size, Stride, Dilation, Pad [2]int }

// Conv convolves x [N, H, W, C] with a kernel [h, w, C/Groups, F] into y [N, H', W', F].
type Conv struct {
	Window
	Groups int
	Epilogue
}

// ConvInputGrad takes dy and the kernel of a Conv, and gives dx. It is also the transposed convolution.
type ConvInputGrad Conv

// ConvKernelGrad takes x and dy of a Conv, and gives the gradient of its kernel.
type ConvKernelGrad struct {
	Window
	Groups int
}

// Pool takes the largest value (NaN if there is one), or the mean, of the part of each window that lies inside
// the image. Dilation is 1.
type Pool struct {
	Window
	Average bool
}

// MaxPoolGrad takes x and dy of a Pool, and gives dx. A window's gradient goes to its first largest value in row
// order, where NaN counts as -Inf. With Gate, dx is zero unless x is above 0.
type MaxPoolGrad struct {
	Window
	Gate bool
}

// AvgPoolGrad takes dy of an averaging Pool, and gives dx.
type AvgPoolGrad struct{ Window }

// Resize scales images to the output's size bilinearly, with pixel centres at halves and edges repeated.
type Resize struct{}

// ResizeGrad takes dy of a Resize, and gives dx.
type ResizeGrad struct{}

// Slice gives out[i] = in[i+Start] on each axis, and zero where that lies outside: so it also pads.
type Slice struct{ Start []int }

// Concat joins its inputs along the last axis.
type Concat struct{}

// Transpose swaps the last two axes.
type Transpose struct{}

// Gather takes a table [V, D] and Int32 indices [...], and gives their rows [..., D].
// An index outside the table gives zeros.
type Gather struct{}

// Scatter takes rows [..., D] and Int32 indices [...], and gives the table [V, D] that holds the sum of the rows
// at each index, added in order. An index outside the table is left out.
type Scatter struct{}

// Random takes two Int32 scalars, step and place, and fills its output [N, ...] from [0, 1):
// element i of sample n is Key.With(step).With(place+n).Float32(i).
type Random struct{ Key random.Key }

// Round takes x and the Int32 scalars step and place, and stores x in a narrow type at random, without bias. Element i
// goes to its neighbour further from zero if Key.With(step).With(place).Float32(i) is below the share of the gap
// between its neighbours that it has crossed. Beyond the type's largest finite value it rounds to the nearest.
type Round struct{ Key random.Key }

// Accumulate adds its input to its output, which is Float64 and of the same size.
type Accumulate struct{}

// Update is one optimizer step on one tensor. It takes the gradient and the scalars rate, scale, decay and apply,
// and changes its outputs in place: the weights, then the rule's slots. If apply is 0 it does nothing. Otherwise
// g is the gradient times scale, w first loses decay·w, and then the rule acts.
type Update struct {
	Rule                  Rule
	Beta1, Beta2, Epsilon float64
}

// Rule is the formula of an Update.
type Rule uint8

// The rules, with their slots in order.
const (
	SGD      Rule = iota // w -= rate·g
	Momentum             // v = Beta1·v - rate·g; w += v
	Nesterov             // v = Beta1·v - rate·g; w += Beta1·v - rate·g
	Adam                 // m += (1-Beta1)(g - m); v += (1-Beta2)(g² - v); w -= rate·m/(√v + Epsilon)
	RMSProp              // v += (1-Beta2)(g² - v); w -= rate·g/√(v + Epsilon)
)

func (Map) op()            {}
func (Reduce) op()         {}
func (LogSoftmax) op()     {}
func (MatMul) op()         {}
func (Conv) op()           {}
func (ConvInputGrad) op()  {}
func (ConvKernelGrad) op() {}
func (Pool) op()           {}
func (MaxPoolGrad) op()    {}
func (AvgPoolGrad) op()    {}
func (Resize) op()         {}
func (ResizeGrad) op()     {}
func (Slice) op()          {}
func (Concat) op()         {}
func (Transpose) op()      {}
func (Gather) op()         {}
func (Scatter) op()        {}
func (Random) op()         {}
func (Round) op()          {}
func (Accumulate) op()     {}
func (Update) op()         {}
