package conv

import (
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/kernel/winograd"
)

const (
	winogradWidth = 64      // the most filters in a panel
	maxBundle     = 4       // the most panels that share one transform of the input
	maxSharedLen  = 5 << 19 // the most float32s of transformed weights to share: 10 MiB, which fits the last-level cache

	// A block has enough tiles to repay reading the shared weights or transforming them again, and few enough that
	// its points stay in cache.
	minBlockTiles, blockTiles, unsharedBlockTiles = 16, 64, 128
	// Unshared weights are written just before they are read, so fewer of them stay in the second-level cache.
	blockChannels, unsharedBlockChannels, unsharedWidth = 128, 64, 32
)

// tiled computes dst in Winograd's form. Over the channels of a group, each point is a matrix product. A chunk is some groups, or
// a bundle of panels of one group's filters, at a block of tiles.
//
// A NaN or an infinity in src makes NaN of the whole tile, not only of the windows that hold it.
type tiled struct {
	tiling   tiling
	slabs    slabs
	bundles  gemm.Split // divides the panels
	shared   bool       // the weights are transformed first, for all chunks; otherwise each transforms its own
	input    matrixStack
	weight   matrixStack
	output   matrixStack
	operands gemm.Operands
}

func newTiled(t tiling) *tiled {
	w := &tiled{tiling: t}
	w.cut()
	w.input, w.output, w.weight = w.tiling.stacks(w.slabs)
	return w
}

// cut chooses the chunks. Only the division of the channels affects the order of a sum, and it does not depend on
// the number of threads.
func (w *tiled) cut() {
	t, p, s := &w.tiling, &w.tiling.problem, &w.slabs
	tiles, chunks, bundle := t.count(), gemm.Chunks(p.workers.threads, t.cost()), maxBundle
	*s = t.slabs(blockChannels, winogradWidth)
	w.shared = t.points()*t.kernelBlocks()*p.channels()*p.dst.c <= maxSharedLen && tiles > min(unsharedBlockTiles, 2*minBlockTiles*s.filters.Count)
	if w.shared {
		t.cut(min(max(gemm.CeilDiv(tiles*s.groups.Count, chunks), minBlockTiles), blockTiles*min(s.channels.Count, 2)), s.channels.Longest())
	} else {
		if *s = t.slabs(unsharedBlockChannels, winogradWidth); t.y.side() > 1 {
			*s = t.slabs(unsharedBlockChannels, unsharedWidth)
		}
		bundle = max(2*maxBundle, maxBundle*unsharedBlockTiles/max(tiles, 32)) // whose outputs take about as much room
		t.cut(unsharedBlockTiles, s.channels.Longest())
	}
	others := t.blocks() * s.groups.Count
	for others*s.filters.Count < t.busyChunks() && s.halve(&s.filters) {
		bundle *= 2
	}
	// Each bundle transforms the input again, so there are only as many as keep the threads busy.
	busy := gemm.CeilDiv(min(chunks, 2*p.workers.threads), others)
	w.bundles = gemm.SplitInto(s.filters.Count, max(busy, gemm.CeilDiv(s.filters.Count, bundle)), 1)
}

func (w *tiled) Name() string { return w.tiling.name() }

func (w *tiled) ScratchLen() int {
	return w.sharedLen() + w.tiling.problem.workers.threads*w.workerLen()
}

func (w *tiled) sharedLen() int {
	if w.shared {
		return w.slabs.count() * w.weight.len()
	}
	return 0
}

// The parts of a worker's scratch.
const (
	forInput = iota
	forOutputs
	forPacking
	forWeights
	forLookahead
	workspaces
)

func (w *tiled) workspaceLens() (lens [workspaces]int) {
	lens[forInput], lens[forOutputs], lens[forLookahead] = w.input.len(), w.outputs()*w.output.len(), gemm.LookaheadLen
	if w.tiling.problem.transposed {
		lens[forPacking] = w.tiling.y.taps * w.tiling.x.taps * w.packedTapLen()
	}
	if !w.shared {
		lens[forWeights] = w.weight.len()
	}
	return lens
}

// outputs is the number of panels whose sums are unfinished at once.
func (w *tiled) outputs() int {
	if w.slabs.channels.Count == 1 {
		return 1
	}
	return w.bundles.Longest()
}

func (w *tiled) workerLen() (total int) {
	for _, n := range w.workspaceLens() {
		total += n
	}
	return total
}

// workspace is one worker's scratch.
type workspace struct {
	worker int
	parts  [workspaces][]float32
}

func (w *tiled) workspace(worker int) workspace {
	space, rest := workspace{worker: worker}, w.operands.Scratch[w.sharedLen()+worker*w.workerLen():]
	for i, n := range w.workspaceLens() {
		space.parts[i], rest = rest[:n], rest[n:]
	}
	return space
}

func (w *tiled) Run(t *team.Team, o gemm.Operands) {
	workers := &w.tiling.problem.workers
	if w.operands = o; w.shared {
		workers.run(t, w.slabs.count(), (*sharedWeights)(w))
	}
	workers.run(t, w.tiling.blocks()*w.slabs.groups.Count*w.bundles.Count, w)
}

