// Package engine runs a trained model on one device, for any number of goroutines. It compiles a program for each shape of
// input that it meets, and joins the calls that arrive together into one batch, as Triton's dynamic batching does.
package engine

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/program/passes"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/dynamic"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/schema"
)

// Config describes an engine.
type Config struct {
	Model *model.Model // which has been built, so that its weights are known
	// Building guards the model, which only one goroutine may build at a time.
	Building sync.Locker
	Inputs   []string // the fields that it reads
	Outputs  []int    // layers; with none, the last
	Device   device.Device
	Half     tensor.DType
	MaxBatch int
	// MostBytes, if above 0, bounds the activations of a batch.
	MostBytes int
	// OnBatch, if set, is told the size of each batch that has run.
	OnBatch func(samples int)
}

// Engine is a model on a device, which frees its memory.
type Engine struct {
	config  Config
	weights map[string]int // offsets in State
	shapes  map[string]*Shapes
	mu      sync.Mutex // guards shapes

	// Once the engine has started, only its own goroutine uses these.
	stream   device.Stream
	bindings device.Bindings
	routines map[string]*routine

	calls      chan *call
	stop, done chan struct{}
}

// New takes the memory for the weights. Store must fill it before the first call of Forward.
func New(c Config) (_ *Engine, err error) {
	e := &Engine{
		config: c, weights: map[string]int{}, shapes: map[string]*Shapes{}, routines: map[string]*routine{},
		calls: make(chan *call), stop: make(chan struct{}), done: make(chan struct{}),
	}
	bytes := 0
	for _, w := range c.Model.Weights {
		e.weights[w.Name], bytes = bytes, bytes+tensor.Align(w.Shape.Size()*tensor.Float32.Size())
	}
	if e.stream, err = c.Device.NewStream(); err != nil {
		return nil, err
	}
	if err := e.reserve(&e.bindings.Regions[program.State], bytes); err != nil {
		return nil, err
	}
	go e.serve()
	return e, nil
}

// Close waits for the batch that is running. Calls that are waiting fail.
func (e *Engine) Close() {
	close(e.stop)
	<-e.done
}

func (e *Engine) reserve(span *device.Span, size int) error {
	return device.Reserve(e.config.Device, e.stream, span, size)
}

// Store sets a weight.
func (e *Engine) Store(w *model.Weight, t tensor.Tensor) error {
	return e.stream.Upload(e.bindings.Regions[program.State].Slice(e.weights[w.Name], len(t.Data)), t.Data)
}

// Shapes is what follows from the types of one sample's inputs.
type Shapes struct {
	Outputs []tensor.Shape // of one sample

	key      string
	inputs   []tensor.Type
	ranges   []model.Range
	maxBatch int
}

// mostKept bounds the programs that are remembered, since callers may bring ever new shapes.
const mostKept = 256

// Describe checks that the model takes samples of some types, in the order of Config.Inputs.
func (e *Engine) Describe(inputs []tensor.Type) (*Shapes, error) {
	var key strings.Builder
	for _, t := range inputs {
		key.WriteString(t.String())
	}
	e.mu.Lock()
	s := e.shapes[key.String()]
	e.mu.Unlock()
	if s != nil {
		return s, nil
	}
	s = &Shapes{key: key.String(), maxBatch: e.config.MaxBatch}
	for _, t := range inputs {
		s.inputs = append(s.inputs, tensor.Type{DType: t.DType, Shape: slices.Clone(t.Shape)})
	}
	if err := e.survey(s); err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.shapes) == mostKept {
		clear(e.shapes)
	}
	e.shapes[s.key] = s
	return s, nil
}

// survey builds the model on a batch of two, since one of one could hide an output that has no row for each sample.
func (e *Engine) survey(s *Shapes) (err error) {
	const samples = 2
	var p *program.Program
	if p, s.ranges, err = e.lower(s, samples); err != nil {
		return err
	}
	for _, output := range p.Outputs {
		if len(output.Shape) == 0 || output.Shape[0] != samples {
			return usage.Errorf("the model gives %v for a batch of %d, so there is no output for each sample", output.Shape, samples)
		}
		s.Outputs = append(s.Outputs, append(tensor.Shape{}, output.Shape[1:]...))
	}
	if most := e.config.MostBytes; most > 0 {
		passes.Optimize(p, passes.Options{Half: e.config.Half, Plain: true})
		each := max(p.ArenaBytes/samples, 1)
		if s.maxBatch = min(s.maxBatch, most/each); s.maxBatch == 0 {
			return usage.Errorf("a sample of %v would take %v in the model, over the limit of %v; send a smaller one, or set predict.tile", s.inputs[0].Shape, schema.Bytes(each), schema.Bytes(most))
		}
	}
	return nil
}

