package generate

import (
	"context"
	"math/bits"
	"slices"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/program"
)

// leastWindow is the fewest places of the cache that a step reads. Windows double from there, so that a few programs serve
// a text of any length, and none reads much more than it needs.
const leastWindow = 64

// cachedPredictor runs only the newest token, on the keys and values of those before it.
type cachedPredictor struct {
	runner *runner
	held   []int32 // the tokens whose rows the cache holds
	names  []string

	fills map[int]*routine // by length: they compute the cache's rows for the start of a text
	steps map[int]*routine // by window: they compute one token's rows, and then its scores
}

func (p *cachedPredictor) next(ctx context.Context, tokens []int32) ([]float32, error) {
	place := len(tokens) - 1
	// Once a text outgrows the context, each token moves to another place and sees less, so no row still holds.
	if !slices.Equal(p.held, tokens[:place]) && place > 0 {
		fill, err := p.routine(p.fills, place, place, 0)
		if err != nil {
			return nil, err
		}
		if err := p.run(ctx, fill, 0, tokens[:place]); err != nil {
			return nil, err
		}
	}
	window := min(max(1<<bits.Len(uint(place)), leastWindow), p.runner.longest)
	step, err := p.routine(p.steps, window, 1, window)
	if err != nil {
		return nil, err
	}
	if err := p.run(ctx, step, place, tokens[place:]); err != nil {
		return nil, err
	}
	p.held = append(p.held[:0], tokens...)
	return p.runner.row(step.outputs[len(p.names)], 0)
}

// routine gives one of the fills or the steps, which it loads the first time.
func (p *cachedPredictor) routine(known map[int]*routine, key, length, window int) (*routine, error) {
	if known[key] != nil {
		return known[key], nil
	}
	m := p.runner.model
	g, err := m.build(length, window, p.runner.layout)
	if err == nil {
		err = m.checkShapes(g, length)
	}
	if err != nil {
		return nil, err
	}
	var outputs []*autodiff.Node
	p.names = nil
	for _, c := range g.cached() {
		p.names, outputs = append(p.names, cacheName(c.Name)), append(outputs, c.Value)
	}
	if window > 0 {
		outputs = append(outputs, g.net.Output())
	}
	known[key], err = p.runner.load(g, outputs...)
	return known[key], err
}

// run runs a routine, and copies the rows that it made to their places in the cache.
func (p *cachedPredictor) run(ctx context.Context, routine *routine, place int, tokens []int32) error {
	r := p.runner
	if err := r.run(ctx, routine, place, tokens); err != nil {
		return err
	}
	for i, name := range p.names {
		rows := r.span(routine.outputs[i])
		to := r.bindings.Regions[program.State].Slice(r.layout[name]+place*rows.Size/len(tokens), rows.Size)
		if err := r.stream.Copy(to, rows); err != nil {
			return err
		}
	}
	return nil
}
