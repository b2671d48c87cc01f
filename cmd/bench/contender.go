package main

import (
	"context"
	"fmt"
)

// A contender is one way to run a workload.
type contender struct {
	name    string
	command func(size, samples int) []string
	env     []string
}

// measureInTurns measures the contenders in turns. Each round starts with a different one, so that a drift in the
// machine's speed affects all alike. A contender that fails is reported, and takes no more turns.
func (b *bench) measureInTurns(ctx context.Context, w workload, contenders ...contender) ([]result, error) {
	samples, err := w.samples()
	if err != nil {
		return nil, err
	}
	results := make([]result, len(contenders))
	for round := range b.options.method.rounds {
		for turn := range contenders {
			i := (round + turn) % len(contenders)
			c, r := contenders[i], &results[i]
			if r.failed {
				continue
			}
			r.samples = samples
			err := b.options.method.measure(w, func(size int) (trace, error) {
				return process{c.command(size, samples), c.env, pollPeriod}.watch(ctx, b.dir)
			}, r)
			if ctx.Err() != nil {
				return nil, ctx.Err()
			} else if err != nil {
				*r = result{failed: true}
				b.fail(w.name+", "+c.name, err)
			}
		}
	}
	return results, nil
}

// fail reports a measurement that could not be taken.
func (b *bench) fail(what string, err error) {
	b.failed = append(b.failed, what)
	fmt.Fprintf(b.log, "%s: %v\n", what, err)
}
