package pipeline

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/objective"
	"github.com/pipe/pipe/pipeline/internal/report"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// A preview ends at the first of these limits.
const (
	previewSamples = 2048
	previewValues  = 1 << 20          // of outputs
	previewTime    = time.Second      // after which it starts no more batches
	previewTimeout = 30 * time.Second // after which it gives up
)

// preview is a few of a dataset's predictions, for the report.
type preview struct {
	objective.Pairing
	phase         *step.Phase
	names         []string // of the target's classes, where known
	target, image int      // among the fields; image is -1 unless the output is a mask
}

// predictionSection never fails a run that has done its work: it says what went wrong instead.
func (j *job) predictionSection(ctx context.Context) report.Section {
	p := j.choosePreview()
	if p == nil {
		return report.Section{}
	}
	section := report.Section{Title: "Sample predictions"}
	predictions, err := p.run(ctx, &train.Run{Mesh: j.Mesh, Data: j.session.Data, Log: hclog.NewNullLogger()})
	if err == nil && len(predictions) > 0 && p.image >= 0 {
		section.Pictures, err = report.Masks(predictions)
	}
	switch {
	case err != nil:
		section.Text = fmt.Sprintf("None could be made: %v.", err)
		return section
	case len(predictions) == 0:
		return report.Section{}
	case p.Classes:
		section.Confusion = report.Confuse(predictions, p.names, p.Ignore)
	default:
		section.Charts = []report.Chart{report.Scatter(predictions)}
	}
	section.Text = fmt.Sprintf("These come from the first %d samples of data.%s.", len(predictions), p.phase.Name)
	if p.image >= 0 {
		section.Text += " Each class but the first has a colour, and the table counts pixels."
	}
	return section
}

// choosePreview gives nil if there is nothing to compare the output with, or if a program would have to be started.
func (j *job) choosePreview() *preview {
	if j.objective == nil {
		return nil
	}
	pairing, ok := j.objective.Pairing()
	for _, name := range []string{step.Validation, step.Test, step.Train} {
		if phase := j.Mesh.Phase(name); ok && phase != nil && !j.readsCommand(name) {
			return j.newPreview(phase, pairing)
		}
	}
	return nil
}

func (p *Plan) readsCommand(dataset string) bool {
	if dataset == step.Validation && p.spec.splits() {
		dataset = step.Train
	}
	return p.spec.Data.named(dataset).Source.Kind == "command"
}

func (p *Plan) newPreview(phase *step.Phase, pairing objective.Pairing) *preview {
	output, names := phase.Output[1:], make([]string, len(phase.Fields))
	v := &preview{Pairing: pairing, phase: phase, target: -1, image: -1}
	for i, field := range phase.Fields {
		names[i] = field.Name
		shape := field.Type.Shape
		fits := shape.Size() == output.Size() || pairing.Classes && shape.Size()*output.Last() == output.Size()
		if fits && v.target < 0 && slices.Contains(pairing.Targets, field.Name) {
			v.target = i
		}
	}
	// With a target for each channel, a sample has no one class.
	if v.target < 0 || output.Last() > 1 && p.spec.Loss[0].Kind == "binary_cross_entropy" {
		return nil
	}
	if target := names[v.target]; target == "label" || target == "mask" {
		v.names = p.classes()
	}
	input := slices.Index(names, p.model.InputField(phase.Name, names, new(schema.Faults)))
	if pairing.Classes && len(output) == 3 && input >= 0 && len(phase.Fields[input].Type.Shape) == 3 {
		v.image = input
	}
	return v
}

func (p *preview) run(ctx context.Context, run *train.Run) ([]report.Prediction, error) {
	ctx, cancel := context.WithTimeout(ctx, previewTimeout)
	defer cancel()
	reader, err := run.Read(ctx, p.phase.Name, stages.Options{Passes: 1})
	if err != nil {
		return nil, err
	}
	defer reader.Close()

	// A mesh may call next and keep on different goroutines, so each has a list of its own.
	var predictions []report.Prediction
	var outputs []tensor.Tensor
	start, most := time.Now(), min(max(previewValues/p.phase.Output[1:].Size(), 4), previewSamples)
	next := func(ctx context.Context) (*stages.Batch, error) {
		if len(predictions) == most || len(predictions) > 0 && time.Since(start) > previewTime {
			return nil, nil
		}
		batch, err := reader.Next(ctx)
		for i := 0; batch != nil && i < batch.Size && len(predictions) < most; i++ {
			predictions = append(predictions, p.sample(run.Data[p.phase.Name], batch, i))
		}
		return batch, err
	}
	keep := func(indices []int, output tensor.Tensor) error {
		for i := range min(len(indices), most-len(outputs)) {
			outputs = append(outputs, output.Row(i).Clone())
		}
		return nil
	}
	if err := run.Mesh.Run(ctx, run.Mesh.Preview(p.phase), next, keep); err != nil {
		return nil, err
	}
	for i, output := range outputs {
		predictions[i].Output = output
	}
	return predictions, nil
}

// sample copies what a prediction needs from a batch.
func (p *preview) sample(data *stages.Dataset, batch *stages.Batch, i int) report.Prediction {
	s := report.Prediction{Name: filepath.Base(data.SampleName(batch.Indices[i]))}
	s.Target = train.Scaled(data.Fields()[p.target], batch.Fields[p.target].Row(i)).As(tensor.Float32)
	if p.image >= 0 {
		s.Image = train.Scaled(data.Fields()[p.image], batch.Fields[p.image].Row(i)).Clone()
	}
	return s
}
