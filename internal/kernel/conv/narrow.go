package conv

import (
	"math"

	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/program"
)

const narrowChannels, narrowSlabChannels = 32, 112

// isNarrow reports whether the groups have few channels, and the problem is all of dst.
func (p *problem) isNarrow() bool {
	return p.channels() <= narrowChannels && p.rows.Len == p.dst.h && p.cols.Len == p.dst.w && p.kernelLen() <= 1<<17
}

// narrow computes a convolution whose groups have few channels, so that it has few weights, and memory sets much of its pace.
// It packs all weights first, as [groups, taps, channels, filters]. A chunk of work is a slab at a block of pixels.
type narrow struct {
	problem  problem
	blocks   blocks
	slabs    slabs
	source   slabCopy
	operands gemm.Operands
}

func newNarrow(p problem) *narrow {
	p.padded[program.Width] = p.paddingPays()
	n := &narrow{problem: p, slabs: p.slabs(narrowSlabChannels, math.MaxInt32)}
	n.blocks = p.slabBlocks(n.slabs, slabBlockLen, p.workers.threads)
	n.source = p.slabCopy(n.blocks, n.slabs)
	return n
}

func (n *narrow) Name() string { return n.problem.directName() }

func (n *narrow) ScratchLen() int { return n.weightsLen() + n.problem.workers.threads*n.workerLen() }

func (n *narrow) workerLen() int { return gemm.LookaheadLen + n.source.len() }

// stride is the distance between the rows of the packed weights.
func (n *narrow) stride() int {
	if n.problem.depthwise() {
		return gemm.OddLines(n.problem.dst.c)
	}
	if filters := n.problem.filters(); filters > gemm.Line {
		return gemm.OddLines(filters)
	}
	return gemm.CeilDiv(n.problem.filters(), gemm.Lanes(n.problem.level)) * gemm.Lanes(n.problem.level)
}

func (n *narrow) tapLen() int { return n.problem.channels() * n.stride() }

// matrices is the number of groups whose weights are packed apart.
func (n *narrow) matrices() int {
	count, _ := n.problem.products(slab{groups: gemm.Span{Len: n.problem.groups}})
	return count
}

func (n *narrow) weightsLen() int {
	return gemm.WholeLines(n.matrices() * n.problem.taps() * n.tapLen())
}

func (n *narrow) Run(t *team.Team, o gemm.Operands) {
	n.operands = o
	t.Run(n.matrices(), (*narrowWeights)(n))
	n.problem.workers.run(t, n.blocks.count()*n.slabs.count(), n)
}

// narrowWeights is the task that packs the weights.
type narrowWeights narrow

func (w *narrowWeights) Do(group, _ int) {
	n, p := (*narrow)(w), &w.problem
	for tap := range p.taps() {
		p.weights(n.operands.B, tap, group).Pack(p.level, n.operands.Scratch[(group*p.taps()+tap)*n.tapLen():], n.stride())
	}
}

func (n *narrow) chunk(i int) (block, slab) {
	return n.blocks.at(i / n.slabs.count() % n.blocks.count()), n.slabs.at(i % n.slabs.count())
}

func (n *narrow) Do(chunk, worker int) {
	p, scratch := &n.problem, n.operands.Scratch[n.weightsLen()+worker*n.workerLen():]
	block, slab := n.chunk(chunk)
	src, layout := n.source.fill(p, scratch[gemm.LookaheadLen:], n.operands.A, block, p.inSrc(slab))
	count, cols := p.products(slab)
	ahead := n.lookAhead(scratch, chunk+1)
	ahead.Spread(p.level, count*block.planes.Len*block.rows.Len*p.dst.w, cols)
	stride, tapLen := n.stride(), n.tapLen()
	for i := range count {
		col, weights := p.inDst(slab).From+i*cols, n.operands.Scratch[slab.groups.From:]
		if !p.depthwise() {
			weights = n.operands.Scratch[(slab.groups.From+i)*p.taps()*tapLen:]
		}
		p.eachRegion(n.source.regions, block, layout, func(r region) {
			offset := r.dst*p.dst.c + col
			product := gemm.Product{
				A: src[r.src+i*p.channels():], B: weights[r.tap*tapLen:], C: n.operands.Out[offset:], Cols: cols,
				Lanewise: p.depthwise(), Epilogue: n.operands.Epilogue.At(offset, col), Ahead: &ahead,
			}
			runNest(p.level, product, r.rows(p.dst.c), r.sum(p.channels(), stride))
		})
	}
}

func (n *narrow) lookAhead(scratch []float32, chunk int) gemm.Lookahead {
	p, l := &n.problem, gemm.NewLookahead(scratch)
	block, slab := n.chunk(chunk)
	n.source.lookAhead(&l, p, n.operands.A, block, p.inSrc(slab))
	result := p.dst.pixels(n.operands.Out, block, p.inDst(slab))
	l.Add(result)
	l.AddOperands(n.operands.Epilogue.Links, p.dst.offset(block)+p.inDst(slab).From, result)
	return l
}
