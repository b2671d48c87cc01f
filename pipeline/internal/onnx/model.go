// Package onnx writes a model as an ONNX file, as torch.onnx.export does. It translates the model's inference program
// one instruction at a time, and refuses whatever ONNX cannot express. The batch axis is dynamic, so the translation
// reads the programs for two sizes of batch side by side.
package onnx

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/program/passes"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/dynamic"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/schema"
)

// The sizes of the two batches. Neither is 1, since reductions leave out an axis of that length.
const smallBatch, largeBatch = 2, 3

// outputName names the graph's one output.
const outputName = "output"

// Model is a model that has been built for inference.
type Model struct {
	fields       map[string]tensor.Type // of one sample
	small, large *program.Program
}

// Build builds a model on the fields of one sample of a dataset. It gives nil after a fault.
func Build(m *model.Model, dataset string, fields map[string]tensor.Type, faults *schema.Faults) *Model {
	trace := dynamic.TraceModel(m, dataset, dynamic.BatchOf(smallBatch, fields), dynamic.BatchOf(largeBatch, fields), faults)
	if trace == nil {
		return nil
	}
	return newModel(trace, fields)
}

// newModel drops dead instructions, and fuses none, since each must become one of ONNX's operators.
func newModel(trace *dynamic.Trace, fields map[string]tensor.Type) *Model {
	for _, p := range []*program.Program{trace.Small, trace.Large} {
		passes.Optimize(p, passes.Options{Plain: true, Target: target})
	}
	return &Model{fields: fields, small: trace.Small, large: trace.Large}
}

// target has composite ops decomposed, so that each needs no translation of its own.
var target = program.Target{Supports: func(instr *program.Instr) bool {
	_, composite := instr.Op.(program.Composite)
	return !composite
}}

// Reads reports whether the output depends on a field, which is then an input of the graph.
func (m *Model) Reads(field string) bool { return dynamic.Reads(m.small, field) }

// Output is the shape of the output, whose batch axis is Unknown.
func (m *Model) Output() tensor.Shape {
	return dynamic.Type(m.small.Outputs[0], m.large.Outputs[0]).Shape
}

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
