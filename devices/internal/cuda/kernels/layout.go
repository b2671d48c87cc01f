package kernels

import (
	"github.com/pipe/pipe/devices/internal/cuda/ptx"
	"github.com/pipe/pipe/internal/tensor"
)

// layout sees a reduction's elements as [outer, steps, columns] vectors, and shares them among threads.
type layout struct {
	width                 int // elements in a vector
	packed                int // positions of the folded axis in a vector: more than 1 only if it holds all of inner
	outer, steps, columns int
	across, along         int // a block's threads for columns, and for steps; the rest are for outer positions
	chunks, chunkSteps    int
}

// stepsAtOnce is the number of vectors that a thread loads before it needs the first.
const stepsAtOnce = 4

// layOut leaves the steps in one chunk. It tries to do with one block if there are at most mostForOneBlock elements.
func (r reduction) layOut(mostForOneBlock int) layout {
	l := layout{width: widthFor(r.inner, r.width()), packed: 1, outer: r.outer, chunks: 1}
	// A few positions of a narrow inner axis fill whole accesses, as 8 pixels of 3 channels do.
	if filling := r.width() / l.width; filling > 1 && filling*r.inner*len(r.fold.empty) <= mostStateLanes {
		l.width, l.packed = r.inner, widthFor(r.folded, filling)
	}
	l.steps, l.columns = r.folded/l.packed, r.inner/l.width
	l.width, l.chunkSteps = l.width*l.packed, l.steps

	const cacheLine = 8 // vectors
	columns := powerOfTwo(l.columns)
	reserved := min(columns, cacheLine)
	if all := columns * powerOfTwo(l.outer); all <= ptx.Threads && r.size() <= mostForOneBlock {
		reserved = all
	}
	l.along = min(ptx.Threads/reserved, powerOfTwo(l.steps/stepsAtOnce))
	l.across = min(ptx.Threads/l.along, columns)
	return l
}

func (l layout) outersInBlock() int { return ptx.Threads / (l.across * l.along) }

// grid is the number of blocks for outer positions, for chunks and for columns.
func (l layout) grid() tensor.Shape {
	return tensor.Shape{ceilDiv(l.outer, l.outersInBlock()), l.chunks, ceilDiv(l.columns, l.across)}
}

// wantedChunks fills the card, so long as each thread has enough steps to pay for joining its state with others.
func (l layout) wantedChunks() int {
	const leastSteps = 2 * stepsAtOnce
	return min(wantedBlocks/l.grid().Size(), l.steps/(l.along*leastSteps))
}

// cut divides the steps into at most so many chunks.
func (l *layout) cut(chunks int) {
	if chunks > 1 {
		l.chunkSteps = ceilDiv(l.steps, chunks*l.along) * l.along
		l.chunks = ceilDiv(l.steps, l.chunkSteps)
	}
}

// share is a thread's part of a layout.
type share struct {
	layout               layout
	b                    *ptx.Builder
	team                 ptx.Team // the threads that fold the same chunk
	outer, chunk, column ptx.Int
	active               ptx.Bool
}

func (l layout) shareOf(b *ptx.Builder) share {
	block := unravel(b.Block(), l.grid())
	s := share{layout: l, b: b, team: ptx.Team{Size: l.along, Stride: l.across}, chunk: block[1]}
	s.outer = block[0].Times(l.outersInBlock()).Add(b.Thread().Div(l.across * l.along))
	s.column = block[2].Times(l.across).Add(b.Thread().Mod(l.across))
	s.active = s.outer.Below(l.outer).And(s.column.Below(l.columns))
	return s
}

// steps is the thread's steps. A thread that has none still takes part in joining its team's states.
func (s share) steps(unroll int) ptx.Range {
	l := s.layout
	first := s.chunk.Times(l.chunkSteps)
	end := s.active.SelectInt(first.Plus(l.chunkSteps).AtMost(l.steps), s.b.Int(0))
	return ptx.Range{From: first.Add(s.b.Rank(s.team)), To: end, Step: l.along, Unroll: unroll, Most: ceilDiv(l.chunkSteps, l.along)}
}

// elements gives the elements of the thread's vector at a step.
func (s share) elements(step ptx.Int) ptx.Int {
	l := s.layout
	return ravel([]ptx.Int{s.outer, step, s.column}, tensor.Shape{l.outer, l.steps, l.columns}).Times(l.width).Spread(l.width, 1)
}

// fold joins the states of all elements in the team's chunk, and runs use on the result in the threads that want it.
func (s share) fold(f fold, unroll int, states func(i ptx.Int) []ptx.Float, wanted ptx.Bool, use func([]ptx.Float)) {
	state := s.b.Fold(s.steps(unroll), f.start(s.b), func(step ptx.Int, state []ptx.Float) []ptx.Float {
		return f.joinParts(state, states(s.elements(step)), step.Lanes())
	})
	for packed := s.layout.packed; packed > 1; packed /= 2 {
		half := func(n int) []ptx.Float { return each(state, func(x ptx.Float) ptx.Float { return x.Part(n, 2) }) }
		state = f.join(half(0), half(1))
	}
	s.b.FoldTeam(s.team, state, f.join, wanted, use)
}
