package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// race prints the speed and memory of pipe and its peers on each workload.
func (b *bench) race(ctx context.Context) error {
	rates, peaks := []string{"pipe"}, []string{"pipe, MiB"}
	for _, p := range b.peers {
		rates, peaks = append(rates, p.name), append(peaks, p.name+", MiB")
	}
	b.table("Samples a second, and peak resident memory. The first epoch's losses should be alike.",
		slices.Concat([]string{"workload"}, rates, []string{"pipe / faster peer"}, peaks, []string{"pipe / leaner peer", "losses"})...)

	for _, w := range b.options.workloads {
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
		// PyTorch runs every workload and comes first, so any column without a result is at the end.
		results = append(results, make([]result, len(rates)-len(results))...)
		b.row(raceRow(w, results)...)
	}
	return nil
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
