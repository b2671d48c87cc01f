package attention

import (
	"math"

	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// forward takes a block of strips past each tile of keys with a running softmax: for each row it keeps the largest score so
// far, and sums that are relative to it and shrink whenever it grows.
type forward struct {
	head
	q, y           []float32 // [rows of the block, size]; y is Σ exp(score - largest)·v
	largest, total []float32 // for each of those rows; total is Σ exp(score - largest)
	peak, sums     []float32 // the same two for each row of a strip, with one tile
}

// Forward plans a program.Attention.
func Forward(m kernel.Machine, level isa.Level, op program.Attention, in, out []tensor.Type) kernel.Plan {
	p := newProblem(m, level, op, in, out, inV+1)
	rows := p.mostRows(p.blocks.Longest())
	carve := func(f *forward, a *arena) {
		f.carve(p, a)
		f.q, f.y, f.largest, f.total = a.take(rows*p.HeadSize), a.take(rows*p.HeadSize), a.take(rows), a.take(rows)
		f.peak, f.sums = a.take(p.mostRows(1)), a.take(p.mostRows(1))
	}
	return plan("tiled attention", m.Threads, p.keyHeads()*p.blocks.Count, p.cost(rows), carve, (*forward).run)
}

// cost is that of taking some rows past all keys, as kernel.Call.For counts it.
func (p *problem) cost(rows int) int { return p.Keys * p.HeadSize * (2 + rows/8) }

func (f *forward) run(c *kernel.Call, unit int) {
	f.enter(c, unit/f.blocks.Count)
	strips := f.blocks.At(unit % f.blocks.Count)
	queries := f.queriesOf(strips)
	rows := queries.Len * f.group
	f.loadQueries(f.q, queries)
	clear(f.y[:rows*f.HeadSize])
	clear(f.total[:rows])
	f.kernels.Fill(f.largest[:rows], -math.MaxFloat32) // -Inf would make NaN of the scores of a row that sees no key.
	for tile := range f.tiles.Count {
		if !f.loadTile(f.tiles.At(tile), queries) {
			continue
		}
		for i := strips.From; i < strips.End(); i++ {
			strip := f.strips.At(i)
			if keys := f.seenBy(strip); keys > 0 {
				f.attend(strip, (strip.From-queries.From)*f.group, keys)
			}
		}
	}
	f.finish(queries)
}

// attend adds the first keys of the tile to a strip, which starts at a row of the block.
func (f *forward) attend(queries gemm.Span, row, keys int) {
	k, s := f.kernels, f.score(f.q[row*f.HeadSize:], queries, keys)
	y, largest, total := f.y[row*f.HeadSize:], f.largest[row:][:s.Rows], f.total[row:][:s.Rows]
	peak, sums := f.peak[:s.Rows], f.sums[:s.Rows]
	k.Fold(program.Largest, peak, s.Data, s.Stride, 1)
	k.Binary[program.Max](peak, peak, largest)
	if f.tile.From > 0 {
		shrink := sums
		k.Binary[program.Sub](shrink, largest, peak)
		k.Unary[program.Exp](shrink, shrink)
		k.Binary[program.Mul](total, total, shrink)
		k.ScaleRows(y, shrink, f.HeadSize)
	}
	copy(largest, peak)
	k.ExpRows(s.Data, peak, sums, s.Stride)
	k.Binary[program.Add](total, total, sums)
	if f.op.Dropout > 0 {
		k.Binary[program.Mul](s.Data, s.Data, f.drawDropout(s, queries))
	}
	f.addProduct(y, s, f.v)
}

// finish divides by the totals, and stores the results.
func (f *forward) finish(queries gemm.Span) {
	rows := queries.Len * f.group
	logarithms, statistics := f.q[:rows], f.ofSample(f.call.Output(1))
	f.kernels.Unary[program.Log](logarithms, f.total)
	for row, place := range f.rowsOf(queries) {
		statistics[place] = f.largest[row] + logarithms[row]
		if f.total[row] != 0 {
			f.total[row] = 1 / f.total[row]
		}
	}
	f.kernels.ScaleRows(f.y, f.total[:rows], f.HeadSize)
	f.store(0, queries, f.y)
}
