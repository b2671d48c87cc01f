package conv

import (
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/team"
)

const (
	// panelDepth is the most rows, taps times channels, in a packed panel of weights.
	panelDepth = 1152
	// A block has enough pixels to repay packing the weights, and few enough to stay in cache.
	minBlockPixels, maxBlockPixels = 128, 1024
)

// direct computes a convolution as it is defined, without im2col. A chunk of work is a panel of filters at a block of
// pixels. It packs the panel's
// weights as [taps, channels, filters], and reads the windows where they lie in src.
type direct struct {
	problem  problem
	regions  regions
	blocks   blocks
	panels   panels
	depth    gemm.Split // divides the channels
	operands gemm.Operands
}

func newDirect(p problem) *direct {
	d := &direct{problem: p, regions: p.regions(), panels: p.panels()}
	d.depth = gemm.SplitBy(p.channels(), panelDepth/p.taps(), gemm.Line)
	each := p.phases()
	phases := each[0] * each[1] * each[2] // Each weight is used by only one pixel in this many.
	pixels := gemm.CeilDiv(p.pixels(), gemm.CeilDiv(gemm.Chunks(p.workers.threads, p.work()), d.panels.count()))
	d.blocks = p.blocks(min(max(pixels, minBlockPixels*phases), maxBlockPixels*phases))
	return d
}

func (d *direct) Name() string { return d.problem.directName() }

func (p *problem) directName() string {
	if p.depthwise() {
		return "depthwise " + p.level.String()
	}
	return "direct " + p.level.String()
}

func (d *direct) ScratchLen() int { return d.problem.workers.threads * d.panelLen() }

func (d *direct) panelLen() int { return d.problem.taps() * d.depth.Longest() * d.panels.stride() }

func (d *direct) Run(t *team.Team, o gemm.Operands) {
	d.operands = o
	d.problem.workers.run(t, d.blocks.count()*d.panels.count(), d)
}

func (d *direct) Do(chunk, worker int) {
	block, panel := d.blocks.at(chunk/d.panels.count()), d.problem.panel(d.panels, chunk%d.panels.count())
	packed, stride := d.operands.Scratch[worker*d.panelLen():], d.panels.stride()
	for i := range d.depth.Count {
		channels := d.depth.At(i)
		tapLen := channels.Len * stride
		for tap := range d.problem.taps() {
			d.problem.weights(d.operands.B, tap, panel.group).Part(channels, panel.filters).Pack(d.problem.level, packed[tap*tapLen:], stride)
		}
		d.problem.eachRegion(d.regions, block, d.problem.src.layout(block.sample), func(r region) {
			offset := r.dst*d.problem.dst.c + panel.dst
			product := gemm.Product{
				A: d.operands.A[r.src+panel.src+channels.From:], B: packed[r.tap*tapLen:], C: d.operands.Out[offset:],
				Cols: panel.filters.Len, Lanewise: d.problem.depthwise(), Accumulate: i > 0, Prefetch: true,
			}
			if i == d.depth.Count-1 {
				product.Epilogue = d.operands.Epilogue.At(offset, panel.dst)
			}
			runNest(d.problem.level, product, r.rows(d.problem.dst.c), r.sum(channels.Len, stride))
		})
	}
}
