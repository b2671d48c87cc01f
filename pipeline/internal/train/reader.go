package train

import (
	"context"
	"errors"
	"io"
	"math"
	"time"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/timeline"
	"github.com/pipe/pipe/pipeline/internal/mesh"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/stages"
)

// Reader hands a dataset's batches to the mesh, once it has checked their targets and indices.
type Reader struct {
	batches  *stages.Iterator
	phase    *step.Phase
	next     mesh.Batches // Next, bound once, so that a step allocates nothing
	fields   []stages.Field
	timeline *timeline.Recorder
	onFirst  func(*stages.Batch) // is called with the first batch

	quota    int             // the batches that Next may still give
	passEnd  bool            // whether Next last met the end of a pass
	position stages.Position // after the last batch given
	samples  int
	waited   time.Duration
	ranges   rangeChecker
}

// Read opens a dataset for the mesh.
func (r *Run) Read(ctx context.Context, name string, o stages.Options) (*Reader, error) {
	o.Receiver, o.Logger = r.Mesh.Receiver(name), r.Log
	if r.timeline != nil && name == step.Train {
		ctx = timeline.NewContext(ctx, r.timeline)
	}
	if r.Mesh.NeedsEveryBatch(name) {
		ctx = context.WithoutCancel(ctx)
	}
	it, err := r.Open(ctx, name, o)
	if err != nil {
		return nil, err
	}
	reader := &Reader{batches: it, phase: r.Programs.Phase(name), fields: r.Data[name].Fields(), timeline: r.timeline, quota: math.MaxInt}
	reader.ranges = rangeChecker{phase: reader.phase, fields: reader.fields, log: r.Log}
	reader.next = reader.Next
	return reader, nil
}

// Open starts an iterator over a dataset, and tells the devices how to scale the fields that it leaves unscaled.
func (r *Run) Open(ctx context.Context, name string, o stages.Options) (*stages.Iterator, error) {
	if _, err := r.Data[name].Measurements(ctx); err != nil {
		return nil, err
	}
	if err := r.Mesh.SetScalings(r.Programs.Phase(name).Fields); err != nil {
		return nil, err
	}
	if r.Observer != nil {
		o.Observe = r.Observer(name, r.Data[name].Fields(), o.Start)
	}
	return r.Data[name].Open(ctx, o)
}

// Scaled gives the values of a field as the model sees them. It may be t itself.
func Scaled(field stages.Field, t tensor.Tensor) tensor.Tensor {
	if len(field.Scalings) > 0 {
		t = t.As(tensor.Float32)
		field.Scale(t.Float32s())
	}
	return t
}

// keeps gives the stages.Options.Keep with which ranks share a dataset.
func (r *Run) keeps() func(element int) bool {
	if r.World.Size == 1 {
		return nil
	}
	return r.Mesh.Keeps
}

// Next gives nil at the end of a pass.
func (r *Reader) Next(ctx context.Context) (*stages.Batch, error) {
	if r.passEnd = false; r.quota == 0 {
		return nil, nil
	}
	start := time.Now()
	batch, err := r.batches.Next(ctx)
	end := time.Now()
	r.waited += end.Sub(start)
	r.timeline.Span("training loop", "wait for input", start, end, nil)
	if r.passEnd = errors.Is(err, io.EOF); r.passEnd {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if err := r.ranges.check(batch); err != nil {
		batch.Release()
		return nil, err
	}
	if r.quota--; r.onFirst != nil {
		r.onFirst(batch)
		r.onFirst = nil
	}
	r.position, r.samples = r.batches.Position(), r.samples+batch.Size
	return batch, nil
}

// Close stops the dataset's workers, and waits for them.
func (r *Reader) Close() { r.batches.Close() }
