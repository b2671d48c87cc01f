package adjust

import (
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/program"
)

// greys gives the luma of each pixel of a row. It may use the first scratch row.
func (p *Picture) greys(row []float32) []float32 {
	if p.channels == 1 {
		return row
	}
	greys := p.scratch[0][:p.width]
	for i := range greys {
		rgb := (*[3]float32)(row[3*i:])
		greys[i] = float32(0.2989*rgb[0]) + float32(0.587*rgb[1]) + float32(0.114*rgb[2])
	}
	p.roundDown(greys)
	return greys
}

// Saturation multiplies each value's distance from its pixel's grey by factor.
func (p *Picture) Saturation(factor float64) {
	if p.channels == 1 {
		return
	}
	grey := p.scratch[1]
	for row := range p.rows() {
		for i, value := range p.greys(row) {
			*(*[3]float32)(grey[3*i:]) = [3]float32{value, value, value}
		}
		vec.Lerp(row, grey, row, float32(factor))
		p.settle(row)
	}
}

// Hue turns each pixel's hue by a share of the colour wheel, from -½ to ½, and keeps its saturation and value.
func (p *Picture) Hue(turn float64) {
	if p.channels == 1 {
		return
	}
	r, g, b := thirds(p.scratch[0])
	hue, value, chroma := thirds(p.scratch[1])
	for row := range p.rows() {
		vec.Clip(row, row, 0, p.White)
		for i := range r {
			rgb := (*[3]float32)(row[3*i:])
			r[i], g[i], b[i] = rgb[0], rgb[1], rgb[2]
		}
		p.toHSV(hue, value, chroma, r, g, b)
		// Red is at its fullest where the hue is 0, green where it is ⅓, and blue where it is ⅔.
		p.fromHSV(r, hue, value, chroma, turn)
		p.fromHSV(g, hue, value, chroma, turn-1.0/3)
		p.fromHSV(b, hue, value, chroma, turn-2.0/3)
		for i := range r {
			*(*[3]float32)(row[3*i:]) = [3]float32{r[i], g[i], b[i]}
		}
		if p.Whole { // torchvision goes through values up to 1, and comes back by this factor.
			vec.ScaleAdd(row, row, (p.White+0.999)/p.White, 0)
		}
		p.settle(row)
	}
}

func thirds(s []float32) (a, b, c []float32) {
	n := len(s) / 3
	return s[:n], s[n : 2*n], s[2*n:]
}

// toHSV gives each pixel's hue in sixths of a turn, its greatest channel, and that less its least.
func (p *Picture) toHSV(hue, value, chroma, r, g, b []float32) {
	binary := &kernels.Binary
	divisor, candidate, leads := thirds(p.scratch[2])
	binary[program.Max](value, r, g)
	binary[program.Max](value, value, b)
	binary[program.Min](chroma, r, g)
	binary[program.Min](chroma, chroma, b)
	binary[program.Sub](chroma, value, chroma)
	binary[program.Max](divisor, chroma, p.all(0x1p-126)) // The hue of a grey does not matter, but must be a number.
	channels := [3][]float32{r, g, b}
	for c, channel := range channels {
		binary[program.Sub](candidate, channels[(c+1)%3], channels[(c+2)%3])
		binary[program.Div](candidate, candidate, divisor)
		vec.ScaleAdd(candidate, candidate, 1, float32(2*c))
		binary[program.Equal](leads, channel, value)
		kernels.Where(hue, leads, candidate, hue)
	}
}

// fromHSV computes the channel that is fullest where hue/6 + turn is whole. It falls by the chroma between one and two
// sixths of a turn from there.
func (p *Picture) fromHSV(channel, hue, value, chroma []float32, turn float64) {
	binary, nearest := &kernels.Binary, p.scratch[2][:len(channel)]
	vec.ScaleAdd(channel, hue, 1.0/6, float32(turn))
	vec.ScaleAdd(nearest, channel, 1, 0.5)
	floor(nearest)
	binary[program.Sub](channel, channel, nearest)
	kernels.Unary[program.Abs](channel, channel)
	vec.ScaleAdd(channel, channel, 6, -1)
	vec.Clip(channel, channel, 0, 1)
	binary[program.Mul](channel, channel, chroma)
	binary[program.Sub](channel, value, channel)
}
