// Package synthetic writes images with the formats and sizes of the benchmark's datasets, so that it needs no download.
// They are the same each time, and a model can learn from them.
package synthetic

import (
	"math"
	"math/rand/v2"
)

// texture is width×height values of noise with a deviation near 1. It sums layers whose grain doubles from finest to
// coarsest pixels, each growth times as strong as the one before. A growth near 1 gives the spectrum of a photograph.
func texture(rng *rand.Rand, width, height, finest, coarsest int, growth float64) []float64 {
	values := make([]float64, width*height)
	strength, power := 1.0, 0.0
	for grain := finest; grain <= coarsest; grain *= 2 {
		addLayer(rng, values, width, grain, strength)
		power += strength * strength / 2 // Interpolation about halves the variance.
		strength *= growth
	}
	scale := 1 / math.Sqrt(power)
	for i := range values {
		values[i] *= scale
	}
	return values
}

// addLayer draws a value at every grain-th row and column, and interpolates between them.
func addLayer(rng *rand.Rand, values []float64, width, grain int, strength float64) {
	height, stride := len(values)/width, width/grain+2
	knots := make([]float64, (height/grain+2)*stride)
	for i := range knots {
		knots[i] = strength * rng.NormFloat64()
	}
	between := func(a, b float64, position int) float64 { return a + (b-a)*float64(position%grain)/float64(grain) }
	row := make([]float64, stride)
	for y := range height {
		above := knots[y/grain*stride:]
		for i := range row {
			row[i] = between(above[i], above[stride+i], y)
		}
		for x := range width {
			values[y*width+x] += between(row[x/grain], row[x/grain+1], x)
		}
	}
}

func toByte(x float64) uint8 { return uint8(min(max(x, 0), 255)) }
