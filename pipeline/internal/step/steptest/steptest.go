// Package steptest trains a small model on the reference ops, with no device and no input pipeline, for the tests of the
// packages that build a step.
package steptest

import (
	"errors"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/reference"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/objective"
	"github.com/pipe/pipe/pipeline/internal/optimizer"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// Data holds each field of a dataset, with the samples along axis 0.
type Data map[string]tensor.Tensor

// Trainer is a compiled step, with the State of each stage.
type Trainer struct {
	Compiled *step.Compiled
	Warnings []schema.Fault

	t      testing.TB
	data   Data
	states [][]byte
}

// New is Compile for a spec that must be sound.
func New(t testing.TB, spec string, data Data, settings step.Settings, sizes ...int) *Trainer {
	t.Helper()
	trainer, err := Compile(t, spec, data, settings, sizes...)
	if err != nil {
		t.Fatal(err)
	}
	return trainer
}

// Compile compiles a spec's model, loss, metrics and optimizer for batches of the given sizes, the largest first.
func Compile(t testing.TB, spec string, data Data, settings step.Settings, sizes ...int) (*Trainer, error) {
	var sections struct {
		Model     model.Spec                                      `spec:"model"`
		Loss      schema.List[schema.Component[objective.Loss]]   `spec:"loss"`
		Metrics   schema.List[schema.Component[objective.Metric]] `spec:"metrics"`
		Optimizer schema.Component[optimizer.Kind]                `spec:"optimizer" default:"{sgd: 1}"`
	}
	var faults schema.Faults
	catalog := schema.Catalog{model.Kinds, objective.Losses, objective.Metrics, optimizer.Kinds, optimizer.Schedules}
	schema.LoadText("spec.yaml", []byte(spec), &sections, catalog, nil, &faults)

	input := step.Input{Name: step.Train, Sizes: sizes}
	for _, name := range slices.Sorted(maps.Keys(data)) {
		input.Fields = append(input.Fields, stages.Field{Name: name, Type: data[name].Row(0).Type, Offset: input.SlotBytes})
		input.SlotBytes += tensor.Align(len(data[name].Data))
	}
	settings.Accumulate, settings.Replicas, settings.Stages = max(settings.Accumulate, 1), 1, max(settings.Stages, 1)
	compiled := step.Compile(step.Job{
		Model: model.New(&sections.Model, 0, nil, &faults), Objective: objective.New(sections.Loss, sections.Metrics, &faults),
		Optimizer: new(sections.Optimizer.Value.Rule()), Inputs: []step.Input{input}, Settings: settings,
	}, &faults)
	if compiled == nil {
		var err error
		for _, fault := range faults.Errors() {
			err = errors.Join(err, fault)
		}
		return nil, err
	}
	r := &Trainer{Compiled: compiled, Warnings: faults.Warnings(), t: t, data: data}
	for _, region := range compiled.State.Regions {
		r.states = append(r.states, tensor.Alloc(region.Bytes))
	}
	for _, e := range compiled.State.Entries {
		r.Set(e.Name, tensor.Bytes(e.Initial))
	}
	for _, w := range compiled.Job.Model.Weights {
		for _, e := range compiled.State.Copies(w) {
			r.Set(e.Name, w.Initial().Data)
		}
	}
	return r, nil
}

// Set overwrites an entry of State, if there is one of that name.
func (r *Trainer) Set(name string, data []byte) {
	for stage, state := range r.states {
		if e := r.Compiled.State.Find(name); e != nil && e.On(stage) {
			copy(state[e.Offset:][:e.Bytes()], data)
		}
	}
}

// Get gives a copy of an entry of State.
func (r *Trainer) Get(name string) []float64 {
	r.t.Helper()
	e := r.Compiled.State.Find(name)
	if e == nil {
		r.t.Fatalf("State has no %s", name)
		return nil
	}
	stored := e.In(&[program.Regions][]byte{program.State: r.states[max(e.Stage, 0)]})
	return tensor.View[float64](stored.Clone().As(tensor.Float64).Data)
}

// Measure gives a loss or a metric over all the steps so far.
func (r *Trainer) Measure(number int) float64 { return r.Values(number).Value }

// Values is Measure with all that the metric reports.
func (r *Trainer) Values(number int) objective.Values {
	total := r.Compiled.Phase(step.Train).Totals[number]
	return total.Finish(r.Get(total.Sum.Name), r.Get(total.Weight.Name)[0])
}

// Step takes one step, on consecutive batches of the given sizes from sample first on.
func (r *Trainer) Step(first int, sizes ...int) {
	for stage, region := range r.Compiled.State.Regions {
		clear(r.states[stage][region.Pending.Offset:][:region.Pending.Size])
	}
	phase, place := r.Compiled.Phase(step.Train), 0
	for i, size := range sizes {
		slot := tensor.Alloc(phase.SlotBytes)
		for _, field := range phase.Fields {
			copy(slot[field.Offset:], r.data[field.Name].Data[(first+place)*field.Type.Bytes():][:size*field.Type.Bytes()])
		}
		r.Set(step.BatchPlace, tensor.Bytes([]int32{int32(i)}))
		r.Set(step.SamplePlace, tensor.Bytes([]int32{int32(place)}))
		r.run(phase.Routines[step.BatchShape{Size: size}], slot)
		place += size
	}
	r.run(r.Compiled.Update, nil)
}

func (r *Trainer) run(routine step.Routine, slot []byte) {
	if _, err := reference.RunPieces(routine, r.states, slot); err != nil {
		r.t.Fatal(err)
	}
}

// Near reports whether two lists of numbers agree to a tolerance, which is relative for numbers above 1.
func Near(got, want []float64, tolerance float64) bool {
	return slices.EqualFunc(got, want, func(g, w float64) bool { return math.Abs(g-w) <= tolerance*max(1, math.Abs(w)) })
}
