package conv

import (
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/kernel/winograd"
)

const (
	winogradWidth = 64      // the most filters in a panel
	maxGroup      = 4       // the most panels that share one transform of the input
	maxSharedLen  = 5 << 19 // the most float32s of transformed weights to share: 10 MiB, which fits the last-level cache

	// A block has enough tiles to repay reading the shared weights or transforming them again, and few enough that
	// its points stay in cache.
	minBlockTiles, blockTiles, unsharedBlockTiles = 16, 64, 128
	// Unshared weights are written just before they are read, so a smaller block keeps them in the L2 cache.
	blockChannels, unsharedBlockChannels, unsharedWidth = 128, 64, 32
)

// tiled computes dst in Winograd's form. Over all channels, each point is a matrix product. A chunk is a group of panels at a
// block of tiles. A NaN or an infinity in src makes NaN of the whole tile, not only of the windows that hold it.
type tiled struct {
	tiling   tiling
	depth    gemm.Split // divides the channels
	panels   gemm.Split // divides the filters
	groups   gemm.Split // divides the panels
	shared   bool       // the weights are transformed first, for all chunks; otherwise each transforms its own
	input    matrixStack
	weight   matrixStack
	output   matrixStack
	operands gemm.Operands
}

func newTiled(t tiling) *tiled {
	w := &tiled{tiling: t}
	w.cut()
	w.input, w.output = w.tiling.inputStack(w.depth.Longest()), w.tiling.outputStack(w.panels.Longest())
	w.weight = w.tiling.kernelStack(w.depth.Longest(), w.panels.Longest())
	return w
}

// cut chooses the chunks. Only the division of the channels affects the order of a sum, and it does not depend on
// the number of threads.
func (w *tiled) cut() {
	t, p := &w.tiling, &w.tiling.problem
	tiles, chunks := t.count(), gemm.Chunks(p.workers.threads, t.cost())
	w.panels = gemm.SplitBy(p.dst.c, winogradWidth, gemm.Line)
	w.shared = t.points()*t.outer()*len(t.x.parts)*p.src.c*p.dst.c <= maxSharedLen && tiles > min(unsharedBlockTiles, 2*minBlockTiles*w.panels.Count)
	group := maxGroup
	if w.shared {
		w.depth = t.splitChannels(blockChannels)
		t.cut(min(max(gemm.CeilDiv(tiles, chunks), minBlockTiles), blockTiles*min(w.depth.Count, 2)), w.depth.Longest())
	} else {
		if t.y.side() > 1 {
			w.panels = gemm.SplitBy(p.dst.c, unsharedWidth, gemm.Line)
		}
		group = max(2*maxGroup, maxGroup*unsharedBlockTiles/max(tiles, 32)) // whose outputs take about as much room
		w.depth = t.splitChannels(unsharedBlockChannels)
		t.cut(unsharedBlockTiles, w.depth.Longest())
	}
	for t.blocks()*w.panels.Count < t.busyChunks() && halve(&w.panels) {
		group *= 2
	}
	// Each group transforms the input again, so there are only as many as keep the threads busy.
	groups := gemm.CeilDiv(min(chunks, 2*p.workers.threads), t.blocks())
	w.groups = gemm.SplitInto(w.panels.Count, max(groups, gemm.CeilDiv(w.panels.Count, group)), 1)
}

func (w *tiled) Name() string { return w.tiling.name() }

func (w *tiled) ScratchLen() int {
	return w.sharedLen() + w.tiling.problem.workers.threads*w.workerLen()
}

func (w *tiled) sharedLen() int {
	if w.shared {
		return w.depth.Count * w.panels.Count * w.weight.len()
	}
	return 0
}

// workspace is one worker's scratch.
type workspace struct{ input, outputs, packed, weight, ahead []float32 }

// workspaceLens gives the lengths of the fields of a workspace.
func (w *tiled) workspaceLens() [5]int {
	lens := [5]int{w.input.len(), w.outputs() * w.output.len(), w.tiling.y.taps * w.tiling.x.taps * w.packedTapLen(), w.weight.len(), gemm.LookaheadLen}
	if w.shared {
		lens[3] = 0
	}
	return lens
}

// outputs is the number of panels whose sums are unfinished at once.
func (w *tiled) outputs() int {
	if w.depth.Count == 1 {
		return 1
	}
	return w.groups.Longest()
}

func (w *tiled) workerLen() int {
	lens := w.workspaceLens()
	return lens[0] + lens[1] + lens[2] + lens[3] + lens[4]
}

func (w *tiled) workspace(worker int) workspace {
	var pieces [5][]float32
	rest := w.operands.Scratch[w.sharedLen()+worker*w.workerLen():]
	for i, n := range w.workspaceLens() {
		pieces[i], rest = rest[:n], rest[n:]
	}
	return workspace{pieces[0], pieces[1], pieces[2], pieces[3], pieces[4]}
}

