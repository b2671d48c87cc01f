package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/cpu"
)

// race prints the speed and memory of pipe and its peers on each workload.
func (b *bench) race(ctx context.Context) error {
	rates, peaks := []string{"pipe"}, []string{"pipe, MiB"}
	for _, p := range b.peers {
		rates, peaks = append(rates, p.name), append(peaks, p.name+", MiB")
	}
	b.table("Samples a second, and peak resident memory. The first epoch's losses should be alike.",
		slices.Concat([]string{"workload"}, rates, []string{"pipe / fastest peer"}, peaks, []string{"pipe / leanest peer", "losses"})...)

	raced, skipped := splitByProcessor(b.options.workloads, cpu.X86.HasAVX512BF16)
	for _, w := range raced {
		contenders := []contender{b.pipeContender(w, "pipe")}
		for _, p := range b.peers {
			if p.runs(w) {
				contenders = append(contenders, b.peerContender(w, p))
			}
		}
		results, err := b.measureInTurns(ctx, w, contenders...)
		if err != nil {
			return err
		}
		b.row(raceRow(w, inColumns(w, b.peers, results))...)
	}
	if len(skipped) > 0 {
		fmt.Fprintf(b.out, "\nSkipped, as this processor has no avx512_bf16: %s.\n", join(skipped))
	}
	return nil
}

// splitByProcessor sets aside the bfloat16 workloads unless the processor has bfloat16 products.
// Without them PyTorch emulates each one, and a ratio would say nothing.
func splitByProcessor(all []workload, hasBFloat16 bool) (raced, skipped []workload) {
	for _, w := range all {
		if w.bfloat16 && !hasBFloat16 {
			skipped = append(skipped, w)
		} else {
			raced = append(raced, w)
		}
	}
	return raced, skipped
}

// inColumns adds an empty result for each peer that does not run the workload. The first result is pipe's.
func inColumns(w workload, peers []peer, results []result) []result {
	for i, p := range peers {
		if !p.runs(w) {
			results = slices.Insert(results, 1+i, result{})
		}
	}
	return results
}

// raceRow lays out pipe's result, which is the first, beside those of the peers.
func raceRow(w workload, results []result) []string {
	var rates, peaks, losses []string
	for _, r := range results {
		rates, peaks = append(rates, r.String()), append(peaks, formatNumber(float64(r.peakMemory)/(1<<20)))
		if r.loss != nil {
			losses = append(losses, fmt.Sprintf("%.3f", *r.loss))
		}
	}
	fastest, leanest := best(results[1:])
	return slices.Concat(
		[]string{w.name},
		rates, []string{ratio(results[0].rate(), fastest)},
		peaks, []string{ratio(float64(results[0].peakMemory), float64(leanest))},
		[]string{strings.Join(losses, ", ")},
	)
}

// best is the highest rate and the lowest peak of the peers. If one failed there is none, as it might have won.
func best(peers []result) (rate float64, peak int64) {
	for _, r := range peers {
		if r.failed {
			return 0, 0
		}
		rate = max(rate, r.rate())
		if r.peakMemory > 0 && (peak == 0 || r.peakMemory < peak) {
			peak = r.peakMemory
		}
	}
	return rate, peak
}