func (e *Engine) lower(s *Shapes, samples int) (*program.Program, []model.Range, error) {
	fields := map[string]tensor.Type{}
	for i, name := range e.config.Inputs {
		if fields[name] = s.inputs[i]; s.inputs[i].Shape.Size() == 0 {
			return nil, nil, usage.Errorf("%s is empty", name)
		}
	}
	var faults schema.Faults
	e.config.Building.Lock()
	defer e.config.Building.Unlock()
	p, ranges := dynamic.Lower(e.config.Model, "predict", dynamic.BatchOf(samples, fields), e.config.Outputs, &faults)
	if p == nil {
		return nil, nil, usage.Errorf("the model cannot take %s of %v: %s", e.config.Inputs[0], s.inputs[0].Shape, strings.Replace(faults.Errors()[0].Message, "on data.predict, ", "", 1))
	}
	return p, ranges, nil
}

// check refuses a number that an embedding has no row for.
func (e *Engine) check(s *Shapes, inputs []tensor.Tensor) error {
	for _, r := range s.ranges {
		values := tensor.View[float64](inputs[slices.Index(e.config.Inputs, r.Field)].As(tensor.Float64).Data)
		if at := slices.IndexFunc(values, func(v float64) bool { return !(v >= 0 && v < float64(r.Count) && v == math.Trunc(v)) }); at >= 0 {
			return usage.Errorf("%s holds %v, but %s takes whole numbers from 0 to %d", r.Field, values[at], r.Reader, r.Count-1)
		}
	}
	return nil
}

// routine is a program that the device has loaded.
type routine struct {
	program    *program.Program
	executable device.Executable
	offsets    []int // of each input, and then of their end
}

func (e *Engine) load(s *Shapes, samples int) (*routine, error) {
	key := fmt.Sprint(samples, s.key)
	if r := e.routines[key]; r != nil {
		return r, nil
	}
	p, _, err := e.lower(s, samples)
	if err != nil {
		return nil, err
	}
	r := &routine{program: p, offsets: []int{0}}
	for i, t := range s.inputs {
		r.offsets = append(r.offsets, r.offsets[i]+tensor.Align(samples*t.Bytes()))
	}
	operands := slices.Clone(p.Outputs)
	for _, instr := range p.Instrs {
		operands = append(operands, instr.In...)
	}
	for _, v := range operands {
		if v.Region == program.State {
			v.Offset = e.weights[v.Name]
		} else if at := slices.Index(e.config.Inputs, v.Name); v.Region == program.Input && at >= 0 {
			v.Offset = r.offsets[at]
		}
	}
	passes.Optimize(p, passes.Options{Target: e.config.Device.Target(), Half: e.config.Half})
	if r.executable, err = e.config.Device.Load(p); err != nil {
		return nil, err
	}
	if len(e.routines) == mostKept {
		clear(e.routines)
	}
	e.routines[key] = r
	return r, nil
}

// run runs calls of the same shapes as one batch, and fills their outputs.
func (e *Engine) run(batch []*call, samples int) error {
	r, err := e.load(batch[0].shapes, samples)
	if err != nil {
		return err
	}
	regions := &e.bindings.Regions
	if err := cmp.Or(e.reserve(&regions[program.Input], r.offsets[len(r.offsets)-1]),
		e.reserve(&regions[program.Arena], r.program.ArenaBytes), e.reserve(&e.bindings.Scratch, r.executable.ScratchBytes())); err != nil {
		return err
	}
	for i, at := range r.offsets[:len(r.offsets)-1] {
		for _, c := range batch {
			data := c.inputs[i].Data
			if err := e.stream.Upload(regions[program.Input].Slice(at, len(data)), data); err != nil {
				return err
			}
			at += len(data)
		}
	}
	if err := e.stream.Run(context.Background(), r.executable, &e.bindings); err != nil {
		return err
	}
	for i, output := range r.program.Outputs {
		at := output.Offset
		for _, c := range batch {
			data := c.outputs[i].Data
			if err := e.stream.Download(data, regions[output.Region].Slice(at, len(data))); err != nil {
				return err
			}
			at += len(data)
		}
	}
	return e.stream.Sync()
}
