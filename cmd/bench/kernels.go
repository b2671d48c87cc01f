package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/tensor"
)

// kernels prints the speed of the main kernels beside the processor's peak, on one thread and on all.
func (b *bench) kernels(ctx context.Context) error {
	counts := slices.Compact([]int{1, runtime.GOMAXPROCS(0)})
	each := time.Duration(b.options.method.rounds) * b.options.method.span / 16 // A kernel needs no warm-up, so it gets far less time than a workload.

	columns, peakRow := []string{"kernel"}, []string{"FMA peak"}
	var peaks []float64
	for i, n := range counts {
		peaks = append(peaks, peak(n, each))
		columns, peakRow = append(columns, threads(n), "of peak"), append(peakRow, formatNumber(peaks[i]), "")
	}
	b.table("GFLOP/s, each the best of many calls. Convolutions are counted as direct, so Winograd's form can pass the peak.", append(columns, "form")...)
	b.row(append(peakRow, isa.Best().String())...)

	for _, k := range mainKernels() {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		cells := []string{k.name}
		for i, n := range counts {
			speed := k.gigaflops(n, each)
			cells = append(cells, formatNumber(speed), fmt.Sprintf("%.0f%%", 100*speed/peaks[i]))
		}
		b.row(append(cells, k.plan(1).Name())...)
	}
	return nil
}

// peak measures n threads at once, since they may share a core's multipliers or lower its clock.
func peak(n int, span time.Duration) (total float64) {
	peaks := make([]float64, n)
	var group sync.WaitGroup
	for i := range peaks {
		group.Go(func() { peaks[i] = bestOver(span, func() float64 { return gemm.Peak(isa.Best()) }) })
	}
	group.Wait()
	for _, p := range peaks {
		total += p
	}
	return total
}

// gigaflops is the kernel's best speed on random operands.
func (k kernel) gigaflops(threads int, span time.Duration) float64 {
	workers, plan := team.New(threads), k.plan(threads)
	defer workers.Close()
	var data optest.Data
	a, b := data.Signed(k.a...).Float32s(), data.Signed(k.b...).Float32s()
	out, scratch := tensor.New(tensor.Float32, k.out...).Float32s(), tensor.New(tensor.Float32, plan.ScratchLen()).Float32s()

	once := func() float64 {
		start := time.Now()
		plan.Run(workers, gemm.Operands{Out: out, A: a, B: b, Scratch: scratch})
		return 2 * float64(k.multiplications) / float64(max(time.Since(start), 1))
	}
	once() // The first call pays for page faults.
	return bestOver(span, once)
}

// bestOver measures again and again until the span has passed. A median would make the peak itself low on a shared
// machine, and so flatter the kernels.
func bestOver(span time.Duration, measure func() float64) float64 {
	start, best := time.Now(), measure()
	for time.Since(start) < span {
		best = max(best, measure())
	}
	return best
}
