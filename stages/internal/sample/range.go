package sample

import (
	"fmt"
	"math"

	"github.com/pipe/pipe/internal/tensor"
)

// Range is what is known of a field's values before any sample is read. The zero value knows nothing.
type Range struct {
	Low, High float64
	Basis     Basis
}

// Basis says where a Range comes from, and so how far it can be trusted.
type Basis uint8

// The bases of a range.
const (
	Unknown      Basis = iota
	Bounds             // no value lies outside it, but they may use only a small part, as a mask uses uint8
	Pixels             // no value lies outside it, and they are an 8-bit picture's, which use most of it
	RoughPixels        // they are an 8-bit picture's, but an op such as a bicubic resize has taken some outside it
	Exact              // the source says that the values run from one end to the other
	Standardized       // the values have mean 0 and deviation 1, so most lie inside it
)

// RangeOf is the range that a field's type and name imply.
func RangeOf(f Field) Range {
	low, high := Limits(f.Type.DType)
	switch {
	case f.Type.DType == tensor.Uint8 && IsPicture(f):
		return Range{low, high, Pixels}
	case f.Type.DType == tensor.Invalid || high > math.MaxUint16:
		return Range{}
	}
	return Range{low, high, Bounds}
}

// Limits gives the least and the greatest value of an integer type or bool, and infinities for the others.
func Limits(dtype tensor.DType) (low, high float64) {
	switch dtype {
	case tensor.Bool:
		return 0, 1
	case tensor.Uint8, tensor.Uint16, tensor.Uint32:
		return 0, math.Exp2(float64(8*dtype.Size())) - 1
	case tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64:
		half := math.Exp2(float64(8*dtype.Size() - 1))
		return -half, half - 1
	}
	return math.Inf(-1), math.Inf(1)
}

// HoldsClasses reports whether a field's name says that it holds class numbers.
func HoldsClasses(name string) bool { return name == "mask" || name == "label" }

// IsPicture reports whether a field's name or shape says that it holds a picture.
func IsPicture(f Field) bool {
	shape := f.Type.Shape
	if f.Name == "image" || f.Name == "x" {
		return len(shape) >= 2
	}
	return len(shape) == 3 && shape[2] == 3 && !HoldsClasses(f.Name)
}

// Known reports whether Low and High mean anything.
func (r Range) Known() bool { return r.Basis != Unknown }

// Strict reports whether no value can lie outside the range.
func (r Range) Strict() bool { return r.Known() && r.Basis != Standardized && r.Basis != RoughPixels }

// Magnitude is the greatest absolute value, or 0 if that is not known.
func (r Range) Magnitude() float64 { return max(math.Abs(r.Low), math.Abs(r.High)) }

// Between gives a range of the same basis that runs between two values, in either order.
func (r Range) Between(a, b float64) Range {
	if !r.Known() {
		return r
	}
	return Range{min(a, b), max(a, b), r.Basis}
}

// Scaled is the range of x·scale + offset.
func (r Range) Scaled(scale, offset float64) Range {
	return r.Between(r.Low*scale+offset, r.High*scale+offset)
}

// Including widens the range to hold the values from low to high.
func (r Range) Including(low, high float64) Range {
	return r.Between(min(r.Low, low), max(r.High, high))
}

// Exceeded is the range once a few values may lie up to margin beyond its ends. A picture keeps its ends, since they
// tell its scale.
func (r Range) Exceeded(margin float64) Range {
	switch r.Basis {
	case Pixels:
		r.Basis = RoughPixels
	case Bounds, Exact:
		return Range{r.Low - margin, r.High + margin, Bounds}
	}
	return r
}

// Clamped is the range once each value is held between low and high.
func (r Range) Clamped(low, high float64) Range {
	return r.Between(min(max(r.Low, low), high), min(max(r.High, low), high))
}

func (r Range) String() string {
	switch r.Basis {
	case Unknown:
		return "any values"
	case Standardized, RoughPixels:
		return fmt.Sprintf("values from about %.5g to %.5g", r.Low, r.High)
	}
	return fmt.Sprintf("values from %.5g to %.5g", r.Low, r.High)
}

// Gaps says that some of a field's values stand for no data. The zero value says that none is known to.
type Gaps struct {
	File   string  // one that has such values
	Marker float64 // their value
}
