package flow

import (
	"fmt"
	"image"
	"slices"
	"strings"
	"time"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// mapPlan says how to compute the values of an element's sample: where to load it from, and which ops to apply.
type mapPlan struct {
	origin  origin
	chain   op.Chain
	workers int // 0 is auto

	// If made is set, only the outputs that it lists are computed, and needed marks the inputs that they depend on.
	made   []int
	needed []bool
}

// nextChain returns an empty chain whose input is the plan's output.
func (p mapPlan) nextChain() op.Chain { return op.Empty(p.chain.Out) }

// only restricts the plan to some output fields.
func (p mapPlan) only(fields ...int) mapPlan {
	p.chain, p.needed = p.chain.Only(fields...)
	p.made = fields
	return p
}

func (p mapPlan) makes(field int) bool { return p.needed == nil || slices.Contains(p.made, field) }

// String lists the origin and the ops.
func (p mapPlan) String() string {
	return strings.Join(append([]string{p.origin.String()}, p.chain.Kinds...), " → ")
}

// origin is where samples are loaded from: the source, a cache, or the payloads of their elements.
type origin interface {
	fmt.Stringer
	open(r *run) (loader, error)
}

// loader is one worker's access to an origin.
type loader interface {
	load(e element, into *sample.Sample) error
	close() error
}

// fromSource reads each sample from a source of this kind.
type fromSource string

func (kind fromSource) String() string { return string(kind) }

func (fromSource) open(r *run) (loader, error) {
	reader, err := r.plan.Source.NewReader(r.ctx)
	if err != nil {
		return nil, r.plan.sourceError(err)
	}
	return sourceLoader{r.plan, reader, r.plan.Source.Info().SkipErrors}, nil
}

type sourceLoader struct {
	plan        *Plan
	reader      source.Reader
	skipsErrors bool
}

// unreadable is the error of a sample that `on_error: skip` passes over.
type unreadable struct{ error }

func (u unreadable) Unwrap() error { return u.error }

func (l sourceLoader) load(e element, into *sample.Sample) error {
	at := source.Address{Index: e.index}
	if e.payload != nil {
		at.Record = e.payload.record
	}
	err := l.reader.Read(at, into)
	if err == nil {
		return nil
	}
	switch err = l.plan.sourceError(fmt.Errorf("sample %d: %w", e.index, err)); {
	case storage.IsUnavailable(err):
	case storage.IsMachineError(err):
		return fmt.Errorf("%w; the fault is the machine's, not the sample's, so check the disk and the limits (ulimit), or use fewer workers", err)
	case l.skipsErrors:
		return unreadable{err}
	}
	return err
}

func (l sourceLoader) close() error { return l.reader.Close() }

// materialized is the origin of samples whose values an earlier stage has made.
type materialized struct{}

func (materialized) String() string              { return "copy" }
func (c materialized) open(*run) (loader, error) { return c, nil }
func (materialized) close() error                { return nil }

func (materialized) load(e element, into *sample.Sample) error {
	borrow(into, e.payload.fields)
	return nil
}

func borrow(into *sample.Sample, fields []sample.Buffer) {
	for i := range fields {
		into.Fields[i].Borrow(fields[i].Tensor)
	}
}

// sampleBuilder carries out a mapPlan for one sample after another, on one goroutine.
type sampleBuilder struct {
	mapPlan mapPlan
	run     *run
	loader  loader
	runner  *op.Runner
	in      sample.Sample
	key     random.Key      // the root of the current sample's random numbers
	direct  []int           // the fields that no op changes, and that can be loaded straight into their places
	out     []sample.Buffer // for callers that have no buffers of their own
	scratch sample.Scratch

	inner   *sampleBuilder // the loader's, if the origin is a nestingOrigin
	nested  bool           // whether it is another's inner, and so times all its loading
	timed   bool           // whether the next sample's loading is timed
	loading time.Duration  // how long that took; with an inner builder, all its loading since this was cleared
	parts   partTimes      // while a timeline is being recorded
}

func (p mapPlan) newBuilder(run *run) (*sampleBuilder, error) {
	loader, err := p.origin.open(run)
	if err != nil {
		return nil, err
	}
	fuse := run.plan.Fuse && !run.choosing // Without fusing, a source is not told of a crop, so Inspect sees every pixel.
	b := &sampleBuilder{mapPlan: p, run: run, loader: loader, runner: p.chain.NewRunner(!fuse)}
	b.in.Fields, b.out = make([]sample.Buffer, len(p.chain.In)), make([]sample.Buffer, len(p.chain.Out))
	b.in.OnWarning = run.warnOnce
	if nesting, ok := loader.(interface{ inner() *sampleBuilder }); ok {
		b.inner = nesting.inner()
		b.inner.nested = true
	}
	for i := range b.in.Fields {
		b.in.Fields[i].Unwanted = p.needed != nil && !p.needed[i]
		if window := p.chain.Window(i); window != nil && fuse {
			b.in.Fields[i].Window = func(t tensor.Type) image.Rectangle { return window(t, b.key) }
		}
		if p.makes(i) && p.chain.Keeps(i) && p.chain.Out[i].Type.Shape.Known() {
			b.direct = append(b.direct, i)
		}
	}
	return b, nil
}

// keyOf gives the root of a sample's random numbers.
func (p *Plan) keyOf(e element) random.Key { return p.Key.With(e.pass).With(e.index) }

// build writes an element's sample into out.
func (b *sampleBuilder) build(e element, out []sample.Buffer) error {
	for _, i := range b.direct {
		b.in.Fields[i].Place(out[i].Make(b.mapPlan.chain.Out[i].Type).Data)
	}
	b.key = b.run.plan.keyOf(e)
	if err := b.load(e); err != nil {
		return err
	}
	values, err := b.runner.Bind(b.run.ctx, &b.in, b.key)
	if err != nil {
		return fmt.Errorf("data.%s: map: sample %s: %w", b.run.plan.Name, b.run.plan.SampleName(e.index), err)
	}
	for i, v := range values {
		if b.mapPlan.makes(i) {
			v.WriteTo(out[i].Make(v.Type).Data)
		}
	}
	return nil
}

func (b *sampleBuilder) load(e element) error {
	switch {
	case b.inner != nil:
		err := b.loader.load(e, &b.in)
		b.in.Waited += b.inner.takeWaited()
		b.loading, b.inner.loading = b.loading+b.inner.loading, 0
		return err
	case !b.timed && !b.nested:
		return b.loader.load(e, &b.in)
	}
	start := time.Now()
	err := b.loader.load(e, &b.in)
	b.timed, b.loading = false, b.loading+time.Since(start)
	return err
}

// startTiming has the time of each op added to spent, which follows the order of mapPlan.flattened.
func (b *sampleBuilder) startTiming(spent []time.Duration) {
	own := len(spent) - len(b.mapPlan.chain.Kinds)
	if b.runner.StartTiming(spent[own:]); b.inner != nil {
		b.inner.startTiming(spent[:own])
	}
}

// stopTiming says how often the clock was read.
func (b *sampleBuilder) stopTiming() (readings int) {
	if b.inner != nil {
		readings = b.inner.stopTiming()
	}
	return readings + b.runner.StopTiming()
}

// value gives the one field that the plan has been restricted to, after a build into the builder's own buffers.
func (b *sampleBuilder) value() tensor.Tensor { return b.out[b.mapPlan.made[0]].Tensor }

// takeWaited returns the time spent waiting for storage since the last call.
func (b *sampleBuilder) takeWaited() time.Duration {
	waited := b.in.Waited
	b.in.Waited = 0
	return waited
}
