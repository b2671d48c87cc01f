package run

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/objective"
	"github.com/pipe/pipe/pipeline/internal/report"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// A confusion matrix counts a whole dataset. Sampling for a scatter plot ends at the first of these limits.
const (
	maxSamples      = 2048
	maxSampleValues = 1 << 20          // of outputs
	sampleTime      = time.Second      // after which it starts no more batches
	sampleTimeout   = 30 * time.Second // after which it gives up
)

// sampler predicts the samples of a dataset, for the report.
type sampler struct {
	phase         *step.Phase
	task          report.Task
	target, input int // among the fields; input is -1 unless the report can show it
	present       int // the field that marks what is not padding, or -1

	mu      sync.Mutex // A mesh may take batches and give outputs on different goroutines.
	waiting []report.Prediction
}

// sampleSome predicts samples that have targets with the chosen weights, those of the validation set if it can. It gives
// nil if there is nothing to compare the output with. It passes over a dataset that a command makes, so that a report
// starts no program.
func (r *runner) sampleSome(ctx context.Context) *report.Samples {
	p, trainer := r.plan, r.session.Trainer
	if p.Objective == nil {
		return nil
	}
	names := []string{step.Validation, step.Test, step.Train}
	at := slices.IndexFunc(names, func(name string) bool { return trainer.Programs.Phase(name) != nil && !p.Spec.Reads(name, "command") })
	if at < 0 {
		return nil
	}
	s := newSampler(p, trainer.Programs.Phase(names[at]))
	if s == nil {
		return nil
	}
	samples := report.NewSamples(names[at], s.task)
	// The report reads no more of a dataset than the run has, which also ends one that repeats for ever.
	limits := map[string]int{step.Validation: p.Spec.Train.ValidationBatches, step.Train: r.summary.Steps * r.summary.BatchesPerStep}
	// This trainer logs nothing, since the run has already warned of any sample that cannot be read.
	quiet := &train.Run{Programs: trainer.Programs, Mesh: trainer.Mesh, Data: trainer.Data, Log: hclog.NewNullLogger()}
	if samples.Err = r.predictor.LoadChosen(ctx); samples.Err == nil {
		samples.Err = s.predict(ctx, quiet, limits[names[at]], samples)
	}
	return samples
}

// newSampler finds the target among a phase's fields. It gives nil if there is none.
func newSampler(p *spec.Plan, phase *step.Phase) *sampler {
	if len(phase.Output) == 0 {
		return nil
	}
	output, names := phase.Output[1:], make([]string, len(phase.Fields))
	s := &sampler{phase: phase, target: -1, input: -1}
	s.task = report.Task{Comparison: p.Comparison(len(p.Model.Layers)-1, output.Last()), Output: output}
	for i, field := range phase.Fields {
		names[i] = field.Name
		shape := field.Type.Shape
		fits := shape.Size() == output.Size() || s.task.Link != objective.Identity && shape.Size()*output.Last() == output.Size()
		if fits && s.target < 0 && slices.Contains(s.task.Targets, field.Name) {
			s.target, s.task.Target = i, shape
		}
	}
	if s.target < 0 {
		return nil
	}
	if target := names[s.target]; target == "label" || target == "mask" {
		s.task.Classes = p.Classes()
	}
	if own := p.Findings().ColumnNames(names[s.target], output.Last()); own != nil && len(output) == 1 {
		s.task.Classes = own
	}
	if s.task.Link == objective.Identity {
		s.task.Unscale = p.Unscaler(names[s.target], output)
	}
	s.present = slices.Index(names, stages.Present)
	s.findInput(p, slices.Index(names, p.Model.InputField(phase.Name, names, new(schema.Faults))))
	return s
}

// findInput notes the model's input, if it is text or a picture. A field of two axes is a picture only if it is called one,
// or comes as bytes.
func (s *sampler) findInput(p *spec.Plan, input int) {
	if input < 0 {
		return
	}
	data, field := p.Data[s.phase.Name], s.phase.Fields[input]
	if tokens, ok := data.Tokens(input); ok && field.Type.DType == tensor.Int32 {
		s.input, s.task.Text = input, tokens.Decode
		_, s.task.NextToken = data.Tokens(s.target)
	} else if axes := len(field.Type.Shape); axes == 3 || axes == 4 || axes == 2 && (field.Name == "image" || field.Type.DType == tensor.Uint8) {
		s.input, s.task.Picture = input, true
	}
	if len(s.task.Output) > 2 && len(s.task.Output) != len(field.Type.Shape) { // The output does not lie over it.
		s.task.Picture = false
	}
}

// predict adds one pass to samples, or its first batches if there is a limit other than 0.
func (s *sampler) predict(ctx context.Context, trainer *train.Run, limit int, samples *report.Samples) error {
	enough := func(_ int) bool { return false }
	if s.task.Link == objective.Identity {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, sampleTimeout)
		defer cancel()
		start, most := time.Now(), min(max(maxSampleValues/s.phase.Output[1:].Size(), 4), maxSamples)
		enough = func(taken int) bool { return taken >= most || taken > 0 && time.Since(start) > sampleTime }
	}
	reader, err := trainer.Read(ctx, s.phase.Name, stages.Options{Passes: 1})
	if err != nil {
		return err
	}
	defer reader.Close()

	taken, batches := 0, 0
	next := func(ctx context.Context) (*stages.Batch, error) {
		if enough(taken) {
			return nil, nil
		}
		batch, err := reader.Next(ctx)
		if samples.Whole = batch == nil; batch == nil {
			return nil, err
		}
		if batches++; batches > limit && limit > 0 {
			batch.Release()
			return nil, nil
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		for i := range batch.Size {
			s.waiting = append(s.waiting, s.sample(trainer.Data[s.phase.Name], batch, i))
		}
		taken += batch.Size
		return batch, nil
	}
	keep := func(indices []int, output tensor.Tensor) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		for i, prediction := range s.waiting[:len(indices)] {
			prediction.Output = output.Row(i)
			samples.Add(prediction)
		}
		s.waiting = slices.Delete(s.waiting, 0, len(indices))
		return nil
	}
	return trainer.Mesh.Run(ctx, trainer.Programs.Preview(s.phase), next, keep)
}

// sample copies what a prediction needs from a batch.
func (s *sampler) sample(data *stages.Dataset, batch *stages.Batch, i int) report.Prediction {
	field := func(at int) tensor.Tensor { return train.Scaled(s.phase.Fields[at], batch.Fields[at].Row(i)) }
	p := report.Prediction{Name: data.SampleName(batch.Indices[i]), Target: field(s.target).As(tensor.Float32)}
	if s.input >= 0 {
		p.Input = field(s.input).Clone()
	}
	if s.task.Text != nil && s.present >= 0 {
		if end := slices.Index(batch.Fields[s.present].Row(i).Data, 0); end >= 0 && end < p.Input.Shape.Size() {
			p.Input = tensor.Of(tensor.View[int32](p.Input.Data)[:end], end)
		}
	}
	return p
}
