package op

import (
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Chain is a list of compiled ops. A field keeps its index throughout, and new fields go last.
type Chain struct {
	In, Out []sample.Field
	Kinds   []string // the ops' kinds, in order
	steps   []step
}

// step is one op applied to one field.
type step struct {
	op          Op
	number      int          // the op's index in Kinds
	randomIndex int          // the op's index among the dataset's random ops
	field       int          // the index of the field that it writes
	source      int          // the index of the field that it is applied to, which differs only with into
	in          sample.Field // the source beforehand; a new one has no type
	inputs      []int        // the fields that it reads

	// checkFirst, if set, is shown the op's input for a runner's first sample, and may warn of it.
	checkFirst func(in tensor.Tensor, of *sample.Sample)
}

// Empty is the chain that leaves fields as they are.
func Empty(fields []sample.Field) Chain { return Chain{In: fields, Out: fields} }

// Then joins two chains into one.
func (c Chain) Then(next Chain) Chain {
	joined := Chain{In: c.In, Out: next.Out, Kinds: slices.Concat(c.Kinds, next.Kinds), steps: slices.Clone(c.steps)}
	for _, s := range next.steps {
		s.number += len(c.Kinds)
		joined.steps = append(joined.steps, s)
	}
	return joined
}

// Only drops the steps that some fields of the result do not depend on, and says which inputs are still read.
func (c Chain) Only(fields ...int) (Chain, []bool) {
	live := make([]bool, len(c.Out))
	for _, field := range fields {
		live[field] = true
	}
	var kept []step
	for _, s := range slices.Backward(c.steps) {
		if live[s.field] {
			kept, live[s.field] = append(kept, s), false
			for _, input := range s.inputs {
				live[input] = true
			}
		}
	}
	slices.Reverse(kept)
	c.steps = kept
	return c, live[:len(c.In)]
}

// Keeps reports whether a field comes out with the bytes that it went in with.
func (c Chain) Keeps(field int) bool {
	return !slices.ContainsFunc(c.steps, func(s step) bool { return s.field == field && s.op.traits()&keepsBytes == 0 })
}
