package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/pipeline"
)

const (
	modelledCores = 16
	// handOver is what the model allows for starting a parallel loop on all cores, and for waiting for its end.
	handOver = 3 * time.Microsecond
)

// cores models each workload on more cores than the machine may have.
func (b *bench) cores(ctx context.Context) error {
	b.table(fmt.Sprintf("A model, not a measurement. The kernels are planned for %d threads, and their pieces are timed one after another on "+
		"one core. The model leaves out memory bandwidth and the input side.", modelledCores),
		"workload", "serial time", "time in loops of too few pieces", fmt.Sprintf("speed-up on %d cores", modelledCores))
	for _, variable := range b.dataVariables() {
		name, value, _ := strings.Cut(variable, "=")
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	for _, w := range b.options.workloads {
		loops, err := b.rehearse(ctx, w)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		if m := sumLoops(loops[len(loops)/3 : 2*len(loops)/3]); m.work > 0 { // the middle one of three epochs
			total := float64(m.serial + m.work)
			b.row(w.name, fmt.Sprintf("%.1f%%", 100*float64(m.serial)/total), fmt.Sprintf("%.0f%%", 100*float64(m.starved)/total),
				fmt.Sprintf("%.1f×", total/float64(m.serial+m.span)))
		}
	}
	return nil
}

// A loop is one parallel loop of a kernel, or the sum of several.
type loop struct {
	serial  time.Duration // since the loop before
	work    time.Duration // in all pieces
	starved time.Duration // the work, if there are fewer pieces than cores
	span    time.Duration // until the last piece would end
}

// newLoop gives each piece in turn to the core that is free first.
func newLoop(elapsed time.Duration, pieces []time.Duration) (l loop) {
	busy := make([]time.Duration, modelledCores)
	for _, piece := range pieces {
		busy[slices.Index(busy, slices.Min(busy))] += piece
		l.work += piece
	}
	if l.serial, l.span = elapsed-l.work, slices.Max(busy)+handOver; len(pieces) < modelledCores {
		l.starved = l.work
	}
	return l
}

func sumLoops(loops []loop) (sum loop) {
	for _, l := range loops {
		sum = loop{sum.serial + l.serial, sum.work + l.work, sum.starved + l.starved, sum.span + l.span}
	}
	return sum
}

// rehearse runs three epochs or images in this process.
func (b *bench) rehearse(ctx context.Context, w workload) (loops []loop, err error) {
	last := time.Now()
	team.Rehearse = func(pieces []time.Duration) {
		loops = append(loops, newLoop(time.Since(last), pieces))
		last = time.Now()
	}
	defer func() { team.Rehearse = nil }()
	sets := []string{w.sizeKey() + "=3", fmt.Sprint("device.threads=", modelledCores)}
	plan, err := pipeline.Compile(filepath.Join(b.dir, w.spec()), pipeline.Options{Device: "cpu", Set: sets})
	if err == nil {
		_, err = plan.Run(ctx, pipeline.RunOptions{Out: filepath.Join(b.dir, "rehearsal-"+w.name)})
	}
	return loops, err
}
