package flow

import (
	"fmt"
	"image"
	"strings"
	"time"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// recipe says how to get from an element to its sample's values.
type recipe struct {
	origin  origin
	chain   op.Chain
	workers int // 0 is auto

	// If needed is set, only one field is made, and it marks those that have to be loaded for that.
	needed []bool
	field  int
}

// then is the chain that starts from the recipe's result.
func (r recipe) then() op.Chain { return op.Empty(r.chain.Out) }

// only narrows the recipe to one field.
func (r recipe) only(field int) recipe {
	r.chain, r.needed = r.chain.Only(field)
	r.field = field
	return r
}

func (r recipe) makes(field int) bool { return r.needed == nil || field == r.field }

// String lists the origin and the ops.
func (r recipe) String() string {
	return strings.Join(append([]string{r.origin.String()}, r.chain.Kinds...), " → ")
}

// origin is where a recipe's samples are before its ops: in the source, in a cache, or with their elements.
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
	return sourceLoader{r.plan, reader}, nil
}

type sourceLoader struct {
	plan   *Plan
	reader source.Reader
}

// unreadable is the error of a sample that `on_error: skip` passes over.
type unreadable struct{ error }

func (u unreadable) Unwrap() error { return u.error }

func (l sourceLoader) load(e element, into *sample.Sample) error {
	at := source.Address{Index: e.index}
	if e.parcel != nil {
		at.Record = e.parcel.record
	}
	if err := l.reader.Read(at, into); err != nil {
		return unreadable{l.plan.sourceError(fmt.Errorf("sample %d: %w", e.index, err))}
	}
	return nil
}

func (l sourceLoader) close() error { return l.reader.Close() }

// carried is the origin of samples whose values an earlier stage has made.
type carried struct{}

func (carried) String() string              { return "copy" }
func (c carried) open(*run) (loader, error) { return c, nil }
func (carried) close() error                { return nil }

func (carried) load(e element, into *sample.Sample) error {
	borrow(into, e.parcel.fields)
	return nil
}

func borrow(into *sample.Sample, fields []sample.Buffer) {
	for i := range fields {
		into.Fields[i].Borrow(fields[i].Tensor)
	}
}

// maker follows a recipe, on one goroutine.
type maker struct {
	recipe
	run    *run
	loader loader
	runner *op.Runner
	in     sample.Sample
	key    random.Key      // of the current sample
	direct []int           // the fields that no op changes, and that can be loaded straight into their places
	out    []sample.Buffer // for callers that have no buffers of their own

	timed   bool          // whether the next sample's loading is timed
	loading time.Duration // how long it took
}

func (r recipe) newMaker(run *run) (*maker, error) {
	loader, err := r.origin.open(run)
	if err != nil {
		return nil, err
	}
	m := &maker{recipe: r, run: run, loader: loader, runner: r.chain.NewRunner(!run.plan.Fuse)}
	m.in.Fields, m.out = make([]sample.Buffer, len(r.chain.In)), make([]sample.Buffer, len(r.chain.Out))
	for i := range m.in.Fields {
		m.in.Fields[i].Unwanted = r.needed != nil && !r.needed[i]
		if window := r.chain.Window(i); window != nil && run.plan.Fuse {
			m.in.Fields[i].Window = func(t tensor.Type) image.Rectangle { return window(t, m.key) }
		}
		if r.makes(i) && r.chain.Keeps(i) && r.chain.Out[i].Type.Shape.Known() {
			m.direct = append(m.direct, i)
		}
	}
	return m, nil
}

// make writes an element's sample into out.
func (m *maker) make(e element, out []sample.Buffer) error {
	for _, i := range m.direct {
		m.in.Fields[i].Place(out[i].Make(m.chain.Out[i].Type).Data)
	}
	m.key = m.run.plan.Key.With(e.pass).With(e.index)
	if err := m.load(e); err != nil {
		return err
	}
	values, err := m.runner.Bind(m.run.ctx, &m.in, m.key)
	if err != nil {
		return fmt.Errorf("data.%s: map: sample %s: %w", m.run.plan.Name, m.run.plan.SampleName(e.index), err)
	}
	for i, v := range values {
		if m.makes(i) {
			v.WriteTo(out[i].Make(v.Type).Data)
		}
	}
	return nil
}

func (m *maker) load(e element) error {
	if !m.timed {
		return m.loader.load(e, &m.in)
	}
	start := time.Now()
	err := m.loader.load(e, &m.in)
	m.timed, m.loading = false, time.Since(start)
	return err
}

// takeWaited gives the time spent asleep on storage since it was last asked.
func (m *maker) takeWaited() time.Duration {
	waited := m.in.Waited
	m.in.Waited = 0
	return waited
}