func (w *tiled) Do(chunk, worker int) {
	t, p, s, space := &w.tiling, &w.tiling.problem, &w.slabs, w.workspace(worker)
	groups, chunk := chunk%s.groups.Count, chunk/s.groups.Count
	tiles, bundle := t.block(chunk%t.blocks()), w.bundles.At(chunk/t.blocks())
	numberOf := func(step int) int {
		return (groups*s.channels.Count+step/bundle.Len)*s.filters.Count + bundle.From + step%bundle.Len
	}
	input, steps := w.input.in(space.parts[forInput], 0), s.channels.Count*bundle.Len
	for step := range steps { // each panel, for one span of the channels after another
		this := s.at(numberOf(step))
		if step%bundle.Len == 0 {
			t.readSrc(input, w.operands.A, tiles, p.inSrc(this), worker)
		}
		weight, output := w.weightsOf(numberOf(step), &space), w.output.in(space.parts[forOutputs], step%bundle.Len%w.outputs())
		ahead := gemm.NewLookahead(space.parts[forLookahead])
		if !w.shared && step+1 < steps {
			next := s.at(numberOf(step + 1))
			for tap := range p.taps() {
				ahead.Add(p.weights(w.operands.B, tap, next.groups.From).Part(next.channels, next.filters))
			}
			ahead.Spread(p.level, t.points()*max(tiles.len(), 6), this.filters.Len)
		}
		w.multiply(&output, &input, &weight, tiles, this, &ahead)
		if this.channels.End() == p.channels() {
			t.transformDst(winograd.ToOutput, output, w.operands.Out, w.operands.Epilogue, tiles, p.inDst(this), worker)
		}
	}
}

// multiply adds a slab's terms to the sums at every point.
func (w *tiled) multiply(output, input, weight *matrixStack, tiles tileBlock, s slab, ahead *gemm.Lookahead) {
	t, channels := &w.tiling, s.channels.Len
	product := gemm.Product{
		Rows: gemm.Axis{Len: tiles.len(), A: input.perRow, C: output.perRow}, Cols: s.filters.Len, Accumulate: s.channels.From > 0,
		Sum: [3]gemm.Axis{
			{A: t.outerStep(tiles, input, s.groups.Len*channels), B: len(t.x.parts) * channels * weight.perRow},
			{A: s.groups.Len * channels, B: channels * weight.perRow},
			{Len: channels, A: 1, B: weight.perRow},
		},
	}
	if !w.shared {
		product.Ahead = ahead
	}
	for point := range t.points() {
		switch outer, inner := t.termsAt(point); {
		case inner == 0:
			product.Sum[0].Len = 0
		case s.groups.Len == 1: // The parts follow one another.
			product.Sum[0].Len, product.Sum[1].Len, product.Sum[2].Len = outer, 1, inner*channels
		default:
			product.Sum[0].Len, product.Sum[1].Len = outer, inner
		}
		for group := range s.groups.Len {
			col := group * s.filters.Len
			product.A, product.B, product.C = input.at(point)[group*channels:], weight.at(point)[col:], output.at(point)[col:]
			product.Run(t.problem.level)
		}
	}
}

// weightsOf gives the points of a slab's weights.
func (w *tiled) weightsOf(number int, space *workspace) matrixStack {
	if w.shared {
		return w.weight.in(w.operands.Scratch, number)
	}
	weight := w.weight.in(space.parts[forWeights], 0)
	w.transformWeights(weight, w.slabs.at(number), space)
	return weight
}

func (w *tiled) transformWeights(to matrixStack, s slab, space *workspace) {
	t, p, packed := &w.tiling, &w.tiling.problem, space.parts[forPacking]
	if !p.transposed {
		t.transformKernel(winograd.FromKernel, to, w.operands.B, s, space.worker)
		return
	}
	// Each part's taps are packed as the stack's matrices are laid out, and then treated as one wide tile.
	for i := range t.kernelBlocks() {
		first, y, x := t.tapsOf(i)
		for tap := range y.count * x.count {
			for group := range s.groups.Len {
				weights := p.weights(w.operands.B, first+tap/x.count*y.step+tap%x.count*x.step, s.groups.From+group)
				weights.Part(s.channels, s.filters).Pack(p.level, packed[tap*w.packedTapLen()+group*s.filters.Len:], to.perRow)
			}
		}
		read := transform{
			grid: packed, perRow: x.count * w.packedTapLen(), perCol: w.packedTapLen(),
			tiles:  []tile{{inside: rectangle(gemm.Span{Len: y.count}, gemm.Span{Len: x.count})}},
			points: to.from(i*s.channels.Len, 0).data, perPoint: to.perPoint,
		}
		read.run(p.level, t.form, winograd.FromKernel, s.channels.Len*to.perRow)
	}
}

func (w *tiled) packedTapLen() int {
	return gemm.OddLines(w.slabs.channels.Longest() * w.weight.perRow)
}

// sharedWeights is the task that transforms all the weights.
type sharedWeights tiled

func (s *sharedWeights) Do(number, worker int) {
	w := (*tiled)(s)
	space := w.workspace(worker)
	w.transformWeights(w.weightsOf(number, &space), w.slabs.at(number), &space)
}
