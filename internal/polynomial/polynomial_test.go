package polynomial_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/pipe/pipe/internal/polynomial"
)

func TestFitFindsAPolynomialItself(t *testing.T) {
	got := polynomial.Fit(2, -1, 3, func(x float64) float64 { return 1 - 2*x + 3*x*x })
	if want := []float64{1, -2, 3}; !floats.EqualApprox(got, want, 1e-12) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFitEvenNeverAsksForTheValueAtZero(t *testing.T) {
	got := polynomial.FitEven(4, 0.5, func(x float64) float64 { return math.Sin(x) / x })
	if want := []float64{1, -1.0 / 6, 1.0 / 120}; !floats.EqualApprox(got[:3], want, 1e-7) {
		t.Errorf("got %v, want Taylor's %v", got, want)
	}
}
