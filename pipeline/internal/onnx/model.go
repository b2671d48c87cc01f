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

	"github.com/pipe/pipe/internal/preprocessing"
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

	// Before makes the fields from raw inputs. After is applied to the field that OutputField names.
	Before preprocessing.Pipeline
	After  []preprocessing.Step
}

// OutputField is what the steps After a model call its output.
const OutputField = outputName

// File is an encoded model, with the types of one sample's inputs and output. The element type of text is tensor.Invalid.
type File struct {
	Data   []byte
	Inputs []Input
	Output tensor.Type
}

// Input is one of a File's.
type Input struct {
	Name string
	Type tensor.Type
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

// Encode gives an ONNX file. Its errors name what ONNX cannot express. The metadata may describe the graph's inputs.
func (m *Model) Encode(name string, weights map[string]tensor.Tensor, metadata func([]Input) (map[string]string, error)) (*File, error) {
	g := &graph{fields: m.fields, weights: weights, values: map[*program.Buffer]value{}, prepared: map[string]value{}, layer: "input"}
	for _, source := range m.Before.Sources {
		g.prepared[source.Field] = g.source(source)
	}
	if g.follow(m.Before.Steps, g.prepared); g.err != nil {
		return nil, g.err
	}
	results := map[string]value{outputName: g.program(m.small, m.large)}
	if g.layer = outputName; g.err == nil {
		g.follow(m.After, results)
	}
	if g.err != nil {
		return nil, g.err
	}
	output := results[outputName]
	g.nodes = append(g.nodes, nodeProto("Identity", []string{output.name}, outputName))

	file := &File{Output: sampleOf(output.Type)}
	for _, v := range g.declared {
		file.Inputs = append(file.Inputs, Input{v.name, sampleOf(v.Type)})
	}
	texts, err := metadata(file.Inputs)
	if err != nil {
		return nil, err
	}
	var entries []message
	for _, key := range slices.Sorted(maps.Keys(texts)) {
		entries = append(entries, entryProto(key, texts[key]))
	}
	file.Data = modelProto(graphProto(name, g.nodes, g.initializers, g.inputs(), valueInfoProto(outputName, output.Type, false)), entries, g.usesML)
	if len(file.Data) > math.MaxInt32 {
		return nil, errors.New("the weights are larger than the 2 GiB that an ONNX file can hold")
	}
	return file, nil
}

// program translates the same program for two sizes of batch, and gives its output.
func (g *graph) program(small, large *program.Program) value {
	for i, instr := range small.Instrs {
		if g.translate(instr, large.Instrs[i]); g.err != nil {
			g.err = fmt.Errorf("in %s, %w", instr.Layer, g.err)
			return value{}
		}
	}
	return g.read(small.Outputs[0], large.Outputs[0])
}

func sampleOf(batch tensor.Type) tensor.Type {
	return tensor.Type{DType: batch.DType, Shape: append(tensor.Shape{}, batch.Shape[min(1, len(batch.Shape)):]...)}
}
