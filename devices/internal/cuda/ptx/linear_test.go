package ptx

import (
	"fmt"
	"math"
	"testing"

	"pgregory.net/rapid"
)

func TestReciprocalDivides(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := rapid.IntRange(3, math.MaxInt32).Filter(func(d int) bool { return d&(d-1) != 0 }).Draw(t, "d")
		multiplier, shift := reciprocal(d)
		lastMultiple := math.MaxInt32 / d * d
		for _, x := range []int{rapid.IntRange(0, math.MaxInt32).Draw(t, "x"), lastMultiple - 1, lastMultiple, math.MaxInt32} {
			if got := x * multiplier >> 32 >> shift; got != x/d || multiplier > math.MaxUint32 {
				t.Fatalf("%d / %d gives %d, with the multiplier %d", x, d, got, multiplier)
			}
		}
	})
}

func TestSplitKeepsTheValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x, held := linear{offset: rapid.IntRange(-99, 99).Draw(t, "offset")}, map[string]int{}
		want := x.offset
		for range rapid.IntRange(0, 5).Draw(t, "terms") {
			register, factor := fmt.Sprint("%r", rapid.IntRange(8, 11).Draw(t, "register")), rapid.IntRange(0, 48).Draw(t, "factor")
			if _, drawn := held[register]; !drawn {
				held[register] = rapid.IntRange(0, 30).Draw(t, "value")
			}
			x, want = x.add(variable(register, 0, 30).times(factor)), want+factor*held[register]
		}
		value := func(l linear) int {
			sum := l.offset
			for _, term := range l.terms {
				sum += term.factor * held[term.register]
			}
			if low, high := l.bounds(); sum < low || sum > high {
				t.Fatalf("%v is %d, outside its bounds of %d and %d", l, sum, low, high)
			}
			return sum
		}
		d := rapid.IntRange(1, 48).Draw(t, "d")
		whole, part, scale, rest := x.split(d)
		if got := value(whole)*d + value(part)*scale + rest; got != want || d%scale != 0 || rest < 0 || rest >= scale || value(part) < 0 {
			t.Fatalf("%d is split into %d·%d + %d·%d + %d", want, value(whole), d, value(part), scale, rest)
		}
	})
}
