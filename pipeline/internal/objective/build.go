package objective

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/schema"
)

// Constants gives the node of a vector that never changes. The name must tell it from all others.
type Constants func(name string, values []float32) *autodiff.Node

// Tally is what one batch adds to an epoch's value of a measure.
type Tally struct {
	// Name tells the sum from all others in a checkpoint.
	Name string
	Sum  *autodiff.Node
	// Weight is the number of the batch's targets that count. If it is nil, the batch weighs as much as its samples.
	Weight *autodiff.Node
	// Finish gives the measure's values, from the totals of Sum and of the weights.
	Finish func(sum []float64, weight float64) Values
}

// Build measures one batch. It gives the loss, and a tally for each of the Measures. After a fault, some nodes are nil.
func (s *Set) Build(net *model.Net, samples int, constants Constants, faults *schema.Faults) (loss *autodiff.Node, tallies []Tally) {
	b := &batch{net: net, constants: constants, faults: faults, regresses: s.regresses()}
	s.findMultiLabel(b)
	results := map[Metric]measured{}
	for i, m := range s.Measures {
		net.Batch.Graph.Origin.Layer = m.Name
		for _, part := range m.parts {
			if _, done := results[part]; !done {
				results[part] = b.measure(part, s.kinds[part])
			}
		}
		result := m.sum(results)
		if m.Name == "loss" {
			loss = result.mean
		}
		s.Measures[i].classes, s.Measures[i].ofLabel = result.classes, result.ofLabel
		tallies = append(tallies, result.tally(m.Name, samples))
	}
	return loss, tallies
}

// sum adds up a measure's parts. Only means can be several.
func (m Measure) sum(results map[Metric]measured) measured {
	var sum measured
	for i, part := range m.parts {
		result := results[part]
		if result.mean == nil {
			return result
		}
		if loss, ok := part.(Loss); ok && m.weighted {
			result.mean = result.mean.Times(loss.weight())
		}
		if i > 0 {
			result.mean = sum.mean.Add(result.mean)
			if sum.counted == nil || result.counted != nil && result.counted.key != sum.counted.key {
				result.counted = nil
			}
		}
		sum = result
	}
	return sum
}

func (m measured) tally(name string, samples int) Tally {
	t := Tally{Name: name + m.layout, Finish: func(sum []float64, weight float64) Values { return Values{Value: sum[0] / max(weight, 1)} }}
	switch {
	case m.counts != nil:
		t.Sum, t.Finish = m.counts, func(counts []float64, _ float64) Values { return m.finish(counts) }
	case m.counted != nil:
		t.Sum, t.Weight = m.mean.Mul(m.counted.number), m.counted.number
	case m.mean != nil:
		t.Sum = m.mean.Times(float64(samples))
	}
	return t
}

// batch is what losses and metrics are built against.
type batch struct {
	net        *model.Net
	constants  Constants
	faults     *schema.Faults
	kind       string           // of the one being built
	multiLabel map[[2]node]bool // by output and target
	regresses  bool             // see Set.regresses
}

// measure gives no node, and no new fault, where the metric reads a layer that has one.
func (b *batch) measure(m Metric, kind string) measured {
	b.kind = kind
	result, err := m.measure(b)
	if err != nil {
		if dataset := b.net.Batch.Dataset; dataset != "train" {
			err = fmt.Errorf("on data.%s, %w", dataset, err)
		}
		b.faults.Errorf(m.common().Place, "%s: %v", kind, err)
	}
	return result
}

// regresses reports whether every part of the loss draws an output towards its target's own value.
func (s *Set) regresses() bool {
	at := slices.IndexFunc(s.Measures, func(m Measure) bool { return m.Name == "loss" })
	return at >= 0 && !slices.ContainsFunc(s.Measures[at].parts, func(part Metric) bool {
		switch part.(type) {
		case *meanSquaredError, *meanAbsoluteError, *huber:
			return false
		}
		return true
	})
}

// findMultiLabel notes the outputs in which each channel is a class of its own. Those are the ones that
// binary_cross_entropy compares with a target of their shape, unless cross_entropy takes their softmax too.
func (s *Set) findMultiLabel(b *batch) {
	b.multiLabel = map[[2]node]bool{}
	for _, m := range s.Measures {
		for _, part := range m.parts {
			var options *targetOptions
			binary := false
			switch part := part.(type) {
			case *binaryCrossEntropy:
				options, binary = &part.targetOptions, true
			case *crossEntropy:
				options = &part.targetOptions
			case *focal:
				options = &part.targetOptions
			default:
				continue
			}
			output, target, _ := options.pair(b, classes) // Measuring the part reports the error.
			if output == nil || len(output.Shape) < 2 || output.Shape.Last() == 1 || !output.Shape.Equal(target.Shape) {
				continue
			}
			earlier, seen := b.multiLabel[[2]node{output, target}]
			b.multiLabel[[2]node{output, target}] = binary && (earlier || !seen)
		}
	}
}
