// Package dynamic finds a model's dynamic axes: those whose lengths follow the size of its input.
//
// Every shape in a program is fixed. So the package traces the model twice, on inputs of two sizes, as torch.jit.trace
// would. Whatever differs between the two programs depends on that size.
package dynamic

import (
	"slices"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/schema"
)

// Fields gives the type of each field of a batch.
type Fields map[string]tensor.Type

// Trace is a model's inference program for a small input and for a large one. Neither has been optimized.
// Weights are their buffers in State, and fields those in Input, under their own names.
type Trace struct{ Small, Large *program.Program }

// TraceModel builds a model on both inputs. It gives nil if there are faults, its own or earlier ones.
func TraceModel(m *model.Model, dataset string, small, large Fields, faults *schema.Faults) *Trace {
	t := new(Trace)
	if t.Small = lower(m, dataset, small, faults); t.Small == nil {
		return nil
	}
	if t.Large = lower(m, dataset, large, faults); t.Large == nil {
		return nil
	}
	return t
}

// SizeWeights builds a stored model on samples like those that it was trained on, if the length of a table of positions
// follows from them. Shorter sequences can then be built. Any faults show again in those builds.
func SizeWeights(m *model.Model, trained map[string]tensor.Type) {
	if len(trained) > 0 && m.SizedByLength() {
		lower(m, "train", BatchOf(2, trained), new(schema.Faults))
	}
}

// BatchOf gives the fields of a batch of so many samples.
func BatchOf(size int, sample map[string]tensor.Type) Fields {
	batch := Fields{}
	for name, t := range sample {
		batch[name] = tensor.Type{DType: t.DType, Shape: slices.Concat(tensor.Shape{size}, t.Shape)}
	}
	return batch
}

// Type gives the type of a value, from its counterparts in the two programs. Its dynamic axes are tensor.Unknown.
func Type(small, large program.Value) tensor.Type {
	return tensor.Type{DType: small.DType, Shape: Shape(small.Shape, large.Shape)}
}

// Shape is Type for two shapes.
func Shape(small, large tensor.Shape) tensor.Shape {
	shape := append(tensor.Shape{}, small...)
	for axis := range shape {
		if shape[axis] != large[axis] {
			shape[axis] = tensor.Unknown
		}
	}
	return shape
}

// Reads reports whether the outputs of a program depend on a field.
func Reads(p *program.Program, field string) bool {
	needed := map[*program.Buffer]bool{}
	need := func(values []program.Value) (found bool) {
		for _, v := range values {
			needed[v.Buffer], found = true, found || v.Region == program.Input && v.Name == field
		}
		return found
	}
	found := need(p.Outputs)
	for _, instr := range slices.Backward(p.Instrs) {
		if slices.ContainsFunc(instr.Out, func(v program.Value) bool { return needed[v.Buffer] }) && need(instr.In) {
			return true
		}
	}
	return found
}

// Growth gives how much longer each axis of the output is for the large input. It is nil if the number of axes changes.
func (t *Trace) Growth() []int {
	small, large := t.Small.Outputs[0].Shape, t.Large.Outputs[0].Shape
	if len(small) != len(large) {
		return nil
	}
	growth := make([]int, len(small))
	for axis := range growth {
		growth[axis] = large[axis] - small[axis]
	}
	return growth
}

func lower(m *model.Model, dataset string, fields Fields, faults *schema.Faults) *program.Program {
	p, _ := Lower(m, dataset, fields, nil, faults)
	return p
}

// Lower gives one program of a Trace, whose outputs are those of some layers, or with none of the last. It also gives what the
// fields must hold.
func Lower(m *model.Model, dataset string, fields Fields, layers []int, faults *schema.Faults) (*program.Program, []model.Range) {
	g := autodiff.New()
	batch := model.Batch{Graph: g, Dataset: dataset, Fields: map[string]*autodiff.Node{}, State: inferenceState{g}}
	for name, t := range fields {
		batch.Fields[name] = leaf(g, name, program.Input, t)
	}
	net := m.Build(batch, faults)
	if len(faults.Errors()) > 0 {
		return nil, nil
	}
	outputs := net.Outputs(layers)
	for i, output := range outputs {
		outputs[i] = output.Cast(tensor.Float32)
	}
	return g.Lower("inference", outputs...), net.Ranges
}

func leaf(g *autodiff.Graph, name string, region program.Region, t tensor.Type) *autodiff.Node {
	return g.Leaf(program.Value{Buffer: &program.Buffer{Name: name, Region: region, DType: t.DType, Len: t.Shape.Size()}, Shape: t.Shape})
}

// inferenceState is the model.StateProvider of a model that never runs.
type inferenceState struct{ graph *autodiff.Graph }

func (s inferenceState) Weight(w *model.Weight) *autodiff.Node {
	return leaf(s.graph, w.Name, program.State, tensor.Type{DType: tensor.Float32, Shape: w.Shape})
}

func (inferenceState) Step() (step, place *autodiff.Node) { return nil, nil } // Only training has steps.

func (inferenceState) Stage(string) int { return 0 }
