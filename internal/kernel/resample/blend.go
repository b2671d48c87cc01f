package resample

import "github.com/pipe/pipe/internal/kernel/isa"

// Tap makes a pixel from two others: Left + (Right - Left)·Weight.
type Tap struct {
	Left, Right int32
	Weight      float32
}

// Blend interpolates along rows of float32 pixels.
type Blend struct {
	level       isa.Level
	inputs      int
	left, right []int32 // the two inputs of each output element
	weights     []float32
	blocks      []block
	covered     int
}

// Plan prepares to make one pixel for each tap, from rows of width pixels.
func (b *Blend) Plan(level isa.Level, taps []Tap, width, channels int) {
	b.level, b.inputs = level, width*channels
	b.left, b.right, b.weights = b.left[:0], b.right[:0], b.weights[:0]
	n := int32(channels)
	for _, tap := range taps {
		for c := range n {
			b.left, b.right = append(b.left, tap.Left*n+c), append(b.right, tap.Right*n+c)
			b.weights = append(b.weights, tap.Weight)
		}
	}
	lanes := [isa.Levels]int{isa.AVX2: 8, isa.AVX512: 16}[level]
	b.blocks, b.covered = split(b.blocks[:0], b.left, b.right, lanes, b.inputs)
}

// Row fills dst from src. They must not overlap.
func (b *Blend) Row(dst, src []float32) {
	dst, src = dst[:len(b.left)], src[:b.inputs]
	if len(b.blocks) > 0 {
		b.runBlocks(dst, src)
	}
	for i := b.covered; i < len(dst); i++ {
		dst[i] = lerp(src[b.left[i]], src[b.right[i]], b.weights[i])
	}
}
