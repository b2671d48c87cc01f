package conv

import (
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/team"
)

// gradBlockPixels is small enough that a panel of dy stays in cache while the loops over taps and channels reuse it.
const gradBlockPixels = 512

// directGrad computes the gradient of the kernel as it is defined. A chunk sums, over one part of the pixels, the
// gradient of some channels and a panel of filters at every tap.
type directGrad struct {
	problem  problem
	regions  regions
	blocks   blocks
	panels   panels
	depth    gemm.Split // divides the channels
	parts    splitSum   // divides the blocks
	operands gemm.Operands
}

func newDirectGrad(p problem) *directGrad {
	d := &directGrad{problem: p, regions: p.regions(), panels: p.panels(), blocks: p.blocks(gradBlockPixels * p.blockScale())}
	d.depth = gemm.SplitBy(p.channels(), panelDepth/p.taps(), gemm.Line)
	d.parts = p.splitSum(d.blocks.count(), 1, d.panels.count()*d.depth.Count)
	return d
}

func (d *directGrad) Name() string { return d.problem.directName() }

func (d *directGrad) ScratchLen() int {
	return d.parts.scratchLen() + d.problem.workers.threads*d.panelLen()
}

func (d *directGrad) panelLen() int {
	return d.blocks.planes.Longest() * d.blocks.rows.Longest() * d.problem.dst.w * d.panels.stride()
}

func (d *directGrad) Run(t *team.Team, grad, x, dy, _, _, scratch []float32) {
	d.operands = gemm.Operands{A: x, B: dy, Scratch: d.parts.start(grad, scratch)}
	d.problem.workers.run(t, d.parts.Count*d.depth.Count*d.panels.count(), d)
	d.parts.add(t)
}

func (d *directGrad) Do(chunk, worker int) {
	panel := d.problem.panel(d.panels, chunk%d.panels.count())
	chunk /= d.panels.count()
	channels, part := d.depth.At(chunk%d.depth.Count), chunk/d.depth.Count
	grad, tapLen := d.parts.sum(part)[channels.From*d.problem.dst.c+panel.dst:], d.problem.channels()*d.problem.dst.c
	perChannel := gemm.Axis{Len: channels.Len, A: 1, C: d.problem.dst.c}

	zeros := gemm.Product{A: d.operands.A, C: grad, Cols: panel.filters.Len}
	runNest(d.problem.level, zeros, loopNest{gemm.Once, gemm.Once, {Len: d.problem.taps(), C: tapLen}, {Len: channels.Len, C: d.problem.dst.c}}, noTerms)

	for i, blocks := 0, d.parts.At(part); i < blocks.Len; i++ {
		block := d.blocks.at(blocks.From + i)
		dy, first := d.packGrad(block, panel, worker)
		d.problem.eachRegion(d.regions, block, func(r region) {
			if !r.hasTaps() {
				return
			}
			product := gemm.Product{
				A: d.operands.A[r.src+panel.src+channels.From:], B: dy.Data[(r.dst-first)*dy.Stride:], C: grad[r.tap*tapLen:],
				Cols: panel.filters.Len, Lanewise: d.problem.depthwise(), Accumulate: true,
			}
			rows, sum := loopNest{3: perChannel}, loopNest{gemm.Once}
			for i, taps := range r.taps {
				rows[i] = gemm.Axis{Len: taps.Len, A: taps.A, C: taps.C * tapLen}
				sum[1+i] = gemm.Axis{Len: r.pixels[i].Len, A: r.pixels[i].A, B: r.pixels[i].B * dy.Stride}
			}
			runNest(d.problem.level, product, rows, sum)
		})
	}
}

// packGrad gives dy [pixels, filters] at a block and a panel, packed if its rows lie far apart, and the block's first pixel.
func (d *directGrad) packGrad(b block, p panel, worker int) (dy gemm.Matrix, first int) {
	first = d.problem.dst.pixel(b.sample, b.planes.From, b.rows.From, 0)
	dy = gemm.Matrix{
		Data: d.operands.B[first*d.problem.dst.c+p.dst:],
		Rows: b.planes.Len * b.rows.Len * d.problem.dst.w, Cols: p.filters.Len, Stride: d.problem.dst.c,
	}
	if stride := d.panels.stride(); dy.Stride > stride {
		dy = dy.Pack(d.problem.level, d.operands.Scratch[worker*d.panelLen():], stride)
	}
	return dy, first
}
