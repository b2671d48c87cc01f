package attention

import (
	"math"

	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// The positions of the gradient's results.
const (
	outDQ = iota
	outDK
	outDV
)

// backward computes the probabilities p of each strip with each tile again, and from them
//
//	dv += pᵀ·dy    ds = p ⊙ (dy·vᵀ - Σ y ⊙ dy)    dq += ds·k    dk += dsᵀ·q
type backward struct {
	head
	vT                gemm.Matrix // like kT
	dk, dv            []float32   // like k
	dq                []float32   // [rows of a share, size]
	q, dy, y          []float32   // [rows of a strip, size]
	statistics, means []float32   // for each of those rows
	ds, spare         []float32   // like scores
}

// share is a unit of work on a key head: some strips with some tiles. It can give the gradient of its queries only if it has
// all the tiles, and those of its keys and values only if it has all the strips.
type share struct {
	strips, tiles     gemm.Span
	toQueries, toKeys bool
}

// Backward plans a program.AttentionGrad.
func Backward(m kernel.Machine, level isa.Level, op program.AttentionGrad, in, out []tensor.Type) kernel.Plan {
	p := newProblem(m, level, program.Attention(op), in, out, inStatistics+1)
	shares, rows := p.shares(m.Threads), 0
	for _, s := range shares {
		if s.toQueries {
			rows = max(rows, p.mostRows(s.strips.Len))
		}
	}
	width, stripRows := gemm.WholeLines(p.tiles.Longest()), p.mostRows(1)
	carve := func(b *backward, a *arena) {
		b.carve(p, a)
		b.vT, b.dk, b.dv, b.dq = p.transposed(a), a.take(width*p.HeadSize), a.take(width*p.HeadSize), a.take(rows*p.HeadSize)
		b.q, b.dy, b.y = a.take(stripRows*p.HeadSize), a.take(stripRows*p.HeadSize), a.take(stripRows*p.HeadSize)
		b.statistics, b.means, b.ds, b.spare = a.take(stripRows), a.take(stripRows), a.take(stripRows*width), a.take(stripRows*width)
	}
	return plan("tiled attention", m.Threads, p.keyHeads()*len(shares), 2*p.cost(rows), carve, func(b *backward, c *kernel.Call, unit int) {
		b.enter(c, unit/len(shares))
		b.run(shares[unit%len(shares)])
	})
}

// shares divides the work on a key head. As one share it takes five products. If that would leave threads idle, each tile and
// each block of strips is a share, which takes seven in all. The sums have the same order either way.
func (p *problem) shares(threads int) (shares []share) {
	strips, tiles := gemm.Span{Len: p.strips.Count}, gemm.Span{Len: p.tiles.Count}
	if 5*threads*gemm.CeilDiv(p.keyHeads(), threads) <= 7*p.keyHeads() {
		return []share{{strips, tiles, true, true}}
	}
	for tile := range p.tiles.Count {
		shares = append(shares, share{strips: strips, tiles: gemm.Span{From: tile, Len: 1}, toKeys: true})
	}
	for block := range p.blocks.Count {
		shares = append(shares, share{strips: p.blocks.At(block), tiles: tiles, toQueries: true})
	}
	return shares
}

func (b *backward) run(s share) {
	queries := b.queriesOf(s.strips)
	var dq []float32
	if s.toQueries {
		dq = b.dq[:queries.Len*b.group*b.HeadSize]
		clear(dq)
	}
	for tile := s.tiles.From; tile < s.tiles.End(); tile++ {
		keys := b.tiles.At(tile)
		if s.toKeys {
			clear(b.dk)
			clear(b.dv)
		}
		if b.loadTile(keys, queries) {
			b.passTile(s, queries)
		}
		if s.toKeys {
			b.store(outDK, keys, b.dk)
			b.store(outDV, keys, b.dv)
		}
	}
	if s.toQueries {
		b.kernels.Binary[program.Mul](dq, dq, b.scale)
		b.store(outDQ, queries, dq)
	}
}

// passTile takes the strips of a share, which hold the given queries, past the loaded tile.
func (b *backward) passTile(s share, queries gemm.Span) {
	b.transpose(b.vT, b.v)
	for i := s.strips.From; i < s.strips.End(); i++ {
		strip := b.strips.At(i)
		keys := b.seenBy(strip)
		if keys == 0 {
			continue
		}
		b.loadStrip(strip)
		p, ds := b.differentiate(strip, keys)
		if s.toKeys {
			b.addProduct(b.dv, p.Transpose(), b.dy)
			b.addProduct(b.dk, ds.Transpose(), b.q)
		}
		if s.toQueries {
			b.addProduct(b.dq[(strip.From-queries.From)*b.group*b.HeadSize:], ds, b.k)
		}
	}
}

func (b *backward) loadStrip(queries gemm.Span) {
	b.loadQueries(b.q, queries)
	y := b.load(b.y, inY, queries)
	b.kernels.Binary[program.Mul](y, y, b.load(b.dy, inDY, queries))
	b.kernels.Fold(program.Sum, b.means[:queries.Len*b.group], y, b.HeadSize, 1)
	statistics := b.ofSample(b.call.Input(inStatistics))
	for row, place := range b.rowsOf(queries) {
		b.statistics[row] = max(statistics[place], -math.MaxFloat32) // as forward's largest is
	}
}

// differentiate gives the loaded strip's probabilities after dropout, and the gradient of its scores.
func (b *backward) differentiate(queries gemm.Span, keys int) (p, ds gemm.Matrix) {
	k := b.kernels
	p = b.score(b.q, queries, keys)
	k.ExpRows(p.Data, b.statistics[:p.Rows], b.spare, p.Stride)
	ds = p
	ds.Data = b.ds[:len(p.Data)]
	k.FillRows(b.spare, b.means, vec.Rows{Count: p.Rows, Width: p.Stride, DstStride: p.Stride, SrcStride: 1})
	b.links = [3]gemm.Link{1: {Code: program.Sub, Full: -1, Operand: b.spare}, {Code: program.Mul, Full: -1, Operand: p.Data}}
	if b.op.Dropout == 0 {
		b.dots(ds, b.dy, b.vT, b.links[1:])
		return p, ds
	}
	kept := b.drawDropout(p, queries)
	b.links[0] = gemm.Link{Code: program.Mul, Full: -1, Operand: kept}
	b.dots(ds, b.dy, b.vT, b.links[:])
	k.Binary[program.Mul](p.Data, p.Data, kept)
	return p, ds
}
