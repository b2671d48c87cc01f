package op

import (
	"github.com/pipe/pipe/internal/random"
)

// Chance is the option of the random ops that keep the shape, and so can be left out for a sample.
type Chance struct {
	Probability float64 `spec:"probability" default:"1" min:"0" max:"1" doc:"The chance that the op acts on a sample at all. It acts on all of its fields or on none."`
}

// optional is an Op that has a Chance.
type optional interface {
	acts(key random.Key) bool
}

// acts draws from a key of its own, so that the probability changes none of the op's other draws.
func (c Chance) acts(key random.Key) bool { return key.With(-1).Float64(0) < c.Probability }

// acts reports whether the step acts on the sample that has this key.
func (s *step) acts(key random.Key) bool {
	o, ok := s.op.(optional)
	return !ok || o.acts(key.With(s.randomIndex))
}

// bypass stands in for the node of an op that does not act. It only converts to the op's element type, which has to be
// the same for all samples.
type bypass struct {
	same      alias
	converted castNode
}

// standIn gives out its shape, and returns the node that computes it.
func (b *bypass) standIn(in, out *Value) node {
	if out.Shape = in.Shape; out.DType == in.DType {
		return &b.same
	}
	b.converted.to = out.DType
	return &b.converted
}
