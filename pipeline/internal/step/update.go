package step

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/pipeline/internal/optimizer"
)

// update ends a step, from the sums of its batches. The summed gradients still include the loss scale and the batch
// weights, so it divides by both. A step whose loss or gradient is not finite changes nothing, and sets Halted.
func (b *builder) update(phase *Phase, s *sums, batchWeights node) {
	rule := b.job.Optimizer
	norm := b.sumOverGradients(s, node.Square).Apply(program.Sqrt)
	if b.job.Settings.CheckNumerics {
		for i, gradient := range slices.Backward(s.gradients) {
			b.atLayer(s.weights[i].Layer, false)
			s.flags = append(s.flags, b.sum("the "+gradient.name, gradient.value.NotFinite().Total()))
		}
	}

	b.atEnd("optimizer")
	halted, badLoss := b.counter(Halted, floats()), s.loss().sum.value.NotFinite()
	overflow := b.g.Scalar(0)
	if b.scalesLoss() {
		overflow = norm.NotFinite().Mask(badLoss.SubFrom(1))
	}
	// Values that are not finite count only until the run halts, and not in a step that overflows the loss scale.
	counted := b.leaf(halted).Add(overflow).Less(b.g.Scalar(1))
	failures := b.leaf(halted).Add(badLoss)
	for _, flag := range s.flags {
		failures = failures.Add(flag.value.Mask(counted))
	}
	cause := failures.NotEqual(b.g.Scalar(0)).Times(BadValue)
	if !b.scalesLoss() { // With a loss scale, such a step counts as an overflow.
		badGradient := b.sumOverGradients(s, func(gradient node) node { return gradient }).NotFinite()
		cause = cause.Where(cause, badGradient.Times(BadGradient))
	}
	healthy := cause.Equal(b.g.Scalar(0))
	apply := healthy.Mask(overflow.SubFrom(1))

	updates := b.leaf(b.counter(Updates, doubles()))
	rate := b.leaf(b.counter(RateFactor, floats(), 1)).Mul(rule.Rate.Value.After(updates))
	scale := b.g.Scalar(1).Div(batchWeights.AtLeast(1).Mul(b.lossScale()))
	if limit := rule.ClipNorm; limit > 0 {
		scale = scale.Mul(b.g.Scalar(limit).Div(norm.Mul(scale).AtLeast(limit)))
	}
	b.applyGradients(s, rate, rule.StepSize(rate, updates.Plus(1)), scale, apply)
	if rule.EMA > 0 {
		b.averageWeights(s.weights, apply)
	}
	b.moveAverages(s, healthy)

	b.addToTotals(phase, s, counted)
	b.atEnd("optimizer")
	b.count(Updates, apply)
	b.g.Store(halted.Value, b.leaf(halted).Where(b.leaf(halted), cause))
	if b.scalesLoss() {
		b.count(Skipped, healthy.Mask(overflow))
	}
	if b.job.Settings.DynamicLossScale {
		b.adaptLossScale(overflow)
	}
}

// sumOverGradients adds up a function of every element of every gradient. If nothing reads the sum, it is dropped as dead.
func (b *builder) sumOverGradients(s *sums, of func(node) node) node {
	total := b.g.Scalar(0)
	for i, gradient := range s.gradients {
		b.atLayer(s.weights[i].Layer, false)
		own := of(gradient.value).Total()
		b.atEnd("optimizer")
		total = own.Add(total)
	}
	return total
}

func (b *builder) applyGradients(s *sums, rate, stepSize, scale, apply node) {
	scalars := map[optimizer.Group][]node{}
	for i, w := range s.weights {
		group := b.job.Optimizer.Group(w.Name)
		if scalars[group] == nil {
			b.atEnd("optimizer")
			decay := b.g.Scalar(0)
			if group.WeightDecay > 0 {
				decay = rate.Times(group.RateScale * group.WeightDecay)
			}
			scalars[group] = []node{stepSize.Times(group.RateScale), scale, decay, apply}
		}
		b.atLayer(w.Layer, true)
		tensors := []program.Value{b.trainedEntry(w).Value}
		for number, slot := range b.job.Optimizer.Slots {
			e := b.state.declareLike(w, "optimizer/"+w.Name+"/"+slot, Slot, b.Stage(w.Layer), false)
			if tensors = append(tensors, e.Value); b.job.Settings.Offload {
				e.staged = number + 1
			}
		}
		b.g.Effect(b.job.Optimizer.Update, append([]node{s.gradients[i].value}, scalars[group]...), tensors...)
	}
}
