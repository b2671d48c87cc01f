package adjust

import (
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/program"
)

// Brightness multiplies every value by factor.
func (p *Picture) Brightness(factor float64) { p.blendWith(0, factor) }

// Contrast multiplies each value's distance from the picture's mean grey by factor.
func (p *Picture) Contrast(factor float64) {
	sums := p.scratch[1][:p.width]
	clear(sums)
	for row := range p.rows() {
		kernels.Binary[program.Add](sums, sums, p.greys(row))
	}
	var total float64
	for _, sum := range sums {
		total += float64(sum)
	}
	p.blendWith(float32(total/float64(p.height*p.width)), factor)
}

func (p *Picture) blendWith(grey float32, factor float64) {
	for row := range p.rows() {
		vec.ScaleAdd(row, row, float32(factor), grey*float32(1-factor))
		p.settle(row)
	}
}

// Posterize keeps the highest bits of each value.
func (p *Picture) Posterize(bits int) {
	levels := float32(int(1) << bits)
	step := p.White / levels
	if p.Whole {
		step = (p.White + 1) / levels
	}
	for row := range p.rows() {
		kernels.Binary[program.Div](row, row, p.all(step))
		floor(row)
		vec.Clip(row, row, 0, levels-1)
		vec.ScaleAdd(row, row, step, 0)
	}
}

// Solarize inverts the values that are at least a share of white.
func (p *Picture) Solarize(share float32) {
	bright, inverted := p.scratch[0], p.scratch[1]
	for row := range p.rows() {
		vec.Clip(row, row, 0, p.White)
		kernels.Binary[program.LessEqual](bright, p.all(share*p.White), row)
		vec.ScaleAdd(inverted, row, -1, p.White)
		kernels.Where(row, bright, inverted, row)
	}
}

// AutoContrast stretches each channel to run from 0 to white. A constant channel stays as it is.
func (p *Picture) AutoContrast() {
	lows, highs, divisors := p.scratch[0], p.scratch[1], p.scratch[2]
	copy(lows, p.values)
	copy(highs, p.values)
	for row := range p.rows() {
		kernels.Binary[program.Min](lows, lows, row)
		kernels.Binary[program.Max](highs, highs, row)
	}
	for c := range p.channels {
		low, high := lows[c], highs[c]
		for i := c; i < len(lows); i += p.channels {
			low, high = min(low, lows[i]), max(high, highs[i])
		}
		divisor := (high - low) * (1 / p.White)
		if divisor == 0 {
			low, divisor = 0, 1
		}
		for i := c; i < len(lows); i += p.channels {
			lows[i], divisors[i] = low, divisor
		}
	}
	for row := range p.rows() {
		kernels.Binary[program.Sub](row, row, lows)
		kernels.Binary[program.Div](row, row, divisors)
		p.settle(row)
	}
}
