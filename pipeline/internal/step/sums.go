package step

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/pipeline/internal/model"
)

// sum is a value that adds up over batches.
type sum struct {
	name   string
	origin program.Origin // where it is made
	value  node
}

// sums is all that batches leave behind.
type sums struct {
	samples  *sum
	measures []*sum
	flags    []*sum // each counts the values that are not finite; its name is the place

	// Only in training:
	batches   *sum
	gradients []*sum // of weights; each batch's is weighted by its samples, unless it is the whole step
	weights   []*model.Weight
	moments   []*sum // of averages: a row for each batch of the step, zero in all but the batch's own
	averages  []model.Moment
}

func (s *sums) all() []*sum {
	return slices.Concat([]*sum{s.samples, s.batches}, s.measures, s.flags, s.gradients, s.moments)
}

func (b *builder) sum(name string, value node) *sum { return &sum{name, b.g.Origin, value} }

// measurements gives the sums that every phase has.
func (b *builder) measurements(f *forward) *sums {
	s := &sums{}
	for i, layer := range b.job.Model.Layers {
		if b.job.CheckNumerics {
			b.atLayer(layer.Name, false)
			s.flags = append(s.flags, b.sum("the output of "+layer.Name, f.net.Layers[i].NotFinite().Total()))
		}
	}
	b.atEnd("metrics")
	s.samples = b.sum("samples", b.g.Scalar(float64(f.samples)))
	for i, value := range f.measures {
		s.measures = append(s.measures, b.sum("metric "+b.job.Objective.Measures[i].Name, value))
	}
	return s
}

// addToTotals adds sums to the phase's running totals: the flags only if counted is 1.
func (b *builder) addToTotals(phase *Phase, s *sums, counted node) {
	role := Total
	if phase.Name == Train {
		role = Counter
	}
	b.atEnd("metrics")
	add := func(name string, value node) *Entry {
		total := b.state.declare(phase.Name+"/"+name, role, b.job.Stages-1, doubles(value.Shape...))
		b.g.Effect(program.Accumulate{}, []node{value}, total.Value)
		return total
	}
	phase.Samples, phase.Totals, phase.Flags = add(s.samples.name, s.samples.value), nil, nil
	for _, measure := range s.measures {
		phase.Totals = append(phase.Totals, add(measure.name, measure.value))
	}
	for _, flag := range s.flags {
		phase.Flags = append(phase.Flags, Flag{add(flag.name, flag.value.Mask(counted)), flag.name})
	}
}
