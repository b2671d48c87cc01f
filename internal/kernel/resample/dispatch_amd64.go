package resample

import "github.com/pipe/pipe/internal/kernel/isa"

func (b *Blend) runBlocks(dst, src []float32) {
	run := blendAVX2
	if b.level == isa.AVX512 {
		run = blendAVX512
	}
	run(&dst[0], &src[0], &b.left[0], &b.right[0], &b.weights[0], &b.blocks[0].dst, len(b.blocks))
}

func (p *Pick) runBlocks(dst, src []byte) {
	pickAVX2(&dst[0], &src[0], &p.low[0], &p.blocks[0].dst, len(p.blocks))
}

func filterFloats(dst, src []float32, channels, origin int, supports []Support, weights []float32, stride int) {
	filterFloatsAVX2(&dst[0], &src[0], &weights[0], &supports[0].First, origin, 4*channels, 4*stride, len(supports))
}

func filterBytes(dst, src []uint8, channels, origin int, supports []Support, weights []int32, stride int) {
	filterBytesAVX2(&dst[0], &src[0], &weights[0], &supports[0].First, origin, channels, 4*stride, len(supports))
}

// weighBytes does the work of weighBytesGo for as many whole vectors as dst holds, and says how many bytes that is.
func weighBytes(level isa.Level, dst, src []uint8, step int, weights []int32) int {
	lanes, run := 8, weighBytesAVX2
	if level == isa.AVX512 {
		lanes, run = 16, weighBytesAVX512
	}
	if level == isa.Portable || len(dst) < lanes {
		return 0
	}
	run(&dst[0], &src[0], &weights[0], len(weights), step, len(dst)/lanes)
	return len(dst) / lanes * lanes
}
