package train

import (
	"context"
	"fmt"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/stages"
)

// Evaluate measures the model on one pass over a dataset, and puts a prefix on the metrics' names.
func (r *Run) Evaluate(ctx context.Context, name, prefix string, o stages.Options) (record.Values, error) {
	phase := r.Programs.Phase(name)
	if err := r.clear(phase); err != nil {
		return nil, err
	}
	o.Passes, o.Keep = 1, r.keeps()
	reader, err := r.Read(ctx, name, o)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	if err := r.Mesh.Agree(r.Mesh.Run(ctx, phase, reader.Next, nil)); err != nil {
		return nil, err
	}
	if reader.samples == 0 {
		return nil, noBatches(name)
	}
	if err := r.Mesh.Wait(); err != nil {
		return nil, err
	}
	if err := r.CheckNumerics(phase); err != nil {
		return nil, fmt.Errorf("data.%s: %w", name, err)
	}
	return r.measures(phase, prefix)
}

// measures gives the objective's measures, over the phase's batches so far.
func (r *Run) measures(phase *step.Phase, prefix string) (values record.Values, err error) {
	for i, m := range r.Programs.Job.Objective.Measures {
		total := phase.Totals[i]
		sum, err := r.Mesh.Sum(total.Sum)
		if err != nil {
			return nil, err
		}
		weight, err := r.Mesh.Sum(total.Weight)
		if err != nil {
			return nil, err
		}
		result := total.Finish(sum, weight[0])
		values.Set(prefix+m.Name, result.Value)
		for class, value := range result.PerClass[:min(len(result.PerClass), len(m.PerClass))] {
			values.Set(prefix+m.PerClass[class], value)
		}
		if result.Error > mostError {
			r.Log.Warn(fmt.Sprintf("%s on data.%s is only approximate, since many logits are too large and too close together for its bins; "+
				"scale the model's inputs, or lower the learning rate", m.Name, phase.Name), warning.Key, warning.InexactMetric)
		}
	}
	return values, nil
}

// mostError is how far a metric may be from exact without a warning.
const mostError = 0.002

func (r *Run) clear(phase *step.Phase) error {
	entries := []*step.Entry{phase.Samples}
	for _, total := range phase.Totals {
		entries = append(entries, total.Sum, total.Weight)
	}
	return r.Mesh.Zero(entries...)
}

// CheckNumerics names the first place at which a phase has met a value that is not finite, if it keeps track.
func (r *Run) CheckNumerics(phase *step.Phase) error {
	for _, flag := range phase.Flags {
		if count, err := r.Mesh.Numbers(flag.Entry); err != nil {
			return err
		} else if count[0] > 0 {
			return fmt.Errorf("%s has NaN or infinite values (%.0f of them); check its inputs, or lower the learning rate", flag.Place, count[0])
		}
	}
	return nil
}

func noBatches(dataset string) error {
	return fmt.Errorf("data.%s gives no batches; check its filter, take, skip and drop_remainder", dataset)
}
