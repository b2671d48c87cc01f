package predict

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/objective"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/stages"
)

// Forward gives each head's outputs for a batch. It is given the dataset's fields, or with tiles only the model's input.
type Forward func(ctx context.Context, fields []tensor.Tensor) ([]tensor.Tensor, error)

// Through gives the outputs of a model that is called directly, on batches of up to so many samples of the same shapes.
// The dataset must be in the source's order, and any batches that it has must be of one sample.
func (j *Job) Through(forward Forward, batchSize int, log hclog.Logger) Outputs {
	return func(ctx context.Context, o stages.Options, logits bool, to Sink) error {
		o.Passes, o.Logger = 1, log
		to, err := j.unscaled(to)
		if err != nil {
			return err
		}
		samples, err := j.model.Data.Open(ctx, o)
		if err != nil {
			return err
		}
		defer samples.Close()
		c := &caller{job: j, forward: forward, logits: logits, to: to, input: j.inputIndex()}
		for {
			next, err := samples.Next(ctx)
			switch {
			case errors.Is(err, io.EOF):
				return c.flush(ctx)
			case err != nil && ctx.Err() == nil && !storage.IsMachineError(err):
				return usage.Wrap(err) // An input cannot be read.
			case err != nil:
				return err
			}
			fields := slices.Clone(next.Fields)
			for i := 0; j.model.Data.BatchSize() > 0 && i < len(fields); i++ {
				fields[i] = fields[i].Row(0)
			}
			if err := c.add(ctx, next.Indices[0], fields, batchSize); err != nil {
				return err
			}
		}
	}
}

func (j *Job) inputIndex() int {
	return slices.IndexFunc(j.model.Data.Fields(), func(field stages.Field) bool { return field.Name == j.model.Input.Name })
}

// caller stacks samples into batches, and runs their tasks.
type caller struct {
	job     *Job
	forward Forward
	logits  bool
	to      Sink
	input   int

	indices []int
	batch   []tensor.Tensor
}

func (c *caller) add(ctx context.Context, index int, fields []tensor.Tensor, batchSize int) error {
	if c.job.spec.Tile != nil {
		t, err := c.job.tiled(index, fields[c.input], c.logits)
		if err != nil {
			return usage.Errorf("sample %s %w", c.job.model.Data.SampleName(index), err)
		}
		return c.run(ctx, t, []int{index})
	}
	alike := func(stacked, sample tensor.Tensor) bool { return stacked.Shape[1:].Equal(sample.Shape) }
	if len(c.indices) == batchSize || !slices.EqualFunc(c.batch, fields, alike) {
		if err := c.flush(ctx); err != nil {
			return err
		}
		for _, f := range fields {
			c.batch = append(c.batch, tensor.Tensor{Type: tensor.Type{DType: f.DType, Shape: slices.Concat(tensor.Shape{0}, f.Shape)}})
		}
	}
	for i, f := range fields {
		c.batch[i].Shape[0], c.batch[i].Data = c.batch[i].Shape[0]+1, append(c.batch[i].Data, f.Data...)
	}
	c.indices = append(c.indices, index)
	return nil
}

func (c *caller) flush(ctx context.Context) error {
	indices, batch := c.indices, c.batch
	if c.indices, c.batch = nil, nil; len(indices) == 0 {
		return nil
	}
	return c.run(ctx, c.job.flipped(&wholeBatch{batch}, c.input), indices)
}

func (c *caller) run(ctx context.Context, t task, indices []int) (err error) {
	var outputs []tensor.Tensor
	for pass := range t.passes() {
		if outputs, err = c.forward(ctx, t.input(pass)); err != nil {
			name := c.job.model.Data.SampleName(indices[0])
			if len(indices) > 1 {
				name += " to " + c.job.model.Data.SampleName(indices[len(indices)-1])
			}
			return fmt.Errorf("sample %s: %w", name, err)
		}
		outputs = t.join(pass, outputs)
	}
	return eachRow(indices, outputs, c.to)
}

// Answer is one head's prediction for a sample. Its tensors are valid only during the call that is given it.
type Answer struct {
	Head
	// Result has been through the ops, and Logits has not. Either has no data if it is unknown, and Logits also if the head is
	// no classifier.
	Result, Logits tensor.Tensor
}

// Each gives the answers for each sample of one pass, and with a path also saves them as Write does.
func (j *Job) Each(ctx context.Context, outputs Outputs, path string, classes []string, log hclog.Logger, to func(sample string, answers []Answer) error) (err error) {
	var file writer[[]prediction] = headWriters{}
	if path != "" {
		if file, err = j.newWriter(path, classes); err != nil {
			return err
		}
	} else {
		j.format.hasEmptyCells = true // Every sample keeps its row.
	}
	_, err = j.save(ctx, outputs, func(row []prediction) error {
		answers := make([]Answer, len(row))
		for i, p := range row {
			answers[i].Head = j.heads[i].Head
			if !p.hasNaN || p.unknown == nil || slices.Contains(p.unknown, false) {
				answers[i].Result = p.result
			}
			if j.heads[i].Link != objective.Identity && !j.heads[i].decides && !p.hasNaN {
				answers[i].Logits = p.output
			}
		}
		if err := to(row[0].sample, answers); err != nil {
			return err
		}
		return file.write(row)
	}, log)
	return file.finish(err)
}

// SourceBytes is the size of the job's samples before any op, as far as that is known.
func (j *Job) SourceBytes() int { return j.model.Data.SourceBytes() }