func (w *tiled) Run(t *team.Team, o gemm.Operands) {
	w.operands = o
	if w.shared {
		w.tiling.problem.workers.run(t, w.depth.Count*w.panels.Count, (*sharedWeights)(w))
	}
	w.tiling.problem.workers.run(t, w.tiling.blocks()*w.groups.Count, w)
}

func (w *tiled) Do(chunk, worker int) {
	t, space := &w.tiling, w.workspace(worker)
	tiles, group := t.block(chunk%t.blocks()), w.groups.At(chunk/t.blocks())
	input := w.input.in(space.input, 0)
	for i := range w.depth.Count {
		t.readSrc(input, w.operands.A, tiles, w.depth.At(i), worker)
		for panel := group.From; panel < group.End(); panel++ {
			filters, output := w.panels.At(panel), w.output.in(space.outputs, panel%w.outputs())
			weight, ahead := w.weightsAt(i, panel, worker), gemm.NewLookahead(space.ahead)
			if !w.shared {
				w.lookAhead(&ahead, i+(panel+1-group.From)/group.Len, group.From+(panel+1-group.From)%group.Len)
				ahead.Spread(t.problem.level, t.points()*max(tiles.len(), 6), filters.Len)
			}
			w.multiply(&output, &input, &weight, tiles, i, filters.Len, &ahead)
			if i == w.depth.Count-1 {
				t.transformDst(winograd.ToOutput, output, w.operands.Out, w.operands.Epilogue, tiles, filters, worker)
			}
		}
	}
}

// multiply adds one span of the channels to the sums at every point.
func (w *tiled) multiply(output, input, weight *matrixStack, tiles tileBlock, depth, filters int, ahead *gemm.Lookahead) {
	t, channels := &w.tiling, w.depth.At(depth).Len
	product := gemm.Product{
		Rows: gemm.Axis{Len: tiles.len(), A: input.perRow, C: output.perRow}, Cols: filters, Accumulate: depth > 0,
		Sum: [3]gemm.Axis{
			{A: t.outerStep(tiles, input, channels), B: len(t.x.parts) * channels * weight.perRow},
			{Len: 1},
			{A: 1, B: weight.perRow},
		},
	}
	if !w.shared {
		product.Ahead = ahead
	}
	for point := range t.points() {
		outer, inner := t.termsAt(point)
		if inner == 0 {
			outer = 0
		}
		product.Sum[0].Len, product.Sum[2].Len = outer, inner*channels
		product.A, product.B, product.C = input.at(point), weight.at(point), output.at(point)
		product.Run(t.problem.level)
	}
}

// lookAhead lists the weights at one span of the channels and one panel, if there is such a span.
func (w *tiled) lookAhead(l *gemm.Lookahead, depth, panel int) {
	if p := &w.tiling.problem; depth < w.depth.Count {
		for tap := range p.taps() {
			l.Add(p.weights(w.operands.B, tap, 0).Part(w.depth.At(depth), w.panels.At(panel)))
		}
	}
}

// weightsAt gives the points of the weights at one span of the channels and one panel.
func (w *tiled) weightsAt(depth, panel, worker int) matrixStack {
	if w.shared {
		return w.weight.in(w.operands.Scratch, depth*w.panels.Count+panel)
	}
	weight := w.weight.in(w.workspace(worker).weight, 0)
	w.transformWeights(depth, panel, weight, worker)
	return weight
}

// transformWeights fills a stack with the weights at one span of the channels and one panel.
func (w *tiled) transformWeights(depth, panel int, to matrixStack, worker int) {
	t, p, channels, filters := &w.tiling, &w.tiling.problem, w.depth.At(depth), w.panels.At(panel)
	if !p.transposed {
		t.transformKernel(winograd.FromKernel, to, w.operands.B, channels, filters, worker)
		return
	}
	// Each part's taps are packed as the stack's matrices are laid out, and then treated as one wide tile.
	packed := w.workspace(worker).packed
	for i := range t.outer() * len(t.x.parts) {
		first, y, x := t.tapsOf(i)
		for row := range y.count {
			for col := range x.count {
				weights := p.weights(w.operands.B, first+row*y.step+col*x.step, 0).Part(channels, filters)
				weights.Pack(p.level, packed[(row*x.count+col)*w.packedTapLen():], to.perRow)
			}
		}
		read := transform{
			grid: packed, perRow: x.count * w.packedTapLen(), perCol: w.packedTapLen(),
			tiles:  []tile{{inside: rectangle(gemm.Span{Len: y.count}, gemm.Span{Len: x.count})}},
			points: to.from(i*channels.Len, 0).data, perPoint: to.perPoint,
		}
		read.run(p.level, t.form, winograd.FromKernel, channels.Len*to.perRow)
	}
}

func (w *tiled) packedTapLen() int { return spread(w.depth.Longest() * w.weight.perRow) }

// sharedWeights is the task that transforms all the weights.
type sharedWeights tiled

func (s *sharedWeights) Do(chunk, worker int) {
	w := (*tiled)(s)
	depth, panel := chunk/w.panels.Count, chunk%w.panels.Count
	w.transformWeights(depth, panel, w.weightsAt(depth, panel, worker), worker)
}
