package session

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/pipe/pipe/internal/format/safetensors"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/pipeline/internal/usage"
)

// Verify trains for two steps on the plan's mesh, and for the same two on one device. It gives the larger of the two steps'
// relative differences: the L2 norm of the difference between the two updates, over that of the one device's.
func Verify(ctx context.Context, p *spec.Plan) (difference float64, err error) {
	if p.Model == nil || p.Data[step.Train] == nil {
		return 0, usage.Errorf("--verify trains for two steps, so it needs a model and data.train")
	}
	spread, err := twoUpdates(ctx, p, false)
	if err != nil {
		return 0, err
	}
	local, err := twoUpdates(ctx, p, true)
	if err != nil {
		return 0, fmt.Errorf("on one device, to compare with: %w", err)
	}
	for i := range local {
		var apart, size float64
		for j, want := range local[i] {
			apart, size = apart+math.Pow(float64(spread[i][j]-want), 2), size+float64(want)*float64(want)
		}
		if apart != 0 {
			difference = max(difference, math.Sqrt(apart/max(size, math.SmallestNonzeroFloat32)))
		}
	}
	return difference, nil
}

// twoUpdates gives the change that each of the first two steps makes to all the weights.
func twoUpdates(ctx context.Context, p *spec.Plan, oneDevice bool) (updates [][]float32, err error) {
	s, err := Open(p, Config{Datasets: []string{step.Train}, OneDevice: oneDevice})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	var before []float32
	for steps := range 3 { // A trial starts at the first batch, so each count of steps needs its own.
		s.Trainer.Progress = train.Progress{}
		if err := errors.Join(s.Trainer.Mesh.Reset(), s.Trainer.LoadInitialWeights(ctx)); err != nil {
			return nil, err
		}
		if _, err := s.Trainer.Trial(ctx, train.Length{Steps: steps}); err != nil {
			return nil, err
		}
		weights, err := s.Trainer.Weights()
		if err != nil {
			return nil, err
		}
		after := joined(weights)
		for i := range before {
			before[i] = after[i] - before[i]
		}
		if steps > 0 {
			updates = append(updates, before)
		}
		before = after
	}
	return updates, nil
}

func joined(weights []safetensors.Named) (values []float32) {
	for _, w := range weights {
		values = append(values, w.Float32s()...)
	}
	return values
}
