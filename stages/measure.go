package stages

import (
	"context"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/flow"
	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/source"
)

// measure is a normalize that leaves values to be measured.
type measure struct {
	*op.Moments
	plan    flow.Plan   // up to the normalize
	trained *op.Moments // whose values it takes, outside the training set
}

// matchMoments pairs each normalize of a field with the training set's, in order.
func (c *compiler) matchMoments() {
	if c.env.Name == "train" || c.trainFailed {
		return
	}
	var left []measure
	if c.train != nil {
		left = slices.Clone(c.train.measures)
	}
	for i := range c.measures {
		m := &c.measures[i]
		j := slices.IndexFunc(left, func(t measure) bool { return t.Field == m.Field })
		switch {
		case j < 0:
			c.faults.Errorf(m.Place, "normalize takes its values from data.train, which measures none for field %q; give mean and std", m.Field)
		case left[j].Channels != m.Channels:
			c.faults.Errorf(m.Place, "field %q has %d channels here, but data.train measures %d", m.Field, m.Channels, left[j].Channels)
		default:
			m.trained = left[j].Moments
			left = slices.Delete(left, j, j+1)
		}
	}
}

// Measure finds the values that the spec leaves open, such as those of a normalize without mean and std, and records
// them in it. It reads the training samples once for each. Open calls it; once it has succeeded, it does nothing more.
// It writes to the spec's document, so no two calls for one spec may overlap.
func (d *Dataset) Measure(ctx context.Context) error {
	if d.viewOf != nil {
		err := d.viewOf.Measure(ctx)
		d.info = d.viewOf.info
		return err
	}
	if d.tooLarge != nil {
		return d.tooLarge
	}
	if err := d.prepare(ctx); err != nil {
		return err
	}
	for _, m := range d.measures {
		switch {
		case m.Known():
		case m.trained != nil:
			if err := d.train.Measure(ctx); err != nil {
				return err
			}
			m.Adopt(m.trained)
		default:
			if err := m.run(ctx); err != nil {
				return fmt.Errorf("measuring field %q for normalize: %w", m.Field, err)
			}
		}
	}
	return nil
}

// prepare lets a source index its files and measure its classes. The training set's goes first: others share or adopt it.
func (d *Dataset) prepare(ctx context.Context) error {
	p, ok := d.plan.Source.(source.Preparer)
	if !ok || d.prepared {
		return nil
	}
	if d.train != nil {
		if err := d.train.prepare(ctx); err != nil {
			return err
		}
	}
	if err := p.Prepare(ctx, d.part); err != nil {
		return fmt.Errorf("data.%s: source %s: %w", d.plan.Name, d.plan.Kind, err)
	}
	d.info, d.prepared = d.plan.Source.Info(), true
	return nil
}

func (m measure) run(ctx context.Context) error {
	tally := m.NewTally()
	if err := m.plan.Survey(ctx, m.Index, func(_ int, value tensor.Tensor) { tally.Add(value) }); err != nil {
		return err
	}
	return tally.Finish()
}
