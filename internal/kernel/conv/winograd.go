package conv

import (
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/team"
)

const (
	winogradWidth = 64      // the most filters in a panel
	maxGroup      = 4       // the most panels that share one transform of the input
	maxSharedLen  = 5 << 19 // the most float32s of transformed weights to share: 10 MiB, which fits the last-level cache

	// A block has enough tiles to repay reading the shared weights or transforming them again, and few enough that
	// its points stay in cache.
	minBlockTiles, blockTiles, unsharedBlockTiles = 16, 64, 128
	// Unshared weights are written just before they are read, so a smaller block keeps them in the L2 cache.
	blockChannels, unsharedBlockChannels = 128, 64
)

// winograd computes dst from 3×3 windows at stride 1. A chunk is a group of panels at a block of tiles.
// A NaN or an infinity in src makes NaN of the whole tile, not only of the windows that hold it.
type winograd struct {
	problem  problem
	tiling   tiling
	depth    gemm.Split  // divides the channels
	panels   gemm.Split  // divides the filters
	groups   gemm.Split  // divides the panels
	shared   bool        // the weights are transformed first, for all chunks; otherwise each transforms its own
	input    matrixStack // [tiles, channels]
	weight   matrixStack // [taps along the depth × channels, filters]
	output   matrixStack // [tiles, filters]
	operands gemm.Operands
}

func newWinograd(p problem) *winograd {
	w := &winograd{problem: p, tiling: p.tiling()}
	w.cut()
	w.input = newMatrixStack(w.tiling.longest(&w.tiling.src), w.depth.Longest())
	w.weight = newMatrixStack(p.planeTaps()*w.depth.Longest(), w.panels.Longest())
	w.output = newMatrixStack(w.tiling.longest(&w.tiling.dst), w.panels.Longest())
	return w
}

// cut chooses the chunks. Only the division of the channels affects the order of a sum, and it does not depend on
// the number of threads.
func (w *winograd) cut() {
	tiles, chunks := w.tiling.count(), gemm.Chunks(w.problem.workers.threads, w.problem.winogradCost())
	w.panels = gemm.SplitBy(w.problem.dst.c, winogradWidth, gemm.Line)
	w.shared = points*w.problem.planeTaps()*w.problem.src.c*w.problem.dst.c <= maxSharedLen && tiles > min(unsharedBlockTiles, 2*minBlockTiles*w.panels.Count)
	if w.shared {
		w.depth = gemm.SplitBy(w.problem.src.c, w.problem.perPlaneTap(blockChannels), gemm.Line)
		w.tiling.cut(min(max(gemm.CeilDiv(tiles, chunks), minBlockTiles), blockTiles*min(w.depth.Count, 2)), w.problem.workers.threads)
	} else {
		w.depth = gemm.SplitBy(w.problem.src.c, w.problem.perPlaneTap(unsharedBlockChannels), gemm.Line)
		w.tiling.cut(unsharedBlockTiles, w.problem.workers.threads)
	}
	// Each group transforms the input again, so there are only as many as keep the threads busy.
	groups := gemm.CeilDiv(min(chunks, 2*w.problem.workers.threads), w.tiling.blocks())
	w.groups = gemm.SplitInto(w.panels.Count, max(groups, gemm.CeilDiv(w.panels.Count, maxGroup)), 1)
}

// perPlaneTap shares the rows of a block of weights among the taps along the depth. It leaves two cache lines or
// more, so that even the last span of the channels fills a vector.
func (p *problem) perPlaneTap(rows int) int {
	return max(gemm.WholeLines(rows/p.planeTaps()), 2*gemm.Line)
}

func (w *winograd) Name() string { return "winograd " + w.problem.level.String() }

func (w *winograd) ScratchLen() int { return w.sharedLen() + w.problem.workers.threads*w.workerLen() }

func (w *winograd) sharedLen() int {
	if w.shared {
		return w.depth.Count * w.panels.Count * w.weight.len()
	}
	return 0
}

// workspace is one worker's scratch.
type workspace struct{ input, outputs, packed, weight []float32 }

// workspaceLens gives the lengths of the fields of a workspace.
func (w *winograd) workspaceLens() [4]int {
	lens := [4]int{w.input.len(), w.outputs() * w.output.len(), faceTaps * w.weight.perPoint, w.weight.len()}
	if w.shared {
		lens[3] = 0
	}
	return lens
}

