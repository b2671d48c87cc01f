package run

import (
	"context"
	"path/filepath"
	"slices"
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

// Sampling ends at the first of these limits.
const (
	maxSamples      = 2048
	maxSampleValues = 1 << 20          // of outputs
	sampleTime      = time.Second      // after which it starts no more batches
	sampleTimeout   = 30 * time.Second // after which it gives up
)

// sampler predicts the first samples of a dataset, for the report.
type sampler struct {
	phase         *step.Phase
	target, image int // among the fields; image is -1 unless the output is a mask
}

// sampleSome predicts a few samples that have targets, of the validation set if it can. It gives nil if there is nothing
// to compare the output with. It passes over a dataset that a command makes, so that a report starts no program.
func sampleSome(ctx context.Context, p *spec.Plan, trainer *train.Run) *report.Samples {
	if p.Objective == nil {
		return nil
	}
	pairing, paired := p.Objective.Pairing()
	names := []string{step.Validation, step.Test, step.Train}
	at := slices.IndexFunc(names, func(name string) bool { return trainer.Programs.Phase(name) != nil && p.SourceKind(name) != "command" })
	if !paired || at < 0 {
		return nil
	}
	s := newSampler(p, trainer.Programs.Phase(names[at]), pairing)
	if s == nil {
		return nil
	}
	samples := &report.Samples{Dataset: names[at], Classifies: pairing.Classes, Ignore: pairing.Ignore}
	if target := s.phase.Fields[s.target].Name; target == "label" || target == "mask" {
		samples.Classes = p.Classes()
	}
	// This trainer logs nothing, since the run has already warned of any sample that cannot be read.
	quiet := &train.Run{Programs: trainer.Programs, Mesh: trainer.Mesh, Data: trainer.Data, Log: hclog.NewNullLogger()}
	samples.Predictions, samples.Err = s.predict(ctx, quiet)
	return samples
}

// newSampler finds the target among a phase's fields. It gives nil if there is none.
func newSampler(p *spec.Plan, phase *step.Phase, pairing objective.Pairing) *sampler {
	output, names := phase.Output[1:], make([]string, len(phase.Fields))
	s := &sampler{phase: phase, target: -1, image: -1}
	for i, field := range phase.Fields {
		names[i] = field.Name
		shape := field.Type.Shape
		fits := shape.Size() == output.Size() || pairing.Classes && shape.Size()*output.Last() == output.Size()
		if fits && s.target < 0 && slices.Contains(pairing.Targets, field.Name) {
			s.target = i
		}
	}
	// With a target for each channel, a sample has no one class.
	if s.target < 0 || output.Last() > 1 && p.Spec.Loss[0].Kind == "binary_cross_entropy" {
		return nil
	}
	input := slices.Index(names, p.Model.InputField(phase.Name, names, new(schema.Faults)))
	if pairing.Classes && len(output) == 3 && input >= 0 && len(phase.Fields[input].Type.Shape) == 3 {
		s.image = input
	}
	return s
}

func (s *sampler) predict(ctx context.Context, trainer *train.Run) ([]report.Prediction, error) {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	reader, err := trainer.Read(ctx, s.phase.Name, stages.Options{Passes: 1})
	if err != nil {
		return nil, err
	}
	defer reader.Close()

	// A mesh may call next and keep on different goroutines, so each has a list of its own.
	var predictions []report.Prediction
	var outputs []tensor.Tensor
	start, most := time.Now(), min(max(maxSampleValues/s.phase.Output[1:].Size(), 4), maxSamples)
	next := func(ctx context.Context) (*stages.Batch, error) {
		if len(predictions) == most || len(predictions) > 0 && time.Since(start) > sampleTime {
			return nil, nil
		}
		batch, err := reader.Next(ctx)
		for i := 0; batch != nil && i < batch.Size && len(predictions) < most; i++ {
			predictions = append(predictions, s.sample(trainer.Data[s.phase.Name], batch, i))
		}
		return batch, err
	}
	keep := func(indices []int, output tensor.Tensor) error {
		for i := range min(len(indices), most-len(outputs)) {
			outputs = append(outputs, output.Row(i).Clone())
		}
		return nil
	}
	if err := trainer.Mesh.Run(ctx, trainer.Programs.Preview(s.phase), next, keep); err != nil {
		return nil, err
	}
	for i, output := range outputs {
		predictions[i].Output = output
	}
	return predictions, nil
}

// sample copies what a prediction needs from a batch.
func (s *sampler) sample(data *stages.Dataset, batch *stages.Batch, i int) report.Prediction {
	prediction := report.Prediction{Name: filepath.Base(data.SampleName(batch.Indices[i]))}
	prediction.Target = train.Scaled(data.Fields()[s.target], batch.Fields[s.target].Row(i)).As(tensor.Float32)
	if s.image >= 0 {
		prediction.Image = train.Scaled(data.Fields()[s.image], batch.Fields[s.image].Row(i)).Clone()
	}
	return prediction
}
