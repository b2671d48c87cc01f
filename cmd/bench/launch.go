package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"
)

const launchesPerRound = 5

// firstStepOverrides make the first line of metrics.jsonl follow the first step. Validation is still planned, but runs later.
var firstStepOverrides = []string{"train.steps_per_epoch=1", "train.epochs=2", "train.validation_every=2"}

// launch prints how long the quick start takes to finish its first step.
func (b *bench) launch(ctx context.Context) error {
	times, err := b.firstSteps(ctx)
	if err != nil {
		b.fail("launch", err)
		return ctx.Err()
	}
	fmt.Fprintf(b.out, "From launch to the end of the quick start's first step: %s ms%s, the median of %d launches.\n",
		formatNumber(1000*median(times)), spread(times), len(times))
	return nil
}

// firstSteps gives the seconds of each launch, after one that fills the file cache.
func (b *bench) firstSteps(ctx context.Context) (seconds []float64, err error) {
	clone, err := output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", module))
	if err != nil {
		return nil, fmt.Errorf("the quick start is in a clone's examples, so run this in one: %w", err)
	}
	p := process{args: b.pipeRun(filepath.Join(clone, "examples", "quickstart.yaml"), firstStepOverrides...), poll: time.Millisecond}
	for range 1 + launchesPerRound*b.options.method.rounds {
		t, err := p.watch(ctx, b.dir)
		if err != nil {
			return nil, err
		} else if len(t.epochs) == 0 {
			return nil, errors.New("it reported no step")
		}
		seconds = append(seconds, t.epochs[0].Seconds())
	}
	return seconds[1:], nil
}
