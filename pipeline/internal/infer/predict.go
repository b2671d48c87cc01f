package infer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/engine"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/predict"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// Predict reads inputs as the run read its own, and gives an answer for each sample. The models of several folds are averaged.
func (l *Loaded) Predict(ctx context.Context, in Inputs) (*result.Predictions, error) {
	first := l.members[0]
	f, err := first.filesOf(ctx, in)
	if err != nil {
		return nil, usage.Wrap(err)
	}
	defer f.release()
	if in.Top < 0 {
		return nil, usage.Errorf("top is %d, but cannot be negative", in.Top)
	}
	var job *predict.Job
	var models []predict.Outputs
	for _, m := range l.members {
		own, outputs, err := m.open(ctx, f, in.Save, l.limits)
		if err != nil {
			return nil, f.explain(blameInput(ctx, err))
		}
		job, models = cmp.Or(job, own), append(models, outputs)
	}
	// A small file may hold a huge picture, so a call waits its turn by its decoded size. Decoding takes a few copies of that.
	// Ordinary calls do not queue behind such ones.
	const copies, ordinaryShare = 3, 64
	if needed := min(copies*len(models)*job.SourceBytes(), l.limits.MostBytes); needed > l.limits.MostBytes/ordinaryShare {
		if err := l.room.Acquire(ctx, int64(needed)); err != nil {
			return nil, err
		}
		defer l.room.Release(int64(needed))
	}

	all, outputs := &result.Predictions{}, models[0]
	if len(models) > 1 {
		outputs = job.Ensemble(models)
	}
	if in.Save != "" {
		all.Saved = job.Paths(in.Save)
		if err := checkSave(all.Saved, in); err != nil {
			return nil, err
		}
	}
	kept := 0
	err = job.Each(ctx, outputs, in.Save, first.signature.Classes, first.model.Plan.Log(), func(sample string, answers []predict.Answer) error {
		if at := len(all.Predictions); at < len(f.names) {
			sample = f.names[at]
		}
		p := first.describe(sample, answers, in)
		all.Predictions = append(all.Predictions, p)
		if kept += 256 + 8*len(p.Output.Data); kept > l.limits.MostBytes && l.limits.MostBytes > 0 {
			return usage.Errorf("the answer would be over the limit of %v; send less at once", schema.Bytes(l.limits.MostBytes))
		}
		return nil
	})
	if err != nil {
		return nil, f.explain(err)
	}
	return all, nil
}

// blameInput marks an error as the caller's, unless the machine or the context is at fault.
func blameInput(ctx context.Context, err error) error {
	if ctx.Err() != nil || storage.IsMachineError(err) || errors.Is(err, engine.ErrClosed) {
		return err
	}
	return usage.Wrap(err)
}

// checkSave makes sure that saving replaces none of the inputs.
func checkSave(paths []string, in Inputs) error {
	for _, path := range paths {
		if err := folder.CheckParents(path); err != nil {
			return usage.Wrap(err)
		}
		saved, err := os.Stat(path)
		for i := 0; err == nil && i < len(in.Paths); i++ {
			input, inputErr := os.Stat(in.Paths[i])
			beside, besideErr := os.Stat(storage.Dir(in.Paths[i]))
			if inputErr == nil && os.SameFile(saved, input) || besideErr == nil && os.SameFile(saved, beside) {
				return usage.Errorf("saving to %s could replace the input %s; choose another place", path, in.Paths[i])
			}
		}
	}
	return nil
}

