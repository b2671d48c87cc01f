package op

import (
	"fmt"
	"slices"
	"sync"

	"github.com/pipe/pipe/internal/tensor"
)

// Scaling is a rescale or a normalize that is left to whoever reads the batches. It computes x·scale + offset in
// float32, and rounds the product before it adds.
type Scaling struct {
	Name     string // unique among the datasets of a spec
	Channels int    // 1, or the length of the field's last axis
	// Factors gives each channel's scale and offset. Call it only after the dataset has been measured.
	Factors func() (scales, offsets []float32)
}

// scaler is an Op that computes x·scale + offset.
type scaler interface {
	// perChannel reports whether the factors may differ along the last axis.
	perChannel() bool
	factors(channel int) (scale, offset float64)
}

// Deferred is what [Chain.DeferScaling] took out of a chain for one field.
type Deferred struct {
	Kinds    []string // of the ops, in order
	Scalings []Scaling
}

// DeferScaling takes out the scalings that turn uint8 fields into float32 as their last ops, so that those fields
// come out as uint8. It gives what it took out for each field.
func (c Chain) DeferScaling(dataset string) (Chain, []Deferred) {
	c.steps, c.Out = slices.Clone(c.steps), slices.Clone(c.Out)
	deferred := make([]Deferred, len(c.Out))
	for field, out := range c.Out {
		first := c.firstTrailingScaler(field)
		if first < 0 || c.steps[first].in.Type.DType != tensor.Uint8 || out.Type.Shape.Last() == tensor.Unknown {
			continue
		}
		c.Out[field].Type = c.steps[first].in.Type
		rest := slices.DeleteFunc(c.steps[first:], func(s step) bool {
			if d := &deferred[field]; s.field == field {
				name := fmt.Sprintf("%s/%s/%d", dataset, out.Name, len(d.Scalings))
				d.Kinds = append(d.Kinds, c.Kinds[s.number])
				d.Scalings = append(d.Scalings, newScaling(name, s.op.(scaler), out.Type.Shape.Last()))
			}
			return s.field == field
		})
		c.steps = c.steps[:first+len(rest)]
	}
	return c, deferred
}

// firstTrailingScaler gives the position of the first step from which on only scalers use a field, or -1.
func (c Chain) firstTrailingScaler(field int) int {
	first := -1
	for i, s := range slices.Backward(c.steps) {
		if _, scales := s.op.(scaler); scales && s.field == field {
			first = i
		} else if s.field == field || slices.Contains(s.inputs, field) {
			break
		}
	}
	return first
}

func newScaling(name string, op scaler, channels int) Scaling {
	if !op.perChannel() {
		channels = 1
	}
	return Scaling{Name: name, Channels: channels, Factors: sync.OnceValues(func() (scales, offsets []float32) {
		for c := range channels {
			scale, offset := op.factors(c)
			scales, offsets = append(scales, float32(scale)), append(offsets, float32(offset))
		}
		return scales, offsets
	})}
}
