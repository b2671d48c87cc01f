package objective

import (
	"errors"
	"fmt"

	"github.com/pipe/pipe/internal/program"
)

// entropyOptions holds the options of the losses that have a cross-entropy in them.
type entropyOptions struct {
	classOptions
	ClassWeights []float32 `spec:"class_weights" min:"0" doc:"One for each class. Multiplies each cross-entropy term by that of its target."`
	weightOption
}

// weights gives the class_weights as a vector, or nil.
func (e *entropyOptions) weights(l *classification) (node, error) {
	switch {
	case !e.Has("class_weights"):
		return nil, nil
	case len(e.ClassWeights) == l.classes():
		return l.batch.constants(fmt.Sprint("class weights ", e.ClassWeights), e.ClassWeights), nil
	}
	return nil, fmt.Errorf("class_weights has %d numbers, but there are %d classes; give one for each", len(e.ClassWeights), l.classes())
}

// manyClasses is where the log-probabilities are too large to store, as with a vocabulary. A row of fewer is short enough
// for one kernel to do all of its softmax in registers or in the cache.
const manyClasses = 1024

func (e *entropyOptions) categorical(l *classification, smoothing float64) (measured, error) {
	weights, err := e.weights(l)
	if err != nil {
		return measured{}, err
	}
	if !l.dense && !l.multiLabel && l.channels() >= manyClasses {
		entropy := l.logits.CrossEntropy(l.class, smoothing)
		if weights != nil {
			entropy = entropy.Mul(l.truth.Mul(weights).Sum(-1))
		}
		return l.perTarget(entropy), nil
	}
	truth := l.truth.Times(1 - smoothing).Plus(smoothing / float64(l.channels()))
	if weights != nil {
		truth = truth.Mul(l.truth.Mul(weights).Sum(-1))
	}
	entropy := l.perTarget(truth.Mul(l.logits.LogSoftmax()))
	entropy.mean = entropy.mean.Times(-1)
	return entropy, nil
}

func (e *entropyOptions) binary(l *classification) (measured, error) {
	weights, err := e.weights(l)
	if err != nil {
		return measured{}, err
	}
	// -t·log σ(z) - (1-t)·log σ(-z), in a form that loses nothing when z is large
	z, t := l.logits, l.truth
	positive, negative := t.Mul(z.Apply(program.Neg).Apply(program.Softplus)), t.SubFrom(1).Mul(z.Apply(program.Softplus))
	if weights != nil && l.channels() == 1 {
		negative, positive = negative.Times(float64(e.ClassWeights[0])), positive.Times(float64(e.ClassWeights[1]))
	}
	terms := positive.Add(negative)
	if weights != nil && l.channels() > 1 {
		terms = terms.Mul(weights)
	}
	if l.ignore != nil && l.dense { // Each channel has a target of its own, which may be the number to ignore.
		return l.meanWhere(terms, t.NotEqual(t.Const(float64(*l.ignore)))), nil
	}
	entropy := l.perTarget(terms)
	if !l.multiLabel { // There each channel is a target already.
		entropy.mean = entropy.mean.Over(float64(l.channels()))
	}
	return entropy, nil
}

type crossEntropy struct {
	LabelSmoothing float64 `spec:"label_smoothing" min:"0" max:"1" doc:"s turns a target t into t(1 − s) + s/classes."`
	entropyOptions
}

func (*crossEntropy) Shorthand() string { return "label_smoothing" }

var errOneChannel = errors.New("the output has one channel, so its softmax is always 1; use binary_cross_entropy, or a channel for each class")

func (c *crossEntropy) measure(b *batch) (measured, error) {
	return c.over(b, func(l *classification) (measured, error) {
		if l.channels() == 1 {
			return measured{}, errOneChannel
		}
		return c.categorical(l, c.LabelSmoothing)
	})
}

type binaryCrossEntropy struct{ entropyOptions }

func (c *binaryCrossEntropy) measure(b *batch) (measured, error) { return c.over(b, c.binary) }
