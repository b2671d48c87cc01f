package conv

import (
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/program"
)

// gradSlabChannels is few enough that the pixels of a copy lie close together, since each term of a sum is another pixel.
const gradSlabChannels = 48

// directGrad computes the gradient of the kernel as it is defined. A chunk sums, over one part of the pixels, the
// gradient of a slab at every tap.
type directGrad struct {
	problem  problem
	blocks   blocks
	slabs    slabs
	source   slabCopy
	parts    gemm.PartialSums // divides the blocks
	operands gemm.Operands
}

func newDirectGrad(p problem) *directGrad {
	p.padded[program.Width] = p.paddingPays()
	d := &directGrad{problem: p, slabs: p.slabs(gradSlabChannels, slabWidth)}
	elements := slabBlockLen
	if p.depthwise() && !p.padded[program.Width] { // It copies nothing, and gains from long sums.
		elements *= 4
	}
	d.blocks = p.slabBlocks(d.slabs, min(elements, p.maxScratch/4), nominalThreads)
	d.source = p.slabCopy(d.blocks, d.slabs)
	d.parts = p.splitSum(d.blocks.count(), 1, d.slabs.count())
	return d
}

func (d *directGrad) Name() string { return d.problem.directName() }

func (d *directGrad) ScratchLen() int {
	return d.parts.ScratchLen() + d.problem.workers.threads*d.workerLen()
}

func (d *directGrad) workerLen() int {
	if !d.copiesGrad() {
		return d.source.len()
	}
	return d.source.len() + d.blocks.planes.Longest()*d.blocks.rows.Longest()*d.problem.dst.w*d.stride()
}

func (d *directGrad) copiesGrad() bool {
	return d.problem.dst.c%aliasingStride == 0 && !d.problem.depthwise()
}

// stride is the distance between the pixels of a copy of dy.
func (d *directGrad) stride() int {
	return gemm.OddLines(d.slabs.groups.Longest() * d.slabs.filters.Longest())
}

func (d *directGrad) Run(t *team.Team, o gemm.Operands) {
	o.Scratch = d.parts.Start(o.Out, o.Scratch)
	d.operands = o
	d.problem.workers.run(t, d.parts.Count*d.slabs.count(), d)
	d.parts.Add(t)
}

func (d *directGrad) Do(chunk, worker int) {
	p, scratch := &d.problem, d.operands.Scratch[worker*d.workerLen():]
	slab, part := d.slabs.at(chunk%d.slabs.count()), chunk/d.slabs.count()
	grad, tapLen := d.parts.Sum(part)[slab.channels.From*p.dst.c+p.inDst(slab).From:], p.channels()*p.dst.c
	zeros := gemm.Product{A: d.operands.A, B: d.operands.B, C: grad, Cols: p.inDst(slab).Len}
	runNest(p.level, zeros, loopNest{gemm.Once, gemm.Once, {Len: p.taps(), C: tapLen}, {Len: slab.channels.Len, C: p.dst.c}}, noTerms)

	for i, blocks := 0, d.parts.At(part); i < blocks.Len; i++ {
		d.addBlock(grad, scratch, d.blocks.at(blocks.From+i), slab)
	}
}

// addBlock adds the terms of a block's pixels to a slab's gradient.
func (d *directGrad) addBlock(grad, scratch []float32, b block, s slab) {
	p := &d.problem
	x, layout := d.source.fill(p, scratch, d.operands.A, b, p.inSrc(s))
	dy, first := p.dst.pixels(d.operands.B, b, p.inDst(s)), p.dst.offset(b)/p.dst.c
	if d.copiesGrad() {
		dy = dy.Pack(p.level, scratch[d.source.len():], d.stride())
	}
	count, cols := p.products(s)
	tapLen := p.channels() * p.dst.c
	for i := range count {
		p.eachRegion(d.source.regions, b, layout, func(r region) {
			if !r.hasTaps() {
				return
			}
			product := gemm.Product{
				A: x[r.src+i*p.channels():], B: dy.Data[(r.dst-first)*dy.Stride+i*cols:], C: grad[r.tap*tapLen+i*cols:],
				Cols: cols, Lanewise: p.depthwise(), Accumulate: true,
			}
			rows, sum := loopNest{3: {Len: s.channels.Len, A: 1, C: p.dst.c}}, loopNest{gemm.Once}
			for i, taps := range r.taps {
				rows[i] = gemm.Axis{Len: taps.Len, A: taps.A, C: taps.C * tapLen}
				sum[1+i] = gemm.Axis{Len: r.pixels[i].Len, A: r.pixels[i].A, B: r.pixels[i].B * dy.Stride}
			}
			runNest(p.level, product, rows, sum)
		})
	}
}
