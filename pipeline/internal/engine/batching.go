package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pipe/pipe/internal/tensor"
)

// ErrClosed is the error of a call that comes too late.
var ErrClosed = errors.New("the model has been closed")

// call is some samples that wait for their outputs.
type call struct {
	shapes          *Shapes
	inputs, outputs []tensor.Tensor
	done            chan error // has room for the result
}

func (c *call) samples() int { return c.inputs[0].Shape[0] }

// Forward gives each output for a batch, whose inputs are in the order of Config.Inputs and have equally many samples.
// A fault in them is found before they join any other call's.
func (e *Engine) Forward(ctx context.Context, inputs []tensor.Tensor) (outputs []tensor.Tensor, _ error) {
	samples, types := inputs[0].Shape[0], make([]tensor.Type, len(inputs))
	for i, t := range inputs {
		types[i] = tensor.Type{DType: t.DType, Shape: t.Shape[1:]}
	}
	s, err := e.Describe(types)
	if err == nil {
		err = e.check(s, inputs)
	}
	if err != nil {
		return nil, err
	}
	for _, shape := range s.Outputs {
		outputs = append(outputs, tensor.New(tensor.Float32, slices.Concat(tensor.Shape{samples}, shape)...))
	}
	for from := 0; from < samples; from += s.maxBatch {
		to := min(from+s.maxBatch, samples)
		c := &call{s, rows(inputs, from, to), rows(outputs, from, to), make(chan error, 1)}
		select {
		case e.calls <- c:
			err = <-c.done // It has to be waited for, since the engine reads the caller's memory.
		case <-e.stop:
			err = ErrClosed
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return nil, err
		}
	}
	return outputs, nil
}

func rows(batches []tensor.Tensor, from, to int) (parts []tensor.Tensor) {
	for _, t := range batches {
		size := len(t.Data) / t.Shape[0]
		parts = append(parts, tensor.Tensor{Type: tensor.Type{DType: t.DType, Shape: t.Shape.With(0, to-from)}, Data: t.Data[from*size : to*size]})
	}
	return parts
}

// Callers that got their answers together tend to come back together, a moment apart. So the engine waits for as many calls
// as it has just seen, for a small share of the time that a batch takes. A single caller never waits.
const (
	lingerShare = 6
	mostLinger  = 20 * time.Millisecond
)

func (e *Engine) serve() {
	defer close(e.done)
	var waiting []*call
	var linger time.Duration
	for expected := 1; ; {
		var open bool
		if waiting, open = e.gather(waiting, expected, linger); !open {
			for _, c := range waiting {
				c.done <- ErrClosed
			}
			return
		}
		var batch []*call
		first, samples := waiting[0].shapes, 0
		waiting = slices.DeleteFunc(waiting, func(c *call) bool {
			fits := c.shapes.key == first.key && samples+c.samples() <= first.maxBatch
			if fits {
				batch, samples = append(batch, c), samples+c.samples()
			}
			return fits
		})
		start := time.Now()
		err := e.run(batch, samples)
		linger, waiting = min(time.Since(start)/lingerShare, mostLinger), e.takeReady(waiting)
		if expected = len(batch) + len(waiting); e.config.OnBatch != nil {
			e.config.OnBatch(samples)
		}
		for _, c := range batch {
			c.done <- err
		}
	}
}

// gather waits for one call, and then for up to linger until there are as many as expected, or enough for a full batch.
func (e *Engine) gather(waiting []*call, expected int, linger time.Duration) (_ []*call, open bool) {
	var timeout <-chan time.Time
	for {
		if waiting = e.takeReady(waiting); len(waiting) > 0 {
			samples := 0
			for _, c := range waiting {
				samples += c.samples()
			}
			if len(waiting) >= expected || samples >= waiting[0].shapes.maxBatch {
				return waiting, true
			}
			if timeout == nil {
				timeout = time.After(linger)
			}
		}
		select {
		case c := <-e.calls:
			waiting = append(waiting, c)
		case <-timeout:
			return waiting, true
		case <-e.stop:
			return waiting, false
		}
	}
}

func (e *Engine) takeReady(waiting []*call) []*call {
	for {
		select {
		case c := <-e.calls:
			waiting = append(waiting, c)
		default:
			return waiting
		}
	}
}
