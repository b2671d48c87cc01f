package report

import (
	"math"
	"slices"
	"strconv"
)

// Axis runs between round numbers. Places on it are percentages, so a plot fills any width and its text keeps its size.
type Axis struct{ low, high, step float64 }

func finite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }

// newAxis spans the finite values in a few steps, none of them less than leastStep.
func newAxis(values []float64, leastStep float64) Axis {
	values = slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return !finite(v) })
	if len(values) == 0 {
		return Axis{0, 1, 1}
	}
	low, high := slices.Min(values), slices.Max(values)
	span := max(high-low, math.Abs(high)/1000)
	if span == 0 {
		span = 1
	}
	step := max(roundUp(span/5), leastStep)
	a := Axis{math.Floor(low/step) * step, math.Ceil(high/step) * step, step}
	if a.low == a.high {
		a.low, a.high = a.low-step, a.high+step
	}
	return a
}

// roundUp gives the next of 1, 2, 5, 10, 20, ….
func roundUp(value float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(value)))
	for _, multiple := range []float64{1, 2, 5} {
		if value <= multiple*unit {
			return multiple * unit
		}
	}
	return 10 * unit
}

// Along is the place of a value from the left, and Down from the top.
func (a Axis) Along(value float64) float64 { return share(value-a.low, a.high-a.low) }
func (a Axis) Down(value float64) float64  { return share(a.high-value, a.high-a.low) }

func share(part, whole float64) float64 { return math.Round(1e4*part/whole) / 100 }

// Ticks lists the values that get a label.
func (a Axis) Ticks() (ticks []float64) {
	for n := math.Round(a.low / a.step); n <= math.Round(a.high/a.step); n++ {
		ticks = append(ticks, n*a.step+0) // Adding 0 turns -0 into 0.
	}
	return ticks
}

// Short writes a number to at most four digits, with a letter for its thousands from 10,000 on.
func Short(value float64) string { return format(value, 4) }

// tick has enough digits to tell the ticks of any axis apart.
func tick(value float64) string { return format(value, 6) }

func format(value float64, digits int) string {
	prefixes := []string{"", "k", "M", "G", "T"}
	if size := math.Abs(value); size >= 9999.5 && size < 1e15 {
		for math.Abs(value) >= 1000 {
			value, prefixes = value/1000, prefixes[1:]
		}
	}
	return strconv.FormatFloat(value, 'g', digits, 64) + prefixes[0]
}
