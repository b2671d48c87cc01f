package conv

import (
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/kernel/winograd"
)

// partBlocks is the fewest blocks in a part of the sum. Fewer would not repay the inverse transform.
const partBlocks = 2

// tiledGrad computes the gradient of a kernel in Winograd's form. A chunk takes some channels and a panel of filters.
// It sums the products of the points of x and dy over one part of the tiles, and transforms that sum back.
type tiledGrad struct {
	tiling   tiling
	depth    gemm.Split       // divides the channels
	panels   gemm.Split       // divides the filters
	parts    gemm.PartialSums // divides the blocks
	input    matrixStack
	grad     matrixStack
	sum      matrixStack
	operands gemm.Operands
}

func newTiledGrad(t tiling) *tiledGrad {
	w := &tiledGrad{panels: gemm.SplitBy(t.problem.dst.c, winogradWidth, gemm.Line), depth: t.splitChannels(blockChannels)}
	t.cut(blockTiles, w.depth.Longest())
	w.tiling, w.parts = t, t.problem.splitSum(t.blocks(), partBlocks, w.depth.Count*w.panels.Count)
	for w.parts.Count*w.depth.Count*w.panels.Count < t.busyChunks() { // Neither cut changes the order of a sum.
		if longer, shorter := orderByLongest(&w.depth, &w.panels); !halve(longer) && !halve(shorter) {
			break
		}
	}
	w.input, w.grad = t.inputStack(w.depth.Longest()), t.outputStack(w.panels.Longest())
	w.sum = t.kernelStack(w.depth.Longest(), w.panels.Longest())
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
	w.tiling.problem.workers.run(t, w.parts.Count*w.depth.Count*w.panels.Count, w)
	w.parts.Add(t)
}

func (w *tiledGrad) Do(chunk, worker int) {
	t, filters := &w.tiling, w.panels.At(chunk%w.panels.Count)
	chunk /= w.panels.Count
	channels, part := w.depth.At(chunk%w.depth.Count), chunk/w.depth.Count
	scratch := w.operands.Scratch[worker*w.workerLen():]
	input, grad, sum := w.input.in(scratch, 0), w.grad.in(scratch[w.input.len():], 0), w.sum.in(scratch[w.input.len()+w.grad.len():], 0)

	for i, blocks := 0, w.parts.At(part); i < blocks.Len; i++ {
		tiles := t.block(blocks.From + i)
		t.readSrc(input, w.operands.A, tiles, channels, worker)
		t.transformDst(winograd.FromGrad, grad, w.operands.B, gemm.Epilogue{}, tiles, filters, worker)
		product := gemm.Product{
			Rows: gemm.Axis{A: 1, C: sum.perRow}, Cols: filters.Len, Accumulate: i > 0,
			Sum: oneLoop(gemm.Axis{Len: tiles.len(), A: input.perRow, B: grad.perRow}),
		}
		aStep, cStep := t.outerStep(tiles, &input, channels.Len), len(t.x.parts)*channels.Len*sum.perRow
		for point := range t.points() { // The sums that it leaves out reach only taps that do not exist.
			outer, inner := t.termsAt(point)
			product.Rows.Len, product.B = inner*channels.Len, grad.at(point)
			for j := 0; j < outer && inner > 0; j++ {
				product.A, product.C = input.at(point)[j*aStep:], sum.at(point)[j*cStep:]
				product.Run(t.problem.level)
			}
		}
	}
	t.transformKernel(winograd.ToKernel, sum, w.parts.Sum(part), channels, filters, worker)
}
