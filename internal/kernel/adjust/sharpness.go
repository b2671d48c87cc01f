package adjust

import (
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/program"
)

// Sharpness multiplies each value's distance from a smoothed picture by factor. The outermost pixels stay as they are.
// The smoothing weighs a pixel 5, and each of its eight neighbours 1.
func (p *Picture) Sharpness(factor float64) {
	if p.height <= 2 || p.width <= 2 {
		return
	}
	add, pixel, n := kernels.Binary[program.Add], p.channels, (p.width-2)*p.channels
	above, columns, smooth := p.scratch[0], p.scratch[1], p.scratch[2][:n]
	copy(above, p.row(0))
	for y := 1; y < p.height-1; y++ {
		row := p.row(y)
		inner := row[pixel:][:n]
		add(columns, above, row)
		add(columns, columns, p.row(y+1))
		copy(above, row)

		vec.ScaleAdd(smooth, inner, 4, 0)
		for dx := range 3 {
			add(smooth, smooth, columns[dx*pixel:][:n])
		}
		if p.Whole {
			vec.ScaleAdd(smooth, smooth, 1.0/13, 0.5)
			floor(smooth)
		} else {
			vec.ScaleAdd(smooth, smooth, 1.0/13, 0)
		}
		vec.Lerp(inner, inner, smooth, float32(1-factor))
		p.settle(inner)
	}
}
