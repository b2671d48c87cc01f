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
