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

// blockScale enlarges the blocks of a problem with so few terms in a sum that starting a block would show.
func (p *problem) blockScale() int {
	if p.taps()*p.channels() < 32 && !p.depthwise() {
		return 4
	}
	return 1
}

// direct computes dst by the definition. A chunk is a panel of filters at a block of pixels. It packs the panel's
// weights as [taps, channels, filters], and reads the windows where they lie in src.
type direct struct {
	problem
	regions  regions
	blocks   blocks
	panels   panels
	depth    gemm.Split // of the channels
	operands gemm.Operands
}

func newDirect(p problem) *direct {
	d := &direct{problem: p, regions: p.regions(), panels: p.panels()}
	d.depth = gemm.SplitBy(p.channels(), panelDepth/p.taps(), gemm.Line)
	phases := 1 // each weight serves only one in so many pixels
	if p.transposed {
		phases = p.Stride[0] * p.Stride[1]
	}
	pixels := gemm.CeilDiv(p.pixels(), gemm.CeilDiv(gemm.Chunks(p.threads, p.work()), d.panels.count()))
	d.blocks = p.blocks(min(max(pixels, minBlockPixels*phases), maxBlockPixels*max(phases, p.blockScale())))
	return d
}

func (d *direct) Name() string { return d.directName() }

func (p *problem) directName() string {
	if p.depthwise() {
		return "depthwise " + p.level.String()
	}
	return "direct " + p.level.String()
}

func (d *direct) ScratchLen() int { return d.threads * d.panelLen() }

func (d *direct) panelLen() int { return d.taps() * d.depth.Longest() * d.panels.stride() }

func (d *direct) Run(t *team.Team, dst, src, kernel, bias, gate, scratch []float32) {
	d.operands = gemm.Operands{Out: dst, A: src, B: kernel, Scratch: scratch, Finish: gemm.NewFinish(d.Epilogue, bias, gate)}
	d.spread(t, d.blocks.count()*d.panels.count(), d)
}

func (d *direct) Do(chunk, worker int) {
	block, panel := d.blocks.at(chunk/d.panels.count()), d.panel(d.panels, chunk%d.panels.count())
	packed, stride := d.operands.Scratch[worker*d.panelLen():], d.panels.stride()
	for i := range d.depth.Count {
		channels := d.depth.At(i)
		tapLen := channels.Len * stride
		for tap := range d.taps() {
			d.weights(d.operands.B, tap, panel.group).Part(channels, panel.filters).Pack(d.level, packed[tap*tapLen:], stride)
		}
		d.eachRegion(d.regions, block, func(r region) {
			offset := r.dst*d.dst.c + panel.dst
			product := gemm.Product{
				A: d.operands.A[r.src+panel.src+channels.From:], B: packed[r.tap*tapLen:], C: d.operands.Out[offset:],
				Cols: panel.filters.Len, Lanewise: d.depthwise(), Add: i > 0, Cold: true,
				Sum: nest{2: {Len: channels.Len, A: 1, B: stride}},
			}
			for i, taps := range r.taps {
				product.Sum[i] = gemm.Axis{Len: taps.Len, A: taps.A, B: taps.C * tapLen}
			}
			if i == d.depth.Count-1 {
				product.Finish = d.operands.At(offset, panel.dst)
			}
			var rows nest
			for i, pixels := range r.pixels {
				rows[i] = gemm.Axis{Len: pixels.Len, A: pixels.A, C: pixels.B * d.dst.c}
			}
			runNest(d.level, product, rows)
		})
	}
}
