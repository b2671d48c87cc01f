package conv

import (
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/kernel/winograd"
)

// partBlocks is the fewest blocks in a part of the sum. Fewer would not repay the inverse transform.
const partBlocks = 2

// tiledGrad computes the gradient of a kernel in Winograd's form. A chunk takes a slab. It sums the products of the points of
// x and dy over one part of the tiles, and transforms that sum back.
type tiledGrad struct {
	tiling   tiling
	slabs    slabs
	parts    gemm.PartialSums // divides the blocks
	input    matrixStack
	grad     matrixStack
	sum      matrixStack
	operands gemm.Operands
}

func newTiledGrad(t tiling) *tiledGrad {
	s := t.slabs(blockChannels, winogradWidth)
	t.cut(blockTiles, s.channels.Longest())
	parts := t.problem.splitSum(t.blocks(), partBlocks, s.count())
	for parts.Count*s.count() < t.busyChunks() { // Neither cut changes the order of a sum.
		if longer, shorter := orderByLongest(&s.channels, &s.filters); !s.halve(longer) && !s.halve(shorter) {
			break
		}
	}
	w := &tiledGrad{tiling: t, slabs: s, parts: parts}
	w.input, w.grad, w.sum = t.stacks(s)
	return w
}

func orderByLongest(a, b *gemm.Split) (longer, shorter *gemm.Split) {
	if a.Longest() < b.Longest() {
		return b, a
	}
	return a, b
}

func (w *tiledGrad) Name() string { return w.tiling.name() }

func (w *tiledGrad) ScratchLen() int {
	return w.parts.ScratchLen() + w.tiling.problem.workers.threads*w.workerLen()
}

func (w *tiledGrad) workerLen() int { return w.input.len() + w.grad.len() + w.sum.len() }

func (w *tiledGrad) Run(t *team.Team, o gemm.Operands) {
	o.Scratch = w.parts.Start(o.Out, o.Scratch)
	w.operands = o
	w.tiling.problem.workers.run(t, w.parts.Count*w.slabs.count(), w)
	w.parts.Add(t)
}

func (w *tiledGrad) Do(chunk, worker int) {
	t, s, part := &w.tiling, w.slabs.at(chunk%w.slabs.count()), chunk/w.slabs.count()
	scratch := w.operands.Scratch[worker*w.workerLen():]
	input, grad, sum := w.input.in(scratch, 0), w.grad.in(scratch[w.input.len():], 0), w.sum.in(scratch[w.input.len()+w.grad.len():], 0)
	for i, blocks := 0, w.parts.At(part); i < blocks.Len; i++ {
		tiles := t.block(blocks.From + i)
		t.readSrc(input, w.operands.A, tiles, t.problem.inSrc(s), worker)
		t.transformDst(winograd.FromGrad, grad, w.operands.B, gemm.Epilogue{}, tiles, t.problem.inDst(s), worker)
		w.multiply(&sum, &input, &grad, tiles, s, i > 0)
	}
	t.transformKernel(winograd.ToKernel, sum, w.parts.Sum(part), s, worker)
}

// multiply sums over a block's tiles at every point. The sums that it leaves out reach only taps that do not exist.
func (w *tiledGrad) multiply(sum, input, grad *matrixStack, tiles tileBlock, s slab, accumulate bool) {
	t, channels := &w.tiling, s.channels.Len
	product := gemm.Product{
		Rows: gemm.Axis{Len: channels, A: 1, C: sum.perRow}, Cols: s.filters.Len, Accumulate: accumulate,
		Sum: oneLoop(gemm.Axis{Len: tiles.len(), A: input.perRow, B: grad.perRow}),
	}
	outerStep := t.outerStep(tiles, input, s.groups.Len*channels)
	for point := range t.points() {
		outer, inner := t.termsAt(point)
		if s.groups.Len == 1 { // The parts follow one another.
			product.Rows.Len, inner = inner*channels, min(inner, 1)
		}
		for i := range outer {
			for j := range inner {
				for group := range s.groups.Len {
					col := group * s.filters.Len
					product.A, product.B = input.at(point)[i*outerStep+(j*s.groups.Len+group)*channels:], grad.at(point)[col:]
					product.C = sum.at(point)[(i*len(t.x.parts)+j)*channels*sum.perRow+col:]
					product.Run(t.problem.level)
				}
			}
		}
	}
}
