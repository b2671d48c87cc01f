package op

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Joint is an op that a Go program defines, and that works on all of its fields at once.
type Joint interface {
	Output(in []sample.Field) ([]tensor.Type, error)
	Apply(dst, src []tensor.Tensor) error
}

// Random is a [Joint] that draws random numbers.
type Random interface {
	Output(in []sample.Field) ([]tensor.Type, error)
	Apply(dst, src []tensor.Tensor, random *rand.Rand) error
}

// NewJoint makes an op whose options are those of T, and field.
func NewJoint[T Joint]() Op {
	return &jointOp[T]{apply: func(own T, dst, src []tensor.Tensor, _ *rand.Rand) error { return own.Apply(dst, src) }}
}

// NewRandom makes an op whose options are those of T, and field.
func NewRandom[T Random]() Op { return &jointOp[T]{apply: T.Apply, facts: isRandom} }

type typer interface {
	Output(in []sample.Field) ([]tensor.Type, error)
}

// jointOp has a step for each field, like any op. The first computes all the results, and the others pass theirs on.
// Every step has all the fields as inputs, so a chain that keeps any of them keeps the first.
type jointOp[T typer] struct {
	Own T `spec:",inline"`
	Target

	apply func(own T, dst, src []tensor.Tensor, random *rand.Rand) error
	facts trait

	// These are set on the copy that a field uses.
	inputs   []int
	in       []sample.Field
	promised []tensor.Type
}

func (j *jointOp[T]) traits() trait { return j.facts }

// joint marks an op whose every result depends on all its fields.
func (*jointOp[T]) joint() {}

func (j *jointOp[T]) prepare(s site) bool {
	own := *j
	names := j.Field
	if len(names) == 0 {
		names = []string{s.step.in.Name}
	}
	for _, name := range names {
		i := sample.Index(s.before, name)
		if i < 0 || s.before[i].Type.DType == tensor.Invalid { // That has been reported.
			return false
		}
		own.inputs, own.in = append(own.inputs, i), append(own.in, s.before[i])
	}
	var err error
	if own.promised, err = own.outputs(own.in); err != nil {
		if s.step.source == own.inputs[0] {
			s.compiler.Faults.Errorf(s.op.Place, "%s %v", s.op.Kind, err)
		}
		return false
	}
	s.step.op, s.step.inputs = &own, own.inputs
	return true
}

// outputs asks the program for the types of the results, and checks its answer.
func (j *jointOp[T]) outputs(in []sample.Field) ([]tensor.Type, error) {
	out, err := j.Own.Output(slices.Clone(in))
	switch {
	case err != nil:
		return nil, err
	case len(out) != len(in):
		return nil, fmt.Errorf("has an Output that gives %d types for %d fields", len(out), len(in))
	case slices.ContainsFunc(out, func(t tensor.Type) bool { return t.DType == tensor.Invalid }):
		return nil, fmt.Errorf("has an Output that gives a type without a DType: %v", out)
	}
	return out, nil
}

func (j *jointOp[T]) output(in sample.Field) (tensor.Type, error) {
	return j.promised[sample.Index(j.in, in.Name)], nil
}

func (j *jointOp[T]) newNode(in sample.Field) node {
	if position := sample.Index(j.in, in.Name); position > 0 {
		return &jointResult{position: position}
	}
	n := len(j.in)
	first := &jointNode[T]{op: j, in: slices.Clone(j.in), src: make([]tensor.Tensor, n), dst: make([]tensor.Tensor, n), memory: make([]sample.Scratch, n)}
	first.random = rand.New(&first.source)
	return first
}

// jointResult is one field's result, which the node of the op's first field has left with the runner.
type jointResult struct {
	precomputed
	position int
}

var _ node = (*jointResult)(nil)

func (r *jointResult) bind(b binding) error {
	result := b.runner.joint[r.position]
	b.out.Type = result.Type
	r.set(b.out, result.Data)
	return nil
}

type jointNode[T typer] struct {
	jointResult
	op       *jointOp[T]
	in       []sample.Field
	out      []tensor.Type // for the types of in; nil until they have been asked for
	src, dst []tensor.Tensor
	memory   []sample.Scratch
	source   rand.PCG
	random   *rand.Rand
}

func (n *jointNode[T]) bind(b binding) error {
	for i, field := range n.op.inputs {
		if n.src[i] = b.runner.fields[field].materialize(); !n.src[i].Equal(n.in[i].Type) {
			n.in[i].Type, n.out = n.src[i].Type, nil
		}
	}
	if n.out == nil {
		if err := n.findTypes(); err != nil {
			return err
		}
	}
	for i, t := range n.out {
		n.dst[i] = tensor.Tensor{Type: t, Data: n.memory[i].Bytes(t.Bytes())}
		clear(n.dst[i].Data) // What an op leaves unwritten must not depend on the worker's last sample.
	}
	n.source.Seed(b.key.Uint64(0), b.key.Uint64(1))
	if err := n.op.apply(n.op.Own, n.dst, n.src, n.random); err != nil {
		return err
	}
	b.runner.joint = n.dst
	return n.jointResult.bind(b)
}

// findTypes holds the types of a sample's results to those that later ops and the batch were planned for.
func (n *jointNode[T]) findTypes() error {
	out, err := n.op.outputs(n.in)
	if err != nil {
		return err
	}
	for i, t := range out {
		promised := n.op.promised[i]
		fits := func(got, want int) bool { return got >= 0 && (got == want || want == tensor.Unknown) }
		if t.DType != promised.DType || !slices.EqualFunc(t.Shape, promised.Shape, fits) {
			return fmt.Errorf("has an Output that gives %v for %q of this sample, but gave %v for all samples", t, n.in[i].Name, promised)
		}
		if err := checkSize(t); err != nil {
			return err
		}
	}
	n.out = out
	return nil
}
