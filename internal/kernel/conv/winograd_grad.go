package conv

import (
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/team"
)

// partBlocks is the fewest blocks in a part of the sum. Fewer would not repay the inverse transform.
const partBlocks = 2

// winogradGrad computes the gradient of a 3×3 kernel at stride 1. A chunk takes some channels and a panel of filters.
// It sums the products of the points of x and dy over one part of the tiles, and transforms that sum back.
type winogradGrad struct {
	problem  problem
	tiling   tiling
	depth    gemm.Split       // divides the channels
	panels   gemm.Split       // divides the filters
	parts    gemm.PartialSums // divides the blocks
	input    matrixStack      // [tiles, channels]
	grad     matrixStack      // [tiles, filters]
	sum      matrixStack      // [taps along the depth × channels, filters]
	operands gemm.Operands
}

func newWinogradGrad(p problem) *winogradGrad {
	w := &winogradGrad{problem: p, tiling: p.tiling()}
	w.panels = gemm.SplitBy(p.dst.c, winogradWidth, gemm.Line)
	w.depth = gemm.SplitBy(p.src.c, p.perPlaneTap(blockChannels), gemm.Line)
	w.tiling.cut(blockTiles, p.workers.threads)
	w.parts = p.splitSum(w.tiling.blocks(), partBlocks, w.depth.Count*w.panels.Count)
	w.input = newMatrixStack(w.tiling.longest(&w.tiling.src), w.depth.Longest())
	w.grad = newMatrixStack(w.tiling.longest(&w.tiling.dst), w.panels.Longest())
	w.sum = newMatrixStack(p.planeTaps()*w.depth.Longest(), w.panels.Longest())
	return w
}

func (w *winogradGrad) Name() string { return "winograd " + w.problem.level.String() }

func (w *winogradGrad) ScratchLen() int {
	return w.parts.ScratchLen() + w.problem.workers.threads*w.workerLen()
}

func (w *winogradGrad) workerLen() int { return w.input.len() + w.grad.len() + w.sum.len() }

func (w *winogradGrad) Run(t *team.Team, o gemm.Operands) {
	o.Scratch = w.parts.Start(o.Out, o.Scratch)
	w.operands = o
	w.problem.workers.run(t, w.parts.Count*w.depth.Count*w.panels.Count, w)
	w.parts.Add(t)
}

func (w *winogradGrad) Do(chunk, worker int) {
	filters := w.panels.At(chunk % w.panels.Count)
	chunk /= w.panels.Count
	channels, part := w.depth.At(chunk%w.depth.Count), chunk/w.depth.Count
	scratch := w.operands.Scratch[worker*w.workerLen():]
	input, grad, sum := w.input.in(scratch, 0), w.grad.in(scratch[w.input.len():], 0), w.sum.in(scratch[w.input.len()+w.grad.len():], 0)

	for i, blocks := 0, w.parts.At(part); i < blocks.Len; i++ {
		tiles := w.tiling.block(blocks.From + i)
		read := w.tiling.transform(&w.tiling.src, w.operands.A[channels.From:], tiles, input, worker)
		read.run(w.problem.level, fromInput, channels.Len)
		read = w.tiling.transform(&w.tiling.dst, w.operands.B[filters.From:], tiles, grad, worker)
		read.run(w.problem.level, fromGrad, filters.Len)
		product := gemm.Product{
			Rows: gemm.Axis{Len: channels.Len, A: 1, C: sum.perRow}, Cols: filters.Len, Accumulate: i > 0,
			Sum: oneLoop(gemm.Axis{Len: tiles.len(), A: input.perRow, B: grad.perRow}),
		}
		for tap := range w.problem.planeTaps() {
			multiply(w.problem.level, product, input.from(tap*tiles.perPlane()), grad, sum.from(tap*channels.Len))
		}
	}

	tapLen := w.problem.src.c * w.problem.dst.c
	write := transform{perRow: kernelSide * tapLen, perCol: tapLen, tiles: []tile{{inside: wholeTile}}, perPoint: sum.perPoint}
	for i := range w.problem.planeTaps() * channels.Len {
		at := i/channels.Len*faceTaps*tapLen + (channels.From+i%channels.Len)*w.problem.dst.c + filters.From
		write.grid, write.points = w.parts.Sum(part)[at:], sum.from(i).data
		write.run(w.problem.level, toKernel, filters.Len)
	}
}
