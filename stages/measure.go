package stages

import (
	"context"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/flow"
	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/source"
)

// measurement is a normalize op whose mean or deviation has to be measured.
type measurement struct {
	moments *op.Moments
	plan    flow.Plan   // the stages before the op
	trained *op.Moments // outside the training set, the training set's values, which this op takes
}

// matchMoments pairs each normalize of a field with the training set's, in order.
func (c *compiler) matchMoments() {
	if c.env.Name == "train" || c.trainFailed {
		return
	}
	var left []measurement
	if c.dataset.train != nil {
		left = slices.Clone(c.dataset.train.measurements)
	}
	for i := range c.dataset.measurements {
		m := &c.dataset.measurements[i]
		j := slices.IndexFunc(left, func(t measurement) bool { return t.moments.Field == m.moments.Field })
		switch {
		case j < 0:
			c.faults.Errorf(m.moments.Place, "normalize takes its values from data.train, which measures none for field %q; give mean and std", m.moments.Field)
		case left[j].moments.Channels != m.moments.Channels:
			c.faults.Errorf(m.moments.Place, "field %q has %d channels here, but data.train measures %d", m.moments.Field, m.moments.Channels, left[j].moments.Channels)
		default:
			m.trained = left[j].moments
			left = slices.Delete(left, j, j+1)
		}
	}
}

// Measurements gives the values that the spec leaves to the data, such as those of a normalize without mean and std.
// [schema.Document.With] makes a spec that has them. The first call reads the training samples once for each value, and
// must not overlap another for the same spec.
func (d *Dataset) Measurements(ctx context.Context) ([]schema.Measured, error) {
	if err := d.measure(ctx); err != nil {
		return nil, err
	}
	d.reported = true
	return d.measured(), nil
}

// measured lists the values that have been found so far.
func (d *Dataset) measured() []schema.Measured {
	values := slices.Clone(d.info.Measurements)
	for _, m := range d.measurements {
		values = append(values, m.moments.Measured()...)
	}
	return values
}

// Measure finds the dataset's Measurements, and records them in the spec's document, with those that it took from the
// training set. Open calls it. Once it or Measurements has succeeded, it does nothing, so a caller that asks for the
// Measurements first keeps its document as it is.
func (d *Dataset) Measure(ctx context.Context) error {
	if d.reported {
		return nil
	}
	values, err := d.Measurements(ctx)
	if err == nil && d.train != nil {
		values = append(values, d.train.measured()...)
	}
	for _, v := range values {
		v.Owner.Record(v.Key, v.Value)
	}
	return err
}

// measure does nothing once it has succeeded.
func (d *Dataset) measure(ctx context.Context) error {
	if d.viewOf != nil {
		err := d.viewOf.measure(ctx)
		d.info = d.viewOf.info
		return err
	}
	if d.tooLarge != nil {
		return d.tooLarge
	}
	if err := d.prepare(ctx); err != nil {
		return err
	}
	for _, m := range d.measurements {
		switch {
		case m.moments.Known():
		case m.trained != nil:
			if err := d.train.measure(ctx); err != nil {
				return err
			}
			m.moments.Adopt(m.trained)
		default:
			if err := m.run(ctx); err != nil {
				return fmt.Errorf("measuring field %q for normalize: %w", m.moments.Field, err)
			}
		}
	}
	return nil
}

// prepare lets a source index its files and measure its classes. The training set's source is prepared first,
// because other datasets share it or take their classes from it.
func (d *Dataset) prepare(ctx context.Context) error {
	p, ok := d.plan.Source.(source.Preparer)
	switch {
	case d.prepared:
		return nil
	case !ok:
		return d.plan.CheckSpan()
	}
	if d.train != nil {
		if err := d.train.prepare(ctx); err != nil {
			return err
		}
	}
	for _, part := range d.parts() {
		if err := part.prepare(ctx); err != nil {
			return err
		}
	}
	if err := p.Prepare(ctx, d.part); err != nil {
		return fmt.Errorf("data.%s: source %s: %w", d.plan.Name, d.plan.Kind, err)
	}
	d.info, d.prepared = d.plan.Source.Info(), true
	return d.plan.CheckSpan()
}

func (m measurement) run(ctx context.Context) error {
	sums := m.moments.NewAccumulator()
	if err := m.plan.VisitField(ctx, m.moments.Index, func(_ int, value tensor.Tensor) { sums.Add(value) }); err != nil {
		return err
	}
	return sums.Finish()
}
