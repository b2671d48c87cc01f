package vec

import "math"

// ExpRows replaces each x in rows of the given width by exp(x - shift), and gives each row's sum. There is a row for each
// shift, and no x is much above its own.
//
// A result below e⁻⁶⁴ is 0. It is nothing beside the largest, and would lead to denormals, on which many processors stall.
func (k *Kernels) ExpRows(x, shifts, sums []float32, width int) {
	k.expRows(first(x, len(shifts)*width), shifts, first(sums, len(shifts)), width)
}

// ScaleRows multiplies rows of the given width, each by its factor.
func (k *Kernels) ScaleRows(x, factors []float32, width int) {
	k.scaleRows(first(x, len(factors)*width), factors, width)
}

func expRowsGo(x, shifts, sums []float32, width int) {
	for i, shift := range shifts {
		row := x[i*width:][:width]
		for j, v := range row {
			if row[j] = 0; !(v-shift <= -64) {
				row[j] = float32(math.Exp(float64(v - shift)))
			}
		}
		sums[i] = sum(row)
	}
}

func scaleRowsGo(x, factors []float32, width int) {
	for i, factor := range factors {
		row := x[i*width:][:width]
		for j := range row {
			row[j] *= factor
		}
	}
}
