package objective

import (
	"cmp"
	"slices"

	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/program"
)

// Link says how an output gives probabilities, as the link function of a generalised linear model does.
type Link int

// The links.
const (
	Identity Link = iota // The output is not logits.
	Softmax              // Each sample or pixel has one class, and a logit for each along the last axis.
	Sigmoid              // Each value is the logit of a class of its own.
)

// Comparison is what the losses, or else the metrics, compare a layer with.
type Comparison struct {
	Link    Link
	Targets []string // fields, of which one is meant
	Ignore  *int
}

// Comparison needs no targets, and so serves where there are none. The function reads says whether a value of the option
// output names the layer, which has so many channels. The result is false if nothing compares the layer with a target.
func (s *Set) Comparison(reads func(output string) bool, channels int) (c Comparison, found bool) {
	for _, m := range s.Measures {
		binary, categorical := false, false
		for _, part := range m.parts {
			reader, ok := part.(interface{ comparison() (string, Comparison) })
			if !ok {
				continue
			}
			output, own := reader.comparison()
			if !reads(cmp.Or(output, "output")) {
				continue
			}
			if !found || c.Link == Identity {
				c, found = own, true
			}
			switch part.(type) {
			case *binaryCrossEntropy:
				binary = true
			case *crossEntropy, *focal:
				categorical = true
			}
		}
		if c.Link == Softmax && (channels == 1 || binary && !categorical) {
			c.Link = Sigmoid
		}
		if found {
			break
		}
	}
	return c, found
}

func (c *targetOptions) comparison() (output string, _ Comparison) {
	return c.Output, Comparison{Targets: c.targets()}
}

func (c *classOptions) comparison() (output string, _ Comparison) {
	return c.Output, Comparison{Softmax, c.targets(), c.Ignore}
}

// Probabilities turns logits into probabilities, in place.
func (l Link) Probabilities(values []float32, channels int) {
	k := vec.For(isa.Best())
	switch l {
	case Sigmoid:
		k.Unary[program.Sigmoid](values, values)
	case Softmax:
		for logits := range slices.Chunk(values, channels) {
			largest := slices.Max(logits)
			for i := range logits {
				logits[i] -= largest
			}
		}
		k.Unary[program.Exp](values, values)
		for terms := range slices.Chunk(values, channels) {
			var sum float32
			for _, term := range terms {
				sum += term
			}
			for i := range terms {
				terms[i] /= sum
			}
		}
	case Identity:
	}
}

// Logits turns probabilities back into finite logits, in place. Those of a softmax are their logarithms. Those of a
// sigmoid are the logarithms of their odds, so that 0 is still where a class begins.
func (l Link) Logits(values []float32) {
	if l == Identity {
		return
	}
	const least, greatest = 0x1p-126, 1 - 0x1p-24
	for i, p := range values {
		if p = max(p, least); l == Sigmoid {
			p = min(p, greatest) / (1 - min(p, greatest))
		}
		values[i] = p
	}
	vec.For(isa.Best()).Unary[program.Log](values, values)
}
