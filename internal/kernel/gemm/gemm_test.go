package gemm_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/gemm/gemmtest"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

const tolerance = 2e-6

// product is a [m, k] times b [k, n]. A batch of 0 leaves out that axis.
type product struct {
	aBatch, bBatch, m, k, n int
	op                      program.MatMul
}

func (p product) String() string {
	return fmt.Sprintf("%dx%dx%dx%d,ta=%t,tb=%t", p.batch(), p.m, p.k, p.n, p.op.TransposeA, p.op.TransposeB)
}

func (p product) batch() int { return max(p.aBatch, p.bBatch, 1) }

func (p product) fill(r *rand.Rand) gemmtest.Case {
	shape := func(batch, rows, cols int, transposed bool) tensor.Shape {
		if transposed {
			rows, cols = cols, rows
		}
		if batch == 0 {
			return tensor.Shape{rows, cols}
		}
		return tensor.Shape{batch, rows, cols}
	}
	a, b := shape(p.aBatch, p.m, p.k, p.op.TransposeA), shape(p.bBatch, p.k, p.n, p.op.TransposeB)
	return gemmtest.NewCase(r, p.op, p.op.Epilogue, a, b, shape(max(p.aBatch, p.bBatch), p.m, p.n, false))
}

func plan(c gemmtest.Case, level isa.Level, threads int) gemm.Kernel {
	return gemm.New(level, threads, c.Op.(program.MatMul), c.A.Shape, c.B.Shape, c.Out.Shape)
}

func randomProduct(r *rand.Rand, m, k, n int) product {
	batch := 1 + r.IntN(3)
	op := program.MatMul{TransposeA: r.IntN(2) == 0, TransposeB: r.IntN(2) == 0, Epilogue: gemmtest.RandomEpilogue(r)}
	return product{batch * r.IntN(2), batch * r.IntN(2), 1 + r.IntN(m), 1 + r.IntN(k), 1 + r.IntN(n), op}
}

func TestMatchesReference(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, limits := range [][3]int{{4, 4, 4}, {30, 40, 140}, {20, 1200, 70}, {1500, 20, 20}, {150, 100, 200}} {
		for range 30 {
			randomProduct(r, limits[0], limits[1], limits[2]).fill(r).Check(t, plan, tolerance)
		}
	}
}

func TestPackedBlocksMatchReference(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	for _, p := range []product{
		{m: 420, k: 240, n: 290, op: program.MatMul{TransposeA: true}},
		{m: 50, k: 2100, n: 70, op: program.MatMul{TransposeA: true}}, // in parts
		{aBatch: 2, bBatch: 2, m: 20, k: 1100, n: 30, op: program.MatMul{TransposeA: true}},
		{aBatch: 3, m: 230, k: 30, n: 128}, // whose chunks find their block of b packed
	} {
		p.fill(r).Check(t, plan, tolerance)
	}
}

func TestARowDoesNotDependOnTheOthers(t *testing.T) {
	c := product{m: 100, k: 1100, n: 70}.fill(rand.New(rand.NewPCG(6, 6)))
	firstRow := func(level isa.Level, rows int) []float32 {
		p, out := gemm.New(level, 1, program.MatMul{}, c.A.Shape.With(0, rows), c.B.Shape, c.Out.Shape.With(0, rows)), make([]float32, rows*70)
		p.Run(team.New(1), gemm.Operands{Out: out, A: c.A.Float32s(), B: c.B.Float32s(), Scratch: make([]float32, p.ScratchLen())})
		return out[:70]
	}
	for _, level := range isa.Supported() {
		if !slices.Equal(firstRow(level, 1), firstRow(level, 100)) {
			t.Errorf("%v: the first row differs when it is alone", level)
		}
	}
}

func TestNaNPropagates(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 40 {
		c := randomProduct(r, 20, 20, 100).fill(r)
		for _, operand := range []tensor.Tensor{c.A, c.B, c.Full} {
			operand.Float32s()[r.IntN(operand.Shape.Size())] = float32(math.NaN())
		}
		c.Check(t, plan, tolerance)
	}
}

func TestRunAllocatesNothing(t *testing.T) {
	c := product{m: 30, k: 40, n: 70, op: program.MatMul{TransposeB: true}}.fill(rand.New(rand.NewPCG(3, 3)))
	for _, level := range isa.Supported() {
		if n := c.Allocations(plan(c, level, 1)); n != 0 {
			t.Errorf("%v: %v allocations", level, n)
		}
	}
}

func BenchmarkPeak(b *testing.B) {
	for _, level := range isa.Supported() {
		b.Run(level.String(), func(b *testing.B) {
			best := 0.0
			for b.Loop() {
				best = max(best, gemm.Peak(level))
			}
			b.ReportMetric(best, "GFLOP/s")
		})
	}
}

func BenchmarkMatMul(b *testing.B) {
	ta, tb := program.MatMul{TransposeA: true}, program.MatMul{TransposeB: true}
	for _, p := range []product{
		{m: 1024, k: 1024, n: 1024}, {m: 1024, k: 1024, n: 1024, op: ta}, {m: 1024, k: 1024, n: 1024, op: tb},
		{m: 4096, k: 2048, n: 2048},
		{m: 128, k: 784, n: 512}, {m: 784, k: 128, n: 512, op: ta},
		{m: 128, k: 512, n: 256}, {m: 512, k: 128, n: 256, op: ta}, {m: 128, k: 256, n: 512, op: tb},
		{m: 128, k: 256, n: 10}, {m: 256, k: 128, n: 10, op: ta}, {m: 128, k: 10, n: 256, op: tb},
		{m: 1, k: 1024, n: 1024}, {m: 1, k: 1024, n: 1024, op: tb},
		{aBatch: 16, bBatch: 16, m: 400, k: 800, n: 400, op: tb},
	} {
		b.Run(p.String(), func(b *testing.B) {
			c, threads := p.fill(rand.New(rand.NewPCG(4, 4))), runtime.GOMAXPROCS(0)
			c.Time(b, plan(c, isa.Best(), threads), threads, p.batch()*p.m*p.k*p.n)
		})
	}
}
