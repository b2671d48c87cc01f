package run

import (
	"context"
	"path/filepath"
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
	target, image int // among the fields; image is -1 unless the output is a mask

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
	pairing, paired := p.Objective.Pairing()
	names := []string{step.Validation, step.Test, step.Train}
	at := slices.IndexFunc(names, func(name string) bool { return trainer.Programs.Phase(name) != nil && !p.Spec.Reads(name, "command") })
	if !paired || at < 0 {
		return nil
	}
	s := newSampler(p, trainer.Programs.Phase(names[at]), pairing)
	if s == nil {
		return nil
	}
	samples := &report.Samples{Dataset: names[at]}
	if pairing.Classes {
		var classes []string
		if target := s.phase.Fields[s.target].Name; target == "label" || target == "mask" {
			classes = p.Classes()
		}
		samples.Confusion = report.NewConfusion(classes, pairing.Ignore)
	}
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

// predict adds one pass to samples, or its first batches if there is a limit other than 0.
func (s *sampler) predict(ctx context.Context, trainer *train.Run, limit int, samples *report.Samples) error {
	enough := func(_ int) bool { return false }
	if samples.Confusion == nil {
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
			s.waiting = append(s.waiting, s.sample(trainer.Data[s.phase.Name], batch, i, taken+i < report.MaxMasks))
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

// sample copies what a prediction needs from a batch. Only one that may be drawn needs its image and its name.
func (s *sampler) sample(data *stages.Dataset, batch *stages.Batch, i int, drawn bool) (p report.Prediction) {
	p.Target = train.Scaled(s.phase.Fields[s.target], batch.Fields[s.target].Row(i)).As(tensor.Float32)
	if s.image >= 0 && drawn {
		p.Name = filepath.Base(data.SampleName(batch.Indices[i]))
		p.Image = train.Scaled(s.phase.Fields[s.image], batch.Fields[s.image].Row(i)).Clone()
	}
	return p
}
