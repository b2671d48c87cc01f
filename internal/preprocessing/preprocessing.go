// Package preprocessing describes what the input pipeline does to a sample as plain data, so that another runtime can be
// made to do the same. The ops and the table sources describe themselves in these terms, and the ONNX writer translates them.
package preprocessing

import (
	"github.com/pipe/pipe/internal/expr"
	"github.com/pipe/pipe/internal/tensor"
)

// Pipeline makes some fields from raw inputs.
type Pipeline struct {
	Sources []Source
	Steps   []Step
}

// Source is a field before any op. An axis of its type is tensor.Unknown if any length will do.
type Source struct {
	Field string
	Type  tensor.Type
	Table *Table // nil if the field is itself the input
}

// Table says how a field is made from columns, each of which holds one value for a row.
type Table struct {
	Columns []string
	Classes []string  // the texts that stand for 0, 1 and so on; nil if the columns hold numbers
	OneHot  bool      // whether each column gives a value for each class
	Fills   []float64 // what stands for a missing value in each column; nil if that is an error
	Leading int       // the axes of the type that count rows, as a window's does
}

// Step applies an op to one sample.
type Step struct {
	Op     Op
	Inputs []string // fields; only an Expression has more than one
	Output string
	Type   tensor.Type // of the result, to whose element type the op's is cast
}

// Op is one of the types below. Those with a Size work on as many leading axes.
type Op any

type (
	// Cast changes only the element type. It truncates, and clamps to an integer type's range.
	Cast struct{}
	// Affine gives x·Scale + Offset, with one of each or one for each channel.
	Affine struct{ Scale, Offset []float64 }
	// Clip clamps to a range, whose ends may be infinite.
	Clip struct{ Low, High float64 }
	// Threshold gives 1 for the values from At up.
	Threshold struct{ At float64 }
	// Remap replaces each of From by its counterpart in To.
	Remap struct{ From, To []int }
	// OneHot gives the step's last axis, with a 1 at the place that the input holds.
	OneHot struct{}
	// Argmax gives the place of the first greatest value along the last axis.
	Argmax struct{}
	// Standardize gives mean 0 and deviation 1 to each channel, or to the Whole sample.
	Standardize struct{ Whole bool }
	// Reshape gives the step's shape.
	Reshape struct{}
	// Transpose makes each of Axes the next axis of the result.
	Transpose struct{ Axes []int }
	// Slice keeps x[Start:Stop] along an axis, as Python does.
	Slice struct{ Axis, Start, Stop int }
	// CropOrPad centres the sample in a frame. An odd row or column is cut or added at the end.
	CropOrPad struct {
		Size []int
		Fill float64
	}
	// Resize follows TensorFlow. With Cover it keeps the aspect ratio, and scales until the sample just covers Size.
	Resize struct {
		Size             []int
		Method           string // nearest, bilinear or bicubic
		Antialias, Cover bool
	}
	// Picture follows Pillow, on bytes: it multiplies by Scale, resizes to Size or to a ShorterSide, and crops the middle.
	// A step whose option is zero is left out. A grey picture is repeated over the channels of the result.
	Picture struct {
		Scale       float64
		Size, Crop  []int
		ShorterSide int
		Method      string
		CropToEven  bool // whether an offset of half a pixel is rounded to an even number, and not down
	}
	// Expression is computed on the step's inputs, which stand for its names.
	Expression struct{ Expr *expr.Expr }
)

// Elementwise reports whether an op treats each place alike, so that it can just as well be given a stack of samples.
func Elementwise(op Op) bool {
	switch op.(type) {
	case Cast, Affine, Clip, Threshold, Remap:
		return true
	}
	return false
}
