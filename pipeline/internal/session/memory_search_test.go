package session

import (
	"math"
	"testing"
)

func TestTheSearchFindsTheLargestBatchInFewTries(t *testing.T) {
	for _, c := range []struct {
		name      string
		share     func(size float64) float64
		want      int
		mostTries int
	}{
		{"a line", func(size float64) float64 { return 0.2 + size/1000.5 }, 800, 5},
		{"nothing fits", func(size float64) float64 { return 2 + size }, 0, 8},
		{"everything fits", func(float64) float64 { return 0.5 }, 1 << 24, 40},
		{"a square", func(size float64) float64 { return size * size / 1e6 }, 1000, 40},
		{"steps", func(size float64) float64 { return math.Ceil(size/100) / 7 }, 700, 40},
	} {
		tries := 0
		got := largestThatFits(32, func(size int) (float64, bool) {
			tries++
			return c.share(float64(size)), c.share(float64(size)) <= 1
		})
		if got != c.want || tries > c.mostTries {
			t.Errorf("%s: found %d in %d tries, want %d", c.name, got, tries, c.want)
		}
	}
}
