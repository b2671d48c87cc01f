package params

import (
	"math"
	"testing"

	"pgregory.net/rapid"
)

func TestDivisorDivides(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		by, drawn := rapid.IntRange(1, math.MaxInt32).Draw(t, "by"), rapid.IntRange(0, math.MaxInt32).Draw(t, "n")
		d, lastMultiple := By(by), math.MaxInt32/by*by
		for _, n := range []int{drawn, lastMultiple - 1, lastMultiple, math.MaxInt32} {
			if got := (uint32(uint64(n)*uint64(d.Multiplier)>>32) + uint32(n)) >> d.Shift; int(got) != n/by {
				t.Fatalf("%d / %d gives %d", n, by, got)
			}
		}
	})
}