// outputs is the number of panels whose sums are unfinished at once.
func (w *winograd) outputs() int {
	if w.depth.Count == 1 {
		return 1
	}
	return w.groups.Longest()
}

func (w *winograd) workerLen() int {
	lens := w.workspaceLens()
	return lens[0] + lens[1] + lens[2] + lens[3]
}

func (w *winograd) workspace(worker int) workspace {
	var pieces [4][]float32
	rest := w.operands.Scratch[w.sharedLen()+worker*w.workerLen():]
	for i, n := range w.workspaceLens() {
		pieces[i], rest = rest[:n], rest[n:]
	}
	return workspace{pieces[0], pieces[1], pieces[2], pieces[3]}
}

func (w *winograd) Run(t *team.Team, o gemm.Operands) {
	w.operands = o
	if w.shared {
		w.problem.workers.run(t, w.depth.Count*w.panels.Count, (*sharedWeights)(w))
	}
	w.problem.workers.run(t, w.tiling.blocks()*w.groups.Count, w)
}

func (w *winograd) Do(chunk, worker int) {
	tiles, group := w.tiling.block(chunk%w.tiling.blocks()), w.groups.At(chunk/w.tiling.blocks())
	space := w.workspace(worker)
	input := w.input.in(space.input, 0)
	for i := range w.depth.Count {
		channels := w.depth.At(i)
		read := w.tiling.transform(&w.tiling.src, w.operands.A[channels.From:], tiles, input, worker)
		read.run(w.problem.level, fromInput, channels.Len)
		for panel := group.From; panel < group.End(); panel++ {
			filters, output := w.panels.At(panel), w.output.in(space.outputs, panel%w.outputs())
			product := gemm.Product{
				Rows: gemm.Axis{Len: tiles.len(), A: input.perRow, C: output.perRow}, Cols: filters.Len, Accumulate: i > 0,
				Sum: [3]gemm.Axis{
					gemm.Once,
					{Len: w.problem.planeTaps(), A: tiles.perPlane() * input.perRow, B: channels.Len * w.weight.perRow},
					{Len: channels.Len, A: 1, B: w.weight.perRow},
				},
			}
			multiply(w.problem.level, product, input, w.weightsAt(i, panel, space), output)
			if i == w.depth.Count-1 {
				write := w.tiling.transform(&w.tiling.dst, w.operands.Out[filters.From:], tiles, output, worker)
				write.epilogue = Epilogue(w.operands.Epilogue.At(filters.From, filters.From))
				write.run(w.problem.level, toOutput, filters.Len)
			}
		}
	}
}

// weightsAt gives the points of the weights at one span of the channels and one panel.
func (w *winograd) weightsAt(depth, panel int, space workspace) matrixStack {
	if w.shared {
		return w.weight.in(w.operands.Scratch, depth*w.panels.Count+panel)
	}
	weight := w.weight.in(space.weight, 0)
	w.transformWeights(depth, panel, space.packed, weight)
	return weight
}

// transformWeights packs the taps as the stack's matrices are laid out, and then treats them as one wide tile.
func (w *winograd) transformWeights(depth, panel int, packed []float32, to matrixStack) {
	channels := w.depth.At(depth)
	for tap := range w.problem.taps() {
		at := tap%faceTaps*to.perPoint + tap/faceTaps*channels.Len*to.perRow
		w.problem.weights(w.operands.B, tap, 0).Part(channels, w.panels.At(panel)).Pack(w.problem.level, packed[at:], to.perRow)
	}
	t := transform{
		grid: packed, perRow: kernelSide * to.perPoint, perCol: to.perPoint, tiles: []tile{{inside: wholeTile}},
		points: to.data, perPoint: to.perPoint,
	}
	t.run(w.problem.level, fromKernel, w.problem.planeTaps()*channels.Len*to.perRow)
}

// sharedWeights is the task that transforms all the weights.
type sharedWeights winograd

func (s *sharedWeights) Do(chunk, worker int) {
	w := (*winograd)(s)
	depth, panel, space := chunk/w.panels.Count, chunk%w.panels.Count, w.workspace(worker)
	w.transformWeights(depth, panel, space.packed, w.weightsAt(depth, panel, space))
}
