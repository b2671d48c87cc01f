package op

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Moments are the mean and standard deviation of one normalize op in one dataset, where the spec omits them.
type Moments struct {
	Place    schema.Place
	Field    string
	Index    int // the field's index
	Channels int // the number of channels that are measured separately

	given     *normalize
	mean, std []float64
}

func newMoments(s site, given *normalize) *Moments {
	in := s.step.in
	m := &Moments{Place: s.op.Place, Field: in.Name, Channels: in.Type.Shape.Last(), Index: s.step.field, given: given}
	if isGreyImage(in) || m.Channels == tensor.Unknown {
		m.Channels = 1
	}
	return m
}

// isGreyImage reports whether a field's last axis is an image's width, rather than channels or columns.
func isGreyImage(f sample.Field) bool { return len(f.Type.Shape) == 2 && f.Name == "image" }

// KnownMoments are values that an earlier run measured, for others to adopt.
func KnownMoments(field string, channels int, mean, std []float64) *Moments {
	return &Moments{Field: field, Channels: channels, mean: mean, std: std}
}

// Known reports whether the values have been measured or adopted.
func (m *Moments) Known() bool { return m.mean != nil }

// Values gives the mean and the deviation, once they are Known.
func (m *Moments) Values() [2][]float64 { return [2][]float64{m.mean, m.std} }

// Adopt takes over the values of the training set's normalize.
func (m *Moments) Adopt(trained *Moments) { m.set(trained.mean, trained.std) }

// set takes the mean and the deviation unless the spec gives its own.
func (m *Moments) set(mean, std []float64) {
	m.mean, m.std = m.given.Mean, m.given.Std
	if len(m.mean) == 0 {
		m.mean = mean
	}
	if len(m.std) == 0 {
		m.std = std
	}
}

// Measured lists the values that the spec does not give, once they are Known.
func (m *Moments) Measured() (values []schema.Measured) {
	if m.given == nil || !m.Known() {
		return nil
	}
	if len(m.given.Mean) == 0 {
		values = append(values, schema.Measured{Owner: m.Place, Key: "mean", Value: m.mean})
	}
	if len(m.given.Std) == 0 {
		values = append(values, schema.Measured{Owner: m.Place, Key: "std", Value: m.std})
	}
	return values
}

// Accumulator adds up samples for Moments.
// It sums differences from the first sample's values, so a large mean costs no precision.
type Accumulator struct {
	moments                *Moments
	count                  int
	origins, sums, squares []float64
	scratch                sample.Scratch
}

// NewAccumulator starts measuring.
func (m *Moments) NewAccumulator() *Accumulator {
	return &Accumulator{moments: m, sums: make([]float64, m.Channels), squares: make([]float64, m.Channels)}
}

// Add counts one sample's field.
func (t *Accumulator) Add(field tensor.Tensor) {
	values, channels := t.scratch.Floats(field.Shape.Size()), len(t.sums)
	sample.Convert(tensor.Bytes(values), tensor.Float32, field.Data, field.DType)
	for c := range channels {
		if t.count == 0 {
			t.origins = append(t.origins, float64(values[c]))
		}
		origin, sum, squares := t.origins[c], 0.0, 0.0
		for i := c; i < len(values); i += channels {
			d := float64(values[i]) - origin
			sum, squares = sum+d, squares+d*d
		}
		t.sums[c], t.squares[c] = t.sums[c]+sum, t.squares[c]+squares
	}
	t.count += len(values) / channels
}

// Finish gives the Moments their values. A channel that never varies gets a deviation of 1.
func (t *Accumulator) Finish() error {
	if t.count == 0 {
		return errors.New("no sample reaches it")
	}
	mean, std := slices.Clone(t.origins), make([]float64, len(t.sums))
	for c, sum := range t.sums {
		shift := sum / float64(t.count)
		mean[c] += shift
		if std[c] = math.Sqrt(max(t.squares[c]/float64(t.count)-shift*shift, 0)); std[c] == 0 {
			std[c] = 1
		}
		if math.IsNaN(std[c]) || math.IsInf(std[c], 0) {
			return fmt.Errorf("channel %d holds NaN or infinity; replace them first, or give mean and std", c)
		}
	}
	t.moments.set(mean, std)
	return nil
}
