// Package attention computes program.Attention and its gradient a tile of scores at a time, so that memory grows with the
// length and not with its square (Dao and others, FlashAttention, 2022).
//
// The keys of a key head are cut into tiles, and its queries into strips. The query heads that share the key head lie side
// by side in memory, so a strip is one matrix with a row for each head of each query. Both cuts follow from the shapes alone,
// and they fix the order of every sum.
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

const (
	// A strip's scores with a tile fit the first-level cache. A short strip also wastes little above a causal diagonal.
	stripRows, tileKeys = 48, 128
	// rowUnit is the number of rows that a product computes at once.
	rowUnit = 6
	// blockStrips is the number of strips that repays packing each tile of keys for them.
	blockStrips = 8
)

// The positions of the inputs. Attention has only the first three.
const (
	inQ = iota
	inK
	inV
	inY
	inDY
	inStatistics
)

var negativeInfinity = float32(math.Inf(-1))

// problem is an op at fixed shapes.
type problem struct {
	program.AttentionSizes
	op      program.Attention
	kernels *vec.Kernels
	level   isa.Level
	in, out []tensor.Type
	mask    int // the position of that input, if there is one
	group   int // query heads for each key head

	strips gemm.Split // of the queries
	tiles  gemm.Split // of the keys
	blocks gemm.Split // of the strips

	scale, rate, boost []float32 // one number each, as vector routines take it
}

func newProblem(m kernel.Machine, level isa.Level, op program.Attention, in, out []tensor.Type, mask int) *problem {
	s := program.AttentionSizesOf(in[inQ].Shape, in[inK].Shape)
	p := &problem{
		AttentionSizes: s, op: op, kernels: m.Kernels, level: level, in: in, out: out, mask: mask, group: s.Heads / s.KeyHeads,
		scale: []float32{s.Scale()}, rate: []float32{op.Dropout}, boost: []float32{1 / (1 - op.Dropout)},
	}
	p.strips = gemm.SplitBy(s.Queries, stripRows/p.group, gemm.CeilDiv(rowUnit, p.group))
	p.tiles = gemm.SplitBy(s.Keys, tileKeys, gemm.Line)
	p.blocks = gemm.SplitBy(p.strips.Count, min(blockStrips, gemm.CeilDiv(p.keyHeads()*p.strips.Count, 4*m.Threads-3)), 1) // Causal blocks differ in length.
	return p
}

// keyHeads counts those of the whole batch.
func (p *problem) keyHeads() int { return p.Batch * p.KeyHeads }

// queriesOf gives the queries in some strips.
func (p *problem) queriesOf(strips gemm.Span) gemm.Span {
	from := p.strips.At(strips.From).From
	return gemm.Span{From: from, Len: p.strips.At(strips.End()-1).End() - from}
}

// mostRows bounds the rows in a number of strips.
func (p *problem) mostRows(strips int) int {
	return min(strips*p.strips.Longest(), p.Queries) * p.group
}

// plan runs units of work that each have a part of the scratch to themselves. carve must take the same from it each time.
func plan[W any](name string, threads, units, cost int, carve func(*W, *arena), do func(w *W, c *kernel.Call, unit int)) kernel.Plan {
	workers, sizer := make([]struct {
		state W
		arena arena
		_     [64]byte // keeps other workers off these cache lines
	}, threads), new(arena)
	carve(new(W), sizer)
	run := kernel.Parallel(units, cost, func(c *kernel.Call, from, to, worker int) {
		w := &workers[worker]
		w.arena = arena{memory: c.ScratchOf(worker, sizer.used)}
		carve(&w.state, &w.arena)
		for unit := from; unit < to; unit++ {
			do(&w.state, c, unit)
		}
	})
	return kernel.Plan{Name: name, ScratchLen: threads * sizer.used, Run: run}
}

// arena hands out parts of a worker's scratch. Without memory it only counts.
type arena struct {
	memory []float32
	used   int
}

func (a *arena) take(n int) (part []float32) {
	if a.memory != nil {
		part = a.memory[a.used:][:n:n]
	}
	a.used += kernel.Pad(n)
	return part
}
