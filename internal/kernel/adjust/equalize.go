package adjust

import (
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/tensor"
)

// histogram counts the values of one channel at each of 256 levels.
type histogram [256]int

// Equalize makes each channel's histogram about flat. The result has 256 levels, whatever the picture had.
func (p *Picture) Equalize() {
	var counts [3]histogram
	for row := range p.rows() {
		levels := p.levelsOf(row)
		if p.channels == 1 {
			for _, level := range levels {
				counts[0][level]++
			}
			continue
		}
		for ; len(levels) >= 3; levels = levels[3:] {
			counts[0][levels[0]]++
			counts[1][levels[1]]++
			counts[2][levels[2]]++
		}
	}
	var tables [3][256]float32
	for c := range p.channels {
		tables[c] = counts[c].flattening(p.White)
	}
	for row := range p.rows() {
		levels := p.levelsOf(row)
		if p.channels == 1 {
			for i, level := range levels {
				row[i] = tables[0][level]
			}
			continue
		}
		for ; len(levels) >= 3 && len(row) >= 3; levels, row = levels[3:], row[3:] {
			row[0], row[1], row[2] = tables[0][levels[0]], tables[1][levels[1]], tables[2][levels[2]]
		}
	}
}

// levelsOf cuts the range from 0 to white into 256 equal parts, and gives the part that each value lies in.
func (p *Picture) levelsOf(row []float32) []uint8 {
	vec.ScaleAdd(p.scratch[0], row, 255.999/p.White, 0)
	kernels.FromFloat32(p.levels, p.scratch[0], tensor.Uint8)
	return p.levels
}

// flattening gives the new value of each level. As in Pillow, the brightest level that occurs is left out of the count.
func (h *histogram) flattening(white float32) (table [256]float32) {
	var darker, brightest int
	for _, count := range h {
		if count > 0 {
			darker, brightest = darker+brightest, count
		}
	}
	step, below := darker/255, 0
	for level, count := range h {
		result := level
		if step > 0 {
			result = min((below+step/2)/step, 255)
		}
		table[level] = float32(result) * white / 255
		below += count
	}
	return table
}
