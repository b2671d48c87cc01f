// Package onnx translates a model's inference program into ONNX, one instruction at a time.
//
// Every shape in a program is fixed. To free the batch axis, the translation reads the programs for two sizes of batch
// side by side: whatever differs between them depends on that size.
package onnx

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/program/passes"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/schema"
)

// The sizes of the two batches. Neither is 1, since reductions leave out an axis of that length.
const smallBatch, largeBatch = 2, 3

// outputName names the graph's one output.
const outputName = "output"

// Model is a model that has been built for inference.
type Model struct {
	fields       map[string]tensor.Type
	small, large *program.Program
}

// Build builds a model on the fields of one sample of a dataset. It gives nil after a fault.
func Build(m *model.Model, dataset string, fields map[string]tensor.Type, faults *schema.Faults) *Model {
	built := &Model{fields: fields}
	if built.small = lower(m, dataset, fields, smallBatch, faults); built.small == nil {
		return nil
	}
	if built.large = lower(m, dataset, fields, largeBatch, faults); built.large == nil {
		return nil
	}
	return built
}

// lower gives the program for one batch, with nothing dead in it and nothing fused.
func lower(m *model.Model, dataset string, fields map[string]tensor.Type, size int, faults *schema.Faults) *program.Program {
	l := leaves{autodiff.New()}
	c := model.Batch{Graph: l.Graph, Dataset: dataset, Fields: map[string]*autodiff.Node{}, State: l}
	for name, t := range fields {
		c.Fields[name] = l.leaf(name, program.Input, t.DType, slices.Concat(tensor.Shape{size}, t.Shape))
	}
	net := m.Build(c, faults)
	if len(faults.Errors()) > 0 {
		return nil
	}
	p := l.Lower("inference", net.Output().Cast(tensor.Float32))
	passes.Optimize(p, passes.Options{Plain: true, Target: target})
	return p
}

// target has composite ops decomposed, so that each needs no translation of its own.
var target = program.Target{Supports: func(instr *program.Instr) bool {
	_, composite := instr.Op.(program.Composite)
	return !composite
}}

// leaves is the StateProvider of a model that never runs.
type leaves struct{ *autodiff.Graph }

func (l leaves) leaf(name string, region program.Region, dtype tensor.DType, shape tensor.Shape) *autodiff.Node {
	return l.Leaf(program.Value{Buffer: &program.Buffer{Name: name, Region: region, DType: dtype, Len: shape.Size()}, Shape: shape})
}

func (l leaves) Weight(w *model.Weight) *autodiff.Node {
	return l.leaf(w.Name, program.State, tensor.Float32, w.Shape)
}

func (leaves) Step() (step, place *autodiff.Node) { return nil, nil } // Only training has steps.

func (leaves) Stage(string) int { return 0 }

// Reads reports whether the output depends on a field, which is then an input of the graph.
func (m *Model) Reads(field string) bool {
	holds := func(values []program.Value) bool {
		return slices.ContainsFunc(values, func(v program.Value) bool { return v.Region == program.Input && v.Name == field })
	}
	return holds(m.small.Outputs) || slices.ContainsFunc(m.small.Instrs, func(instr program.Instr) bool { return holds(instr.In) })
}

// Output is the shape of the output, whose batch axis is Unknown.
func (m *Model) Output() tensor.Shape { return free(m.small.Outputs[0], m.large.Outputs[0]).Shape }

// Encode gives the contents of an ONNX file. Its errors name what ONNX cannot express.
func (m *Model) Encode(name string, weights map[string]tensor.Tensor, metadata map[string]string) ([]byte, error) {
	if m.Reads(outputName) {
		return nil, fmt.Errorf("a field is named %s, as the graph's output is; rename the field", outputName)
	}
	g := &graph{fields: m.fields, weights: weights, values: map[*program.Buffer]value{}}
	for i, instr := range m.small.Instrs {
		if g.translate(instr, m.large.Instrs[i]); g.err != nil {
			return nil, fmt.Errorf("in %s, %w", instr.Layer, g.err)
		}
	}
	output := g.read(m.small.Outputs[0], m.large.Outputs[0])
	if g.err != nil {
		return nil, g.err
	}
	g.nodes = append(g.nodes, nodeProto("Identity", []string{output.name}, outputName))

	var entries []message
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		entries = append(entries, entryProto(key, metadata[key]))
	}
	file := modelProto(graphProto(name, g.nodes, g.initializers, g.inputs, valueInfoProto(outputName, output.Type)), entries)
	if len(file) > math.MaxInt32 {
		return nil, errors.New("the weights are larger than the 2 GiB that an ONNX file can hold")
	}
	return file, nil
}
