package objective

import (
	"fmt"

	"github.com/pipe/pipe/internal/warning"

	"github.com/pipe/pipe/internal/program"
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
	ignore *int
	dense  bool // whether the target is shaped like the logits

	logits node // [N, P, C]
	truth  node // [N, P, C]: the target as probabilities
	class  node // [N, P, 1]: the target as class numbers
	valid  node // [N, P, 1]: 0 for a pixel that is ignored; nil if none can be
}

// over finds the logits and the classes, and gives them to f.
func (c *classOptions) over(b *batch, f func(l *classification) (node, error)) (node, error) {
	output, target, err := c.pair(b, classes)
	if output == nil {
		return nil, err
	}
	if activation := b.net.FinalProbabilities(output); activation != "" {
		b.faults.NamedWarnf(warning.NotLogits, c.Place, "%s takes logits, but its layer ends in %s; remove that activation", b.kind, activation)
	}
	samples, channels := output.Shape[0], ofSample(output.Shape).Last()
	if channels > maxClasses {
		return nil, fmt.Errorf("the output has %d classes, over the limit of %d; make the last layer smaller", channels, maxClasses)
	}
	pixels := ofSample(output.Shape).Size() / channels
	l := &classification{batch: b, ignore: c.Ignore, logits: output.Reshape(samples, pixels, channels)}

	// Only the run can be sure, since a filter or an op may leave fewer.
	if target == b.net.Batch.Fields["label"] && b.net.Batch.Classes > l.classes() && c.Ignore == nil {
		b.faults.NamedWarnf(warning.FewerOutputs, c.Place, "the source has %d classes, but the output has %d; unless a stage leaves fewer, give the last layer %[1]d", b.net.Batch.Classes, l.classes())
	}

	given := target.Reshape(samples, pixels, target.Shape.Size()/(samples*pixels))
	numbers := given
	l.dense = given.Shape.Last() == channels
	switch {
	case channels == 1:
		l.truth, l.class = given, given.Const(0.5).Less(given)
	case l.dense:
		numbers = given.ArgMax()
		l.truth, l.class = given, numbers
	default:
		l.truth, l.class = l.oneHot(given), given
	}
	// With one channel, a floating-point target may be a probability.
	if given.Shape.Last() == 1 && (channels > 1 || !given.DType.IsFloat()) {
		advice := "give the output more channels, change the numbers with an op such as threshold, or set ignore"
		b.net.Limit(target, model.Range{Count: l.classes(), Ignore: c.Ignore, Reader: b.kind, Advice: advice})
	}
	if c.Ignore != nil {
		l.valid = numbers.NotEqual(numbers.Const(float64(*c.Ignore)))
	}
	return f(l)
}

func (l *classification) channels() int { return l.logits.Shape.Last() }
func (l *classification) classes() int  { return max(l.channels(), 2) }

func (l *classification) oneHot(class node) node {
	numbers := make([]float32, l.classes())
	for i := range numbers {
		numbers[i] = float32(i)
	}
	return class.Equal(l.batch.constants(fmt.Sprint("count to ", len(numbers)), numbers))
}

// predicted is the likeliest class of each pixel: [N, P, 1].
func (l *classification) predicted() node {
	if l.channels() == 1 {
		return l.logits.Const(0).Less(l.logits)
	}
	return l.logits.ArgMax()
}

func (l *classification) probabilities() node {
	if l.channels() == 1 {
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

// perPixel is the sum of x [N, P, …] over the pixels that count, divided by their number.
func (l *classification) perPixel(x node) node {
	if l.valid == nil {
		return x.Total().Over(float64(l.class.Shape.Size()))
	}
	return l.kept(x).Total().Div(l.valid.Total().AtLeast(1))
}

// keptClasses is 0 for an ignored class and 1 for the others, or nil if each of the count classes is kept.
func (l *classification) keptClasses(count int) node {
	if l.ignore == nil || *l.ignore < 0 || *l.ignore >= count || count == 1 {
		return nil
	}
	return l.oneHot(l.logits.Const(float64(*l.ignore))).SubFrom(1)
}
