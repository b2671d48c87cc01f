package step

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/objective"
)

// sum is a value that adds up over batches.
type sum struct {
	name   string
	origin program.Origin // where it is made
	value  node
	weight *model.Weight // whose gradient it is, or nil
}

// sums is all that batches leave behind.
type sums struct {
	samples  *sum
	measures []measure
	flags    []*sum // each counts the values that are not finite; its name is the place

	// Only in training:
	batches   *sum
	gradients []*sum // of weights; each batch's is multiplied by its weight, unless it is the whole step
	weights   []*model.Weight
	moments   []*sum // of averages: a row for each batch of the step, zero in all but the batch's own
	averages  []model.Moment
}

// measure is the sums of a loss or a metric.
type measure struct {
	sum    *sum
	weight *sum // the samples, or the targets that count
	finish func(sum []float64, weight float64) objective.Values
}

func (s *sums) all() []*sum {
	all := []*sum{s.samples, s.batches}
	for _, m := range s.measures {
		if all = append(all, m.sum); m.weight != s.samples {
			all = append(all, m.weight)
		}
	}
	return slices.Concat(all, s.flags, s.gradients, s.moments)
}

// loss is the measure that training minimises. Its weight is also the batch's in a step.
func (s *sums) loss() measure { return s.measures[0] }

func (b *builder) sum(name string, value node) *sum { return &sum{name, b.g.Origin, value, nil} }

// measurements gives the sums that every phase has.
func (b *builder) measurements(f *forward) *sums {
	s := &sums{}
	for i, layer := range b.job.Model.Layers {
		if b.job.Settings.CheckNumerics {
			b.atLayer(layer.Name, false)
			s.flags = append(s.flags, b.sum("the output of "+layer.Name, f.net.Layers[i].NotFinite().Total()))
		}
	}
	b.atEnd("metrics")
	s.samples = b.sum("samples", b.g.Scalar(float64(f.samples)))
	for _, tally := range f.tallies {
		m := measure{b.sum("metric "+tally.Name, tally.Sum), s.samples, tally.Finish}
		if tally.Weight != nil {
			m.weight = b.sum("targets of "+tally.Name, tally.Weight)
		}
		s.measures = append(s.measures, m)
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
		total := b.state.declare(phase.Name+"/"+name, role, b.job.Settings.Stages-1, doubles(value.Shape...))
		b.g.Effect(program.Accumulate{}, []node{value}, total.Value)
		return total
	}
	phase.Samples, phase.Totals, phase.Flags = add(s.samples.name, s.samples.value), nil, nil
	for _, m := range s.measures {
		total := MeasureTotal{add(m.sum.name, m.sum.value), phase.Samples, m.finish}
		if m.weight != s.samples {
			total.Weight = add(m.weight.name, m.weight.value)
		}
		phase.Totals = append(phase.Totals, total)
	}
	for _, flag := range s.flags {
		phase.Flags = append(phase.Flags, Flag{add(flag.name, flag.value.Mask(counted)), flag.name})
	}
}
