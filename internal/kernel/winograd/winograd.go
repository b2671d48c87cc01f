// Package winograd lists the forms of Winograd's convolution that have kernels. Package gen writes their transforms, and
// package conv runs them.
//
// F(m, r) makes m outputs of a kernel of r taps from m+r-1 inputs, with one multiplication at each of as many points, where the
// definition takes m·r. On images it is nested, so F(4×4, 3×3) takes 36 multiplications for 144.
package winograd

import "math"

// Form is F(Outputs, Taps) along the width, and along the height too if it is Square.
type Form struct {
	Outputs, Taps int
	Square        bool
	// The points are 0 if their number is even, then each of the Roots with both signs, then ∞.
	Roots []float64
}

// These roots give the least rounding error for their number of points. In two dimensions, the error is about 3 times that of a
// plain sum with five points, 5 times with six, 9 times with seven and 19 times with eight.
var (
	five  = []float64{0.375, 1.25}
	six   = []float64{1 / math.Sqrt2, math.Sqrt2}
	seven = []float64{0.3125, 0.875, 1.75}
	eight = []float64{0.5, 1, 2}
)

// Forms are all that there are.
var Forms = []Form{
	{4, 2, true, five}, {4, 3, true, six}, {5, 3, true, seven}, {4, 4, true, seven}, {4, 5, true, eight},
	{4, 2, false, five}, {4, 3, false, six}, {4, 4, false, seven}, {4, 5, false, eight},
}

// MaxSide is the most points along an axis.
const MaxSide = 8

// Side is the number of points along an axis.
func (f Form) Side() int { return f.Outputs + f.Taps - 1 }

// Rows is the height of something that is side wide.
func (f Form) Rows(side int) int {
	if f.Square {
		return side
	}
	return 1
}

// Points is their number in a tile.
func (f Form) Points() int { return f.Rows(f.Side()) * f.Side() }

// Direction names a transform by what it turns into points, or turns points into.
type Direction int

// The directions.
const (
	FromInput       Direction = iota
	FromNarrowInput           // has too few channels to fill a vector, and overwrites the rest of one in the points
	FromGrad
	FromKernel
	ToOutput // applies the epilogue
	ToKernel // gives the kernel's gradient
	Directions
)

// Width is that of the tiles that a direction reads or writes.
func (f Form) Width(d Direction) int {
	return [Directions]int{f.Side(), f.Side(), f.Outputs, f.Taps, f.Outputs, f.Taps}[d]
}

// Routine numbers the transform of Forms[form] in a direction.
func Routine(form int, d Direction) int { return form*int(Directions) + int(d) }
