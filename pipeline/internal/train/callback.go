package train

import (
	"errors"
	"fmt"

	"github.com/pipe/pipe/internal/format/safetensors"
	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/schema"
)

// Callback is the options of something that watches or steers training.
type Callback interface {
	// Start is called once for each run or fold, before its first step and also when it resumes.
	Start(run *Run) (Hooks, error)
}

// Hooks are a callback's part in one run. Any may be nil.
type Hooks struct {
	// Step follows the queueing of each step.
	Step func() error
	// Epoch follows each epoch and its validation. Written comes after every callback's Epoch, so its learning rate
	// takes in any change that they made.
	Epoch, Written func(record.Epoch) error
	// End follows the last epoch, and Close any way in which training ends.
	End, Close func() error

	// State points to what the callback must remember, as JSON can hold it, and Tensors to any tensors. Checkpoints
	// keep both, and a resumed run puts them back after Start.
	State   any
	Tensors *[]safetensors.Named
}

// Verifier is a Callback whose options must agree with the rest of the spec.
type Verifier interface {
	Verify(MetricSet, *schema.Faults)
}

func (r *Run) startCallbacks() error {
	for _, c := range r.Callbacks {
		hooks, err := c.Value.Start(r)
		if err != nil {
			return fmt.Errorf("%s: %w", c.Kind, err)
		}
		r.hooks = append(r.hooks, hooks)
	}
	return nil
}

func (r *Run) closeHooks(err *error) {
	for _, hooks := range r.hooks {
		*err = errors.Join(*err, call(hooks.Close))
	}
}

// each calls f with every callback's hooks, until one fails.
func (r *Run) each(f func(Hooks) error) error {
	for _, hooks := range r.hooks {
		if err := f(hooks); err != nil {
			return err
		}
	}
	return nil
}

func callWith(hook func(record.Epoch) error, e record.Epoch) error {
	if hook == nil {
		return nil
	}
	return hook(e)
}

func call(hook func() error) error {
	if hook == nil {
		return nil
	}
	return hook()
}
