//go:build amd64 || arm64

package vec

import "math"

// withFarCos wraps a vector cosine that returns very large arguments unchanged, and computes those in Go.
func withFarCos(near func(dst, a []float32)) func(dst, a []float32) {
	return func(dst, a []float32) {
		near(dst, a)
		for i, v := range dst {
			if v < -2 || v > 2 {
				dst[i] = float32(math.Cos(float64(v)))
			}
		}
	}
}
