// Package adjust changes the tones and colours of a picture in place, as torchvision's functions of the same names do.
// It works a row at a time, so that each step of a formula is a vector routine over memory in the nearest cache.
// Every instruction set gives the same bits.
package adjust

import (
	"iter"
	"slices"

	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/program"
)

var kernels = vec.For(isa.Best())

// Picture is a grey or RGB image whose values run from 0 to White.
type Picture struct {
	White float32
	Whole bool // whether it stands for an integer type, so that each result is rounded down

	values                  []float32 // [height, width, channels]
	height, width, channels int
	scratch                 [3][]float32 // a row each
	levels                  []uint8      // a row

	// The vector routines take a number as a slice, which would be allocated if it were not kept here.
	constant [1]float32
}

// Use starts on values, which has 1 or 3 channels. No later call allocates.
func (p *Picture) Use(values []float32, height, width, channels int) {
	p.values, p.height, p.width, p.channels = values, height, width, channels
	n := width * channels
	for i := range p.scratch {
		p.scratch[i] = slices.Grow(p.scratch[i][:0], n)[:n]
	}
	p.levels = slices.Grow(p.levels[:0], n)[:n]
}

func (p *Picture) row(y int) []float32 {
	n := p.width * p.channels
	return p.values[y*n:][:n]
}

func (p *Picture) rows() iter.Seq[[]float32] {
	return func(yield func([]float32) bool) {
		for y := range p.height {
			if !yield(p.row(y)) {
				return
			}
		}
	}
}

// all gives an argument of a vector routine that has one value at every element. It is valid until the next call.
func (p *Picture) all(value float32) []float32 {
	p.constant[0] = value
	return p.constant[:]
}

// settle turns results into values that the picture can hold.
func (p *Picture) settle(values []float32) {
	vec.Clip(values, values, 0, p.White)
	p.roundDown(values)
}

func (p *Picture) roundDown(values []float32) {
	if p.Whole {
		floor(values)
	}
}

func floor(values []float32) { kernels.Unary[program.Floor](values, values) }
