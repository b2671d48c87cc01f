package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
)

// scaling prints pipe's speed on each workload, from one thread to all.
func (b *bench) scaling(ctx context.Context) error {
	counts := threadCounts(runtime.GOMAXPROCS(0))
	columns := []string{"workload"}
	for _, n := range counts {
		columns = append(columns, threads(n))
	}
	b.table("Samples a second, with GOMAXPROCS limiting the kernels and the input side together.", append(columns, "all / one")...)

	for _, w := range b.options.workloads {
		var contenders []contender
		for _, n := range counts {
			c := b.pipeContender(w, threads(n))
			c.env = slices.Concat(c.env, []string{fmt.Sprint("GOMAXPROCS=", n)})
			contenders = append(contenders, c)
		}
		results, err := b.measureInTurns(ctx, w, contenders...)
		if err != nil {
			return err
		}
		cells := []string{w.name}
		for _, r := range results {
			cells = append(cells, r.String())
		}
		b.row(append(cells, ratio(results[len(results)-1].rate(), results[0].rate()))...)
	}
	return nil
}

// threadCounts lists the powers of two below all, and then all.
func threadCounts(all int) (counts []int) {
	for n := 1; n < all; n *= 2 {
		counts = append(counts, n)
	}
	return append(counts, all)
}

func threads(n int) string {
	if n == 1 {
		return "1 thread"
	}
	return fmt.Sprint(n, " threads")
}
