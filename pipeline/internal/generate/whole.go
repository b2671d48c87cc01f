package generate

import (
	"context"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/random"
)

// wholePredictor runs the model as training did, on a whole sample. A shorter text is padded at its end.
type wholePredictor struct {
	runner  *runner
	routine *routine
	padded  []int32
}

// newWholePredictor refuses a model that would see the padding.
func newWholePredictor(ctx context.Context, r *runner) (*wholePredictor, error) {
	g, err := r.model.build(r.longest, 0, r.layout)
	if err != nil {
		return nil, err
	}
	p := &wholePredictor{runner: r, padded: make([]int32, r.longest)}
	if p.routine, err = r.load(g, g.net.Output()); err != nil {
		return nil, err
	}
	for _, position := range []int{0, r.longest / 2, max(r.longest-2, 0)} {
		if causal, err := p.isCausalAt(ctx, position); err != nil {
			return nil, err
		} else if !causal {
			return nil, r.model.lookahead()
		}
	}
	return p, nil
}

// isCausalAt reports whether the scores at a position stay the same when every later token changes.
func (p *wholePredictor) isCausalAt(ctx context.Context, position int) (bool, error) {
	vocabulary := int32(p.runner.model.vocabulary)
	for i := range p.padded {
		p.padded[i] = int32(random.Seed(0).Uint64(i) % uint64(vocabulary))
	}
	before, err := p.scoresAt(ctx, position)
	if err != nil {
		return false, err
	}
	before = slices.Clone(before)
	for i := position + 1; i < len(p.padded); i++ {
		p.padded[i] = (p.padded[i] + 1) % vocabulary
	}
	after, err := p.scoresAt(ctx, position)
	return slices.EqualFunc(before, after, func(a, b float32) bool {
		return !(math.Abs(float64(a-b)) > 1e-5*max(1, math.Abs(float64(a)))) // The sampler reports NaN.
	}), err
}

func (p *wholePredictor) next(ctx context.Context, tokens []int32) ([]float32, error) {
	clear(p.padded[copy(p.padded, tokens):])
	return p.scoresAt(ctx, len(tokens)-1)
}

func (p *wholePredictor) scoresAt(ctx context.Context, position int) ([]float32, error) {
	if err := p.runner.run(ctx, p.routine, 0, p.padded); err != nil {
		return nil, err
	}
	return p.runner.row(p.routine.outputs[0], position)
}
