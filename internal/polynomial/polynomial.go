// Package polynomial fits the polynomials with which the CPU's and the GPU's kernels compute exp, log and the like.
// Coefficients start with that of the lowest power.
package polynomial

import (
	"math"

	"gonum.org/v1/gonum/mat"
)

// Fit gives a polynomial close to the best for f from low to high, by least squares at Chebyshev's nodes.
// No node is an end or the middle, so f may be 0/0 there.
func Fit(degree int, low, high float64, f func(float64) float64) []float64 {
	const nodes = 64
	powers, values := mat.NewDense(nodes, degree+1, nil), mat.NewVecDense(nodes, nil)
	for i := range nodes {
		x := (low+high)/2 + (high-low)/2*math.Cos(math.Pi*(float64(i)+0.5)/nodes)
		values.SetVec(i, f(x))
		for power := range degree + 1 {
			powers.Set(i, power, math.Pow(x, float64(power)))
		}
	}
	var coefficients mat.VecDense
	if err := coefficients.SolveVec(powers, values); err != nil {
		panic(err) // The nodes differ, and no input changes them.
	}
	return coefficients.RawVector().Data
}

// FitEven fits an even function from -high to high, as a polynomial in x².
func FitEven(degree int, high float64, f func(float64) float64) []float64 {
	return Fit(degree, 0, high*high, func(square float64) float64 { return f(math.Sqrt(square)) })
}
