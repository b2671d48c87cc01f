package objective

import (
	"fmt"
	"strings"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/model"
)

// maxClasses is how far float32 counts exactly.
const maxClasses = 1 << 24

// classOptions holds the options of what compares logits with classes.
type classOptions struct {
	targetOptions
	Ignore *int `spec:"ignore" doc:"A class number that is left out of every sum and count."`
}

// Shorthand is for the kinds that have no options of their own.
func (*classOptions) Shorthand() string { return "" }

// classification is a batch of N samples, each of P pixels, with logits in C channels. One channel stands for two classes.
type classification struct {
	batch  *batch
	target node
	ignore *int
	dense  bool // whether the target is shaped like the logits
	// multiLabel says that each channel is a class of its own, which is predicted when its logit is above 0.
	multiLabel bool

	logits node // [N, P, C]
	truth  node // [N, P, C]: the target as probabilities
	class  node // [N, P, 1]: the target as class numbers; with multiLabel, [N, P, C] of 0 and 1
	valid  node // shaped like class, and 0 where the target is ignored; nil if it cannot be
}

// over finds the logits and the classes, and gives them to f.
func (c *classOptions) over(b *batch, f func(l *classification) (measured, error)) (measured, error) {
	output, target, err := c.pair(b, classes)
	if output == nil {
		return measured{}, err
	}
	samples, channels := output.Shape[0], ofSample(output.Shape).Last()
	if activation := b.net.FinalProbabilities(output); activation != "" {
		b.faults.NamedWarnf(warning.NotLogits, c.Place, "%s takes logits, but its layer ends in %s; remove that activation", b.kind, activation)
	} else if channels == 1 && b.regresses {
		b.faults.NamedWarnf(warning.NotLogits, c.Place, "%s takes the output for a logit, which means class 1 from 0 upwards, but the loss draws it towards 0 and 1; use binary_cross_entropy as the loss", b.kind)
	}
	if channels > maxClasses {
		return measured{}, fmt.Errorf("the output has %d classes, over the limit of %d; make the last layer smaller", channels, maxClasses)
	}
	pixels := ofSample(output.Shape).Size() / channels
	l := &classification{
		batch: b, target: target, ignore: c.Ignore, multiLabel: b.multiLabel[[2]node{output, target}],
		logits: output.Cast(tensor.Float32).Reshape(samples, pixels, channels),
	}

	// Only the run can be sure, since a filter or an op may leave fewer.
	if known := len(b.net.Batch.Classes); l.isLabel() && known > l.classes() && c.Ignore == nil {
		b.faults.NamedWarnf(warning.FewerOutputs, c.Place, "the source has %d classes, but the output has %d; unless a stage leaves fewer, give the last layer %[1]d", known, l.classes())
	}

	given := target.Reshape(samples, pixels, target.Shape.Size()/(samples*pixels))
	numbers := given
	l.dense = given.Shape.Last() == channels
	switch {
	case channels == 1 || l.multiLabel:
		l.truth, l.class = given, given.Const(0.5).Less(given)
	case l.dense:
		numbers = given.ArgMax()
		l.truth, l.class = given, numbers
	default:
		l.truth, l.class = l.oneHot(given), given
	}
	if c.Ignore != nil {
		l.valid = numbers.NotEqual(numbers.Const(float64(*c.Ignore)))
	}
	b.net.Limit(target, l.allowedTargets())
	return f(l)
}

// allowedTargets says what the target must hold, which is checked on each batch.
func (l *classification) allowedTargets() model.Range {
	r := model.Range{Count: l.classes(), Ignore: l.ignore, Reader: l.batch.kind}
	if !l.dense || l.channels() == 1 && !l.target.DType.IsFloat() {
		r.Advice = "give the output more channels, change the numbers with an op such as threshold, or set ignore"
		return r
	}
	// A cross-entropy is still what the spec says for targets that are counts or weights, but a score is not.
	weights := strings.HasSuffix(l.batch.kind, "cross_entropy") && l.target.DType != tensor.Uint8
	r.Count, r.Probabilities = 0, &model.Probabilities{OnlyWarn: weights}
	r.Advice = "bring it to that range with an op such as threshold or rescale"
	if l.channels() > 1 {
		r.Advice = "it has the output's shape, so each channel stands for a class. If it is an RGB mask, list its colours under colors"
	}
	if l.channels() > 1 && !l.multiLabel && l.batch.kind != "binary_cross_entropy" {
		r.Probabilities.Row = l.channels()
	}
	return r
}

func (l *classification) isLabel() bool { return l.target == l.batch.net.Batch.Fields["label"] }
func (l *classification) channels() int { return l.logits.Shape.Last() }
func (l *classification) classes() int  { return max(l.channels(), 2) }

// classNumbers is 0, 1, … for each class.
func (l *classification) classNumbers() node { return l.logits.Graph().Iota(l.classes()) }

func (l *classification) oneHot(class node) node { return class.Equal(l.classNumbers()) }

// members is 1 for the classes that each pixel has, from numbers shaped like l.class: [N, P, classes].
func (l *classification) members(class node) node {
	if !l.multiLabel {
		class = l.oneHot(class)
	}
	return l.kept(class)
}

// predicted is what the logits predict, in the form of l.class.
func (l *classification) predicted() node {
	if l.channels() == 1 || l.multiLabel {
		return l.logits.Const(0).Less(l.logits)
	}
	return l.logits.ArgMax()
}

func (l *classification) probabilities() node {
	if l.channels() == 1 || l.multiLabel {
		return l.logits.Apply(program.Sigmoid)
	}
	return l.logits.Softmax()
}

// kept zeroes the pixels of x that are ignored.
func (l *classification) kept(x node) node {
	if l.valid == nil {
		return x
	}
	return x.Mask(l.valid)
}

// perTarget is the sum of x [N, P, …] over the targets that count, divided by their number.
func (l *classification) perTarget(x node) measured {
	if l.valid == nil {
		return measured{mean: x.Total().Over(float64(l.class.Shape.Size()))}
	}
	return l.meanWhere(x, l.valid)
}

func (l *classification) meanWhere(x, valid node) measured {
	sum, number := x.Mask(valid).Total(), valid.Total()
	return measured{mean: sum.Div(number.AtLeast(1)), counted: &counted{number, countKey{l.target, *l.ignore, valid.Shape.Last() > 1}}}
}

// ignoredClass is the class, among count, that the option ignore leaves out, or -1.
func (l *classification) ignoredClass(count int) int {
	if l.ignore == nil || *l.ignore < 0 || *l.ignore >= count || count == 1 || l.multiLabel {
		return -1
	}
	return *l.ignore
}
