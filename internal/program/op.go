package program

import (
	"fmt"

	"github.com/pipe/pipe/internal/tensor"
)

// Op is one operation on tensors. Its type is its whole declaration: the passes, the verifier and the planner learn all
// that they need from these methods. Package reference defines exactly what each op computes.
//
// An op holds only what the shapes of its operands do not tell. No axis has length 0, and channels come last.
type Op interface {
	// String is the op's name in listings.
	fmt.Stringer
	// Results checks the types of the inputs, and gives those of the results. Some ops leave a choice, such as the size
	// of a resized image, and they take it from asked, the type that is wanted of the first result.
	// It sees every 16-bit operand that the op's Precision allows as Float32.
	Results(in []tensor.Type, asked tensor.Type) ([]tensor.Type, error)
	Precision() Precision
	// FLOPs counts the multiplications and additions of a product, with a convolution counted as direct.
	// Other ops count about one for each element.
	FLOPs(in, out []tensor.Type) int
}

// Composite is an op that can be written with simpler ones. A back end that has no kernel for it runs those, and they
// also give its gradient, its reference result and its ONNX form.
type Composite interface {
	Op
	// Decompose adds the simpler ops to b, and gives the op's results.
	Decompose(b *Builder, in []Value) []Value
}

// Precision says which types an op's floating-point operands may be stored in. The arithmetic is always in float32, and
// each result is rounded once, to the nearest.
type Precision int

const (
	// Fixed operands have exactly the types that Results names.
	Fixed Precision = iota + 1
	// AnyType operands may have any type, and convert as tensor.Convert does.
	AnyType
	// Product is for matrix products, convolutions and attention, whose two factors have one type. That may be a 16-bit one, and
	// then each of the other operands may have it too.
	Product
	// Move is for ops that rearrange, pool or interpolate values. Each floating-point operand may have 16 bits.
	Move
)

// partlyFixed is an op whose Precision holds only for its first few inputs and results. The others, such as masks and
// statistics, are Fixed.
type partlyFixed interface {
	flexible() (in, out int)
}

// FixedInput reports whether an op's input i is Fixed, although the op is not.
func FixedInput(op Op, i int) bool {
	partly, ok := op.(partlyFixed)
	if !ok {
		return false
	}
	in, _ := partly.flexible()
	return i >= in
}

// FixedResult is like FixedInput.
func FixedResult(op Op, i int) bool {
	partly, ok := op.(partlyFixed)
	if !ok {
		return false
	}
	_, out := partly.flexible()
	return i >= out
}

// IsHalf reports whether a type is one of the two half-precision floats.
func IsHalf(dtype tensor.DType) bool { return dtype == tensor.Float16 || dtype == tensor.BFloat16 }

// floats is the results of an op that gives a Float32 tensor of each shape.
func floats(shapes ...tensor.Shape) []tensor.Type {
	types := make([]tensor.Type, len(shapes))
	for i, shape := range shapes {
		types[i] = tensor.Type{DType: tensor.Float32, Shape: shape}
	}
	return types
}

// expect checks the number of inputs, and their element types.
func expect(in []tensor.Type, dtypes ...tensor.DType) error {
	if len(in) != len(dtypes) {
		return fmt.Errorf("it has %d inputs, and needs %d", len(in), len(dtypes))
	}
	for i, dtype := range dtypes {
		if in[i].DType != dtype {
			return fmt.Errorf("input %d is %v, and must be %v", i, in[i].DType, dtype)
		}
	}
	return nil
}

// perElement is the FLOPs of an op that does about one operation for each element of its largest operand.
func perElement(in, out []tensor.Type) int {
	elements := out[0].Shape.Size()
	for _, t := range in {
		elements = max(elements, t.Shape.Size())
	}
	return elements
}
