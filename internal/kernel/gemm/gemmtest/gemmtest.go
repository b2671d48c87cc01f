// Package gemmtest checks and times the plans of packages gemm and conv.
package gemmtest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/reference"
	"github.com/pipe/pipe/internal/tensor"
)

// Planner plans a case. It may give nil for a level that it does not serve.
type Planner func(c Case, level isa.Level, threads int) gemm.Kernel

// Case is an op with its operands. Its epilogue can read Vector, which has a value for each column, and Full.
type Case struct {
	Op                      program.Op
	A, B, Vector, Full, Out tensor.Tensor
	links                   []gemm.Link
}

// NewCase gives op an epilogue, and fills its operands with random values.
func NewCase(r *rand.Rand, op program.Op, e program.Epilogue, a, b, out tensor.Shape) Case {
	random := func(shape ...int) tensor.Tensor {
		values := guarded(tensor.Shape(shape).Size())
		for i := range values {
			values[i] = 2*r.Float32() - 1
		}
		return tensor.Of(values, shape...)
	}
	c := Case{Op: program.WithEpilogue(op, e), A: random(a...), B: random(b...), Vector: random(out.Last()), Full: random(out...), Out: random(out...)}
	links, ok := gemm.LinksOf(c.Op, []tensor.Type{c.A.Type, c.B.Type, c.Vector.Type, c.Full.Type}, out)
	if !ok {
		panic(fmt.Sprintf("%v has an epilogue that is not made of links", c.Op))
	}
	for _, link := range links {
		link.Operand = c.inputs()[link.Input].Float32s()
		c.links = append(c.links, link)
	}
	return c
}

func (c Case) inputs() []tensor.Tensor { return []tensor.Tensor{c.A, c.B, c.Vector, c.Full} }

// RandomEpilogue has up to four links of any kind.
func RandomEpilogue(r *rand.Rand) (e program.Epilogue) {
	for range r.IntN(5) {
		if e == nil {
			e = program.Epilogue(program.Identity())
		}
		code := []program.Opcode{program.Add, program.Sub, program.Mul, program.ReLU, program.ReLUGrad}[r.IntN(5)]
		args := [3]int{len(e) - 1, len(e)}
		if (code == program.Add || code == program.Mul) && r.IntN(2) == 0 {
			args[0], args[1] = args[1], args[0]
		}
		e = append(e, program.Term{Code: program.Load, Args: [3]int{1 + r.IntN(2)}}, program.Term{Code: code, Args: args})
	}
	return e
}

// Check compares plans with the reference, at every level. The tolerance is a share of the largest output, or of 1.
// It also checks that the number of threads changes no bit.
func (c Case) Check(t *testing.T, planner Planner, tolerance float64) {
	t.Helper()
	want := c.reference()
	for _, level := range isa.Supported() {
		plan := planner(c, level, 1)
		if plan == nil {
			continue
		}
		got := c.result(t, plan, 1)
		if i := firstWrong(got, want, tolerance); i >= 0 {
			t.Fatalf("%s, %#v on %v and %v: element %d is %v, want %v", plan.Name(), c.Op, c.A.Shape, c.B.Shape, i, got[i], want[i])
		}
		for _, threads := range []int{2, 13} {
			if again := c.result(t, planner(c, level, threads), threads); !slices.Equal(tensor.Bytes(again), tensor.Bytes(got)) {
				t.Fatalf("%s, %#v on %v and %v: %d threads change the result", plan.Name(), c.Op, c.A.Shape, c.B.Shape, threads)
			}
		}
	}
}

// Allocations counts those in a run of the plan for one thread.
func (c Case) Allocations(plan gemm.Kernel) float64 {
	alone, scratch := team.New(1), guarded(plan.ScratchLen())
	return testing.AllocsPerRun(1, func() { c.run(plan, alone, c.Out.Float32s(), scratch) })
}

// Time reports the speed, in its fastest run, of a plan that stands for so many multiplications.
func (c Case) Time(b *testing.B, plan gemm.Kernel, threads, multiplications int) {
	workers, scratch := team.New(threads), guarded(plan.ScratchLen())
	defer workers.Close()
	fastest := time.Duration(math.MaxInt64)
	for b.Loop() {
		start := time.Now()
		c.run(plan, workers, c.Out.Float32s(), scratch)
		fastest = min(fastest, time.Since(start))
	}
	b.ReportMetric(2*float64(multiplications)/float64(fastest.Nanoseconds()), "GFLOP/s")
}

func (c Case) reference() []float32 {
	reference.Run(c.Op, c.inputs(), []tensor.Tensor{c.Out})
	return c.Out.Float32s()
}

func (c Case) run(plan gemm.Kernel, workers *team.Team, out, scratch []float32) {
	plan.Run(workers, gemm.Operands{Out: out, A: c.A.Float32s(), B: c.B.Float32s(), Scratch: scratch, Epilogue: gemm.Epilogue{Links: c.links}})
}

func (c Case) result(t *testing.T, plan gemm.Kernel, threads int) []float32 {
	t.Helper()
	workers := team.New(threads)
	defer workers.Close()
	out, scratch := guarded(c.Out.Shape.Size()), guarded(plan.ScratchLen())
	c.run(plan, workers, out, scratch)
	if !intact(out) || !intact(scratch) {
		t.Fatalf("%s, %#v on %v and %v: wrote out of bounds", plan.Name(), c.Op, c.A.Shape, c.B.Shape)
	}
	return out
}

// firstWrong is the first index at which got is not close to want, or -1.
func firstWrong(got, want []float32, tolerance float64) int {
	largest := 1.0
	for _, w := range want {
		if size := math.Abs(float64(w)); size > largest {
			largest = size
		}
	}
	for i := range want {
		g, w := float64(got[i]), float64(want[i])
		if math.IsNaN(g) != math.IsNaN(w) || math.Abs(g-w) > tolerance*largest {
			return i
		}
	}
	return -1
}