// open checks the files against the model, and gives its outputs for them.
func (m *member) open(ctx context.Context, f files, save string, limits Limits) (*predict.Job, predict.Outputs, error) {
	data, warnings, err := m.intake.Open(ctx, f.paths)
	if err != nil {
		return nil, nil, err
	}
	if bytes := data.SourceBytes(); bytes > limits.MostBytes && limits.MostBytes > 0 {
		return nil, nil, fmt.Errorf("the samples would take %v, over the limit of %v", schema.Bytes(bytes), schema.Bytes(limits.MostBytes))
	}
	if _, err := data.Measurements(ctx); err != nil {
		return nil, nil, err
	}
	log := m.model.Plan.Log()
	var sourceLog hclog.Logger = log
	if storage.IsHeld(f.paths[0]) { // What a stranger sends is none of the log's business.
		warnings, sourceLog = nil, hclog.NewNullLogger()
	}
	for _, fault := range warnings {
		log.Warn(fault.Message, warning.Key, fault.Name)
	}
	job, forward, err := m.compile(data, save)
	if err != nil {
		return nil, nil, err
	}
	return job, job.Through(forward, limits.MaxBatch, sourceLog), nil
}

// compile checks the predict section against new samples. Where they vary in size, it takes that of the run's own.
func (m *member) compile(data *stages.Dataset, save string) (*predict.Job, predict.Forward, error) {
	section := m.section
	if section.Save = save; len(section.Ops) == 0 && len(section.Outputs) == 0 {
		m.building.Lock()
		section.Ops = m.model.maskOps(save)
		m.building.Unlock()
	}
	plan, fields := m.model.Plan.WithPredict(section), data.Fields()
	var faults schema.Faults
	taken := fields // as the model is given them
	if plan.Tile() != nil {
		if taken = plan.TileInput(fields, &faults).Fields; taken == nil {
			return nil, nil, errors.New(faults.Errors()[0].Message)
		}
	}
	order := make([]int, len(m.inputs))
	for i, input := range m.inputs {
		if order[i] = slices.IndexFunc(taken, func(f stages.Field) bool { return f.Name == input.Name }); order[i] < 0 {
			return nil, nil, fmt.Errorf("the model reads %s, which the inputs do not give", input.Name)
		}
		if t := &taken[order[i]].Type; !t.Shape.Known() && data.Lengths() == nil {
			t.Shape = input.Shape
		}
	}
	var shapes [][]tensor.Shape
	for _, length := range slices.Backward(append(data.Lengths(), 0)[:max(len(data.Lengths()), 1)]) {
		if length > 0 {
			taken = data.FieldsAt(length)
		}
		types := make([]tensor.Type, len(order))
		for i, at := range order {
			types[i] = m.conform(i, taken[at].Type)
		}
		s, err := m.engine.Describe(types)
		if err != nil {
			return nil, nil, m.explainShape(types, err)
		}
		shapes = append(shapes, s.Outputs)
	}
	m.building.Lock()
	defer m.building.Unlock()
	job := plan.PredictJob(data, fields, shapes, &faults)
	if job == nil {
		return nil, nil, errors.New(faults.Errors()[0].Message)
	}
	return job, func(ctx context.Context, batch []tensor.Tensor) ([]tensor.Tensor, error) {
		inputs := make([]tensor.Tensor, len(order))
		for i, at := range order {
			inputs[i] = batch[at]
			inputs[i].Shape = slices.Concat(batch[at].Shape[:1], m.conform(i, tensor.Type{Shape: batch[at].Shape[1:]}).Shape)
		}
		return m.engine.Forward(ctx, inputs)
	}, nil
}

// conform gives a sample the shape of the model's input, if the two differ only in axes of length 1, as a grey picture
// and an array of its pixels do.
func (m *member) conform(input int, t tensor.Type) tensor.Type {
	long := func(s tensor.Shape) tensor.Shape {
		return slices.DeleteFunc(slices.Clone(s), func(n int) bool { return n == 1 })
	}
	if want := m.inputs[input].Shape; long(t.Shape).Equal(long(want)) {
		t.Shape = want
	}
	return t
}

// explainShape says what the run's own samples were like.
func (m *member) explainShape(types []tensor.Type, err error) error {
	for i, t := range types {
		if want := m.inputs[i].Type().Shape; !t.Shape.Equal(want) {
			return fmt.Errorf("after the run's ops %s is %v, where the run's own were %v, and %w", m.inputs[i].Name, t.Shape, want, err)
		}
	}
	return err
}
