package predict

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/mesh"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/stages"
)

// Sink takes one sample's output of each head. They are valid during the call, and it may change them.
type Sink func(index int, outputs []tensor.Tensor) error

// Outputs makes one pass over a job's data, and gives the sink each sample's outputs, in the source's order.
// With logits, no head has been reduced to its classes.
type Outputs func(ctx context.Context, o stages.Options, logits bool, to Sink) error

// On gives the outputs of a model on a mesh. Any shuffle still runs, since it decides what a later take keeps, and is undone.
func (j *Job) On(run *train.Run) Outputs {
	return func(ctx context.Context, o stages.Options, logits bool, to Sink) error {
		if !j.model.Data.Shuffles() {
			return j.each(ctx, run, o, logits, nil, to)
		}
		outputs, err := newSorter()
		if err != nil {
			return err
		}
		if err := j.each(ctx, run, o, logits, nil, outputs.add); err != nil {
			return err
		}
		return outputs.each(ctx, to)
	}
}

// OwnBatches reports whether the mesh gets other batches than the dataset's. They take one slot.
func (s *Spec) OwnBatches() bool { return s != nil && (s.Tile != nil || len(s.Flips) > 0) }

// each is Outputs in the order of the stages. The stopwatch may be nil.
func (j *Job) each(ctx context.Context, run *train.Run, o stages.Options, logits bool, watch *stopwatch, to Sink) error {
	o.Passes, o.Logger = 1, run.Log
	to, err := j.unscaled(to)
	if err != nil {
		return err
	}
	phase := run.Programs.Phase(step.Predict)
	var next mesh.Batches
	var sink mesh.Sink
	if j.spec.OwnBatches() {
		f := &feeder{job: j, phase: phase, logits: logits, done: to}
		if err := f.open(ctx, run, o); err != nil {
			return err
		}
		defer f.samples.Close()
		next, sink = f.next, f.join
	} else {
		reader, err := run.Read(ctx, step.Predict, o)
		if err != nil {
			return err
		}
		defer reader.Close()
		next, sink = reader.Next, func(indices []int, output tensor.Tensor) error { return eachRow(indices, j.split(output), to) }
	}
	if watch != nil {
		next, sink = watch.wrap(next, sink)
	}
	if err := run.Mesh.Run(ctx, phase, next, sink); err != nil {
		return err
	}
	return run.CheckNumerics(phase)
}

func eachRow(indices []int, outputs []tensor.Tensor, to Sink) error {
	row := make([]tensor.Tensor, len(outputs))
	for i, index := range indices {
		for head, output := range outputs {
			row[head] = output.Row(i)
		}
		if err := to(index, row); err != nil {
			return err
		}
	}
	return nil
}

// split undoes the joining of several heads into one vector for each sample.
func (j *Job) split(output tensor.Tensor) []tensor.Tensor {
	if len(j.heads) == 1 {
		return []tensor.Tensor{output}
	}
	length := 0 // which of the padded lengths the batch has
	for ; length < len(j.heads[0].Shapes)-1; length++ {
		size := 0
		for _, h := range j.heads {
			size += h.Shapes[length].Size()
		}
		if size == output.Shape[1] {
			break
		}
	}
	outputs, from := make([]tensor.Tensor, len(j.heads)), 0
	for i, h := range j.heads {
		outputs[i] = tensor.New(tensor.Float32, slices.Concat(output.Shape[:1], h.Shapes[length])...)
		for sample := range output.Shape[0] {
			copy(outputs[i].Row(sample).Float32s(), output.Row(sample).Float32s()[from:])
		}
		from += h.Shapes[length].Size()
	}
	return outputs
}

// unscaled gives a sink that first brings the main head back to its target's units.
func (j *Job) unscaled(to Sink) (Sink, error) {
	if j.model.Unscaler == nil {
		return to, nil
	}
	unscale, main := j.model.Unscaler(), slices.Index(j.heads, j.main())
	if unscale == nil {
		return nil, fmt.Errorf("predict.unscale: the output's channels are not those that normalize measured on %q", j.spec.Unscale)
	}
	return func(index int, outputs []tensor.Tensor) error {
		unscale(outputs[main].Float32s())
		return to(index, outputs)
	}, nil
}

// feeder gives the mesh the passes of tasks in place of batches.
type feeder struct {
	job     *Job
	phase   *step.Phase
	logits  bool
	samples *stages.Iterator
	slot    stages.Slot
	done    Sink

	batch   *stages.Batch // of the dataset
	used    int           // of its samples
	current *queuedTask

	mu      sync.Mutex // On a mesh, outputs arrive on another goroutine.
	waiting []*queuedTask
}

type queuedTask struct {
	task
	indices      []int
	sent, joined int // passes
}

func (f *feeder) open(ctx context.Context, run *train.Run, o stages.Options) (err error) {
	if f.slot, err = run.Mesh.Receiver(step.Predict).NewSlot(f.phase.SlotBytes); err != nil {
		return err
	}
	f.samples, err = run.Open(ctx, step.Predict, o)
	return err
}

func (f *feeder) next(ctx context.Context) (*stages.Batch, error) {
	if f.current == nil || f.current.sent == f.current.passes() {
		if err := f.nextTask(ctx); errors.Is(err, io.EOF) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
	slot, err := f.slot.Reclaim()
	if err != nil {
		return nil, err
	}
	t := f.current
	for i, field := range t.input(t.sent) {
		copy(slot[f.phase.Fields[i].Offset:], field.Data)
	}
	t.sent++
	return &stages.Batch{Size: len(t.indices), Indices: t.indices, Slot: f.slot}, f.slot.Publish()
}

// nextTask takes one sample to cut into tiles, or else a whole batch.
func (f *feeder) nextTask(ctx context.Context) (err error) {
	if f.batch == nil || f.used == f.batch.Size {
		if f.batch, err = f.samples.Next(ctx); err != nil {
			return err
		}
		f.used = 0
	}
	data, t := f.job.model.Data, new(queuedTask)
	input := f.job.inputIndex()
	if f.job.spec.Tile == nil {
		t.task, t.indices = f.job.flipped(&wholeBatch{fields: f.batch.Fields}, input), slices.Clone(f.batch.Indices)
	} else {
		index, sample := f.batch.Indices[f.used], f.batch.Fields[input]
		if data.BatchSize() > 0 {
			sample = sample.Row(f.used)
		}
		if t.task, err = f.job.tiled(index, sample, f.logits); err != nil {
			return fmt.Errorf("sample %s %w", data.SampleName(index), err)
		}
		t.indices = []int{index}
	}
	f.current, f.used = t, f.used+len(t.indices)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.waiting = append(f.waiting, t)
	return nil
}

// join hands on the outputs of each task that is complete.
func (f *feeder) join(_ []int, output tensor.Tensor) error {
	f.mu.Lock()
	t := f.waiting[0]
	if t.joined == t.passes()-1 {
		f.waiting = slices.Delete(f.waiting, 0, 1)
	}
	f.mu.Unlock()

	outputs := t.join(t.joined, f.job.split(output))
	if t.joined++; outputs == nil {
		return nil
	}
	return eachRow(t.indices, outputs, f.done)
}
