package step

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/program/passes"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/objective"
	"github.com/pipe/pipe/schema"
)

type node = *autodiff.Node

// builder makes one graph. It is the model's StateProvider.
type builder struct {
	job     *Job
	state   *State
	stageOf map[string]int // of each layer
	g       *autodiff.Graph
	leaves  map[*Entry]node
	trains  bool // whether the graph's batch is one of the training set
}

func (c *Compiled) newBuilder() *builder {
	return &builder{job: &c.Job, state: &c.State, stageOf: c.stageOf, g: autodiff.New(), leaves: map[*Entry]node{}}
}

func floats(shape ...int) tensor.Type  { return tensor.Type{DType: tensor.Float32, Shape: shape} }
func doubles(shape ...int) tensor.Type { return tensor.Type{DType: tensor.Float64, Shape: shape} }

func (b *builder) leaf(e *Entry) node {
	if b.leaves[e] == nil {
		b.leaves[e] = b.g.Leaf(e.Value)
	}
	return b.leaves[e]
}

func (b *builder) Stage(layer string) int { return b.stageOf[layer] }

func (b *builder) weightEntry(w *model.Weight) *Entry {
	return b.state.declareLike(w, w.Name, Weight, b.Stage(w.Layer), true)
}

func (b *builder) Weight(w *model.Weight) node {
	e := b.weightEntry(w)
	if b.trains {
		e = b.trainedEntry(w)
	}
	if b.leaves[e] == nil && w.Trainable {
		b.leaves[e] = b.g.Variable(e.Value)
	}
	return b.leaf(e)
}

func (b *builder) Step() (step, place node) { return b.fromHost(StepNumber), b.fromHost(SamplePlace) }

func (b *builder) fromHost(name string) node { return b.leaf(b.hostScalar(name)) }

func (b *builder) hostScalar(name string) *Entry {
	return b.state.declare(name, Constant, program.Everywhere, tensor.Type{DType: tensor.Int32})
}

func (b *builder) constant(name string, values []float32) node {
	return b.leaf(b.state.declare("constant/"+name, Constant, program.Everywhere, floats(len(values)), values...))
}

// counter declares a scalar of the last stage, where the loss is known.
func (b *builder) counter(name string, t tensor.Type, initial ...float32) *Entry {
	return b.state.declare(name, Counter, b.job.Settings.Stages-1, t, initial...)
}

// atEnd makes what follows run on the last stage.
func (b *builder) atEnd(purpose string) {
	b.g.Origin = program.Origin{Layer: purpose, Stage: b.job.Settings.Stages - 1}
}

// atLayer makes what follows run on a layer's stage, on the way to the last stage or on the way back.
func (b *builder) atLayer(layer string, back bool) {
	b.g.Origin = program.Origin{Layer: layer, Stage: b.Stage(layer), Backward: back}
}

// forward is one batch, run through the model and measured.
type forward struct {
	net     *model.Net
	faults  *schema.Faults
	samples int
	loss    node
	tallies []objective.Tally
}

func (b *builder) forward(in Input, batch BatchShape, faults *schema.Faults) *forward {
	size := batch.Size
	b.trains = in.Name == Train
	c := model.Batch{Graph: b.g, Dataset: in.Name, Classes: in.Classes, Training: b.trains, State: b}
	if in.Fields != nil {
		c.Fields = map[string]node{}
	}
	for _, field := range in.FieldsAt(batch.Length) {
		shape := slices.Concat(tensor.Shape{size}, field.Type.Shape)
		buffer := &program.Buffer{Name: field.Name, Region: program.Input, DType: field.Type.DType, Len: shape.Size(), Offset: field.Offset}
		c.Fields[field.Name] = b.scaled(b.g.Leaf(program.Value{Buffer: buffer, Shape: shape}), field)
	}
	f := &forward{net: b.job.Model.Build(c, faults), faults: faults, samples: size}
	b.atEnd("output")
	if in.Name != Predict {
		f.loss, f.tallies = b.job.Objective.Build(f.net, size, b.constant, faults)
	}
	return f
}

// compile makes the routine for one batch. It gives nil after a fault.
func (c *Compiled) compile(phase *Phase, shape BatchShape, faults *schema.Faults) Routine {
	b := c.newBuilder()
	f := b.forward(phase.Input, shape, faults)
	if len(faults.Errors()) > 0 {
		return nil
	}
	if len(phase.Routines) == 0 {
		phase.Ranges, phase.Output = f.net.Ranges, f.net.Output().Shape
		phase.Inputs, phase.Targets = f.fieldsRead(phase.Input)
	}
	heads := []node{f.net.Output()}
	if phase.Name == Predict && phase.PreviewOf == "" {
		heads = f.net.Outputs(c.Job.Outputs)
	}
	if shape.Size == phase.Sizes[0] {
		phase.SampleOutputs = append(phase.SampleOutputs, sampleShapes(heads, shape.Size))
	}

	if phase.Name == Train {
		b.checkTrainable(f)
	}
	if c.Job.CheckOnly {
		return Routine{}
	}

	var outputs []node
	if phase.Name == Predict {
		outputs = append(outputs, flatten(heads))
	}
	if sums := b.measurements(f); phase.Name == Train {
		if err := b.backward(f, sums); err != nil {
			faults.Errorf(schema.Place{}, "%v", err)
			return nil
		}
		c.endStep(b, phase, sums)
	} else if phase.PreviewOf == "" {
		b.addToTotals(phase, sums, b.g.Scalar(1))
	}
	return c.batchRoutine(b.g.Lower(fmt.Sprintf("%s, %v", phase.Name, shape), outputs...), phase, b.optimizations(phase))
}

// sampleShapes gives nil for an output that has no row for each sample.
func sampleShapes(outputs []node, samples int) (shapes []tensor.Shape) {
	for _, output := range outputs {
		if shapes = append(shapes, nil); len(output.Shape) > 0 && output.Shape[0] == samples {
			shapes[len(shapes)-1] = append(tensor.Shape{}, output.Shape[1:]...)
		}
	}
	return shapes
}

func flatten(outputs []node) node {
	if len(outputs) == 1 {
		return outputs[0].Cast(tensor.Float32)
	}
	rows := make([]node, len(outputs))
	for i, output := range outputs {
		rows[i] = output.Cast(tensor.Float32).Reshape(output.Shape[0], output.Shape[1:].Size())
	}
	return autodiff.Concat(-1, rows...)
}

func (b *builder) optimizations(phase *Phase) passes.Options {
	o := passes.Options{Target: b.job.Target, Half: b.job.Settings.Half, Recompute: b.job.Settings.Recompute}
	if b.job.Settings.StochasticRounding != nil && phase.Name == Train {
		o.StochasticRounding = &passes.StochasticRounding{Key: *b.job.Settings.StochasticRounding, Step: b.hostScalar(StepNumber).Value, Place: b.hostScalar(SamplePlace).Value}
	}
	return o
}
