package step

import (
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
)

// singleBatch reports whether a step is one batch on one device, and so one program.
func (s Settings) singleBatch() bool {
	return s.BatchesPerStep() == 1 && s.Stages*s.Shards == 1 && !s.Offload
}

// checkTrainable warns of weights that training cannot change, and of groups that hold no weights.
func (b *builder) checkTrainable(f *forward) {
	reached := f.loss.Reached()
	var trainable []string
	for _, w := range b.job.Model.Weights {
		if !w.Trainable {
			continue
		}
		if trainable = append(trainable, w.Name); !reached[b.Weight(w)] {
			f.faults.NamedWarnf(warning.UnreachedWeights, w.Place, "%s has no effect on the loss, so it learns nothing; is an add or a concat missing?", w.Layer)
		}
	}
	if rule := b.job.Optimizer; rule != nil {
		rule.CheckGroups(trainable, f.faults)
	}
	if len(trainable) == 0 {
		f.faults.NamedWarnf(warning.NothingToTrain, b.job.Model.Place(), "the model has no trainable weights, so training changes nothing")
	}
}

// backward adds the backward pass, and the other sums that only training has.
func (b *builder) backward(f *forward, s *sums) error {
	b.atEnd("loss")
	s.batches = b.sum("batches", b.g.Scalar(1))
	if err := b.differentiate(f, s); err != nil {
		return err
	}
	for _, moment := range f.net.Moments {
		b.atLayer(moment.Average.Layer, false)
		row := moment.Value.Reshape(1, moment.Value.Shape.Size())
		if !b.job.Settings.singleBatch() {
			row = row.Mask(b.batchNumbers().Equal(b.fromHost(BatchPlace)))
		}
		s.moments, s.averages = append(s.moments, b.sum("moment of "+moment.Average.Name, row)), append(s.averages, moment)
	}
	return nil
}

// endStep adds the update to a batch's graph if that batch is the whole step. Otherwise the batch adds its sums to the
// Pending entries, and the update is a program of its own.
func (c *Compiled) endStep(b *builder, phase *Phase, s *sums) {
	if b.job.Settings.singleBatch() {
		b.update(phase, s, b.g.Scalar(1))
		return
	}
	update := c.newBuilder()
	var gradients []*Entry
	for _, sum := range s.all() {
		var pending *Entry
		if name := "pending/" + sum.name; sum.weight == nil {
			pending = b.state.declare(name, Pending, sum.origin.Stage, floats(sum.value.Shape...))
		} else {
			pending = b.state.declareLike(sum.weight, name, Pending, sum.origin.Stage, false)
			gradients = append(gradients, pending)
		}
		if b.g.Origin = sum.origin; pending.Role == Pending { // Partitioning adds up a Scattered one.
			sum.value = b.leaf(pending).Add(sum.value)
		}
		b.g.Store(pending.Value, sum.value)
		sum.value = update.leaf(pending)
	}
	if c.Update == nil {
		update.update(phase, s, s.loss().weight.value)
		c.Update, c.Buckets = c.updateRoutine(update.g.Lower("update")), c.buckets(gradients)
	}
}

func (b *builder) differentiate(f *forward, s *sums) error {
	var variables []node
	for _, w := range b.job.Model.Weights {
		if w.Trainable {
			s.weights, variables = append(s.weights, w), append(variables, b.Weight(w))
		}
	}
	gradients, err := b.g.Gradients(f.loss, b.lossScale(), variables)
	if err != nil {
		return err
	}
	for i, w := range s.weights {
		b.atLayer(w.Layer, true)
		gradient := gradients[i]
		if gradient == nil { // Weight decay still acts on it.
			gradient = b.g.Scalar(0).Broadcast(w.Shape)
		}
		if !b.job.Settings.singleBatch() {
			gradient = gradient.Mul(s.loss().weight.value)
		}
		s.gradients = append(s.gradients, &sum{"gradient of " + w.Name, b.g.Origin, gradient, w})
	}
	return nil
}

// batchNumbers is a column that counts the batches of a step from 0.
func (b *builder) batchNumbers() node {
	numbers := make([]float32, b.job.Settings.BatchesPerStep())
	for i := range numbers {
		numbers[i] = float32(i)
	}
	return b.constant("batch numbers", numbers).Reshape(len(numbers), 1)
}

// moveAverages moves each average as if once for each batch, in order, unless healthy is 0. After k batches,
// m = μᵏ·m + Σ (1-μ)·μ^(k-1-j)·row j.
func (b *builder) moveAverages(s *sums, healthy node) {
	for i, moment := range s.averages {
		b.atLayer(moment.Average.Layer, true)
		average, rows, batches := b.weightEntry(moment.Average), s.moments[i].value, s.batches.value
		old, momentum := b.leaf(average), b.g.Scalar(moment.Momentum)
		if b.job.Settings.BatchesPerStep() > 1 {
			rows = rows.Mul(momentum.Pow(batches.Plus(-1).Sub(b.batchNumbers()).AtLeast(0))).Sum(0)
		}
		moved := old.Mul(momentum.Pow(batches)).Add(rows.Reshape(old.Shape...).Times(1 - moment.Momentum))
		b.g.Store(average.Value, healthy.Where(moved, old))
	}
}

// The dynamic loss scale starts high, halves at each overflow, and doubles after a long run without one.
const (
	firstLossScale = 1 << 15
	growthInterval = 2000
)

func (b *builder) scalesLoss() bool {
	return b.job.Settings.LossScale > 0 || b.job.Settings.DynamicLossScale
}

func (b *builder) lossScale() node {
	switch {
	case b.job.Settings.DynamicLossScale:
		return b.leaf(b.counter(LossScale, floats(), firstLossScale))
	case b.job.Settings.LossScale > 0:
		return b.g.Scalar(b.job.Settings.LossScale)
	}
	return b.g.Scalar(1)
}

func (b *builder) adaptLossScale(overflow node) {
	scale, good := b.lossScale(), b.counter(goodSteps, tensor.Type{DType: tensor.Int32})
	run := b.leaf(good).Plus(1).Mask(overflow.SubFrom(1))
	grows := run.Equal(run.Const(growthInterval))
	b.g.Store(good.Value, run.Mask(grows.SubFrom(1)))
	b.g.Store(b.state.Find(LossScale).Value, overflow.Where(scale.Times(0.5), scale.Mul(grows.Plus(1)).AtMost(1<<60)))
}

func (b *builder) count(name string, value node) {
	b.g.Effect(program.Accumulate{}, []node{value}, b.counter(name, doubles()).Value)
}
