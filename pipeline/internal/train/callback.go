package train

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pipe/pipe/internal/format/safetensors"
	"github.com/pipe/pipe/pipeline/internal/objective"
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
	Verify(Outline, *schema.Faults)
}

// Outline is what a run will report.
type Outline struct {
	Names []string // of the metrics of a validated epoch
	Goals map[string]objective.Goal
	Model bool
}

// NewOutline describes a run that reports measures, and validates if asked to. The set is nil if there is no model.
func NewOutline(set *objective.Set, validates bool) Outline {
	o := Outline{Goals: map[string]objective.Goal{}, Model: set != nil}
	o.Add("", set)
	if validates {
		o.Add("val_", set)
	}
	return o
}

// Add lists a set's measures under a prefix.
func (o *Outline) Add(prefix string, set *objective.Set) {
	if set == nil {
		return
	}
	for _, m := range set.Measures {
		o.Names, o.Goals[prefix+m.Name] = append(o.Names, prefix+m.Name), m.Goal
	}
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

func tell(hook func(record.Epoch) error, e record.Epoch) error {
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

// Goal checks that the run reports a metric which something monitors, and says which of its values are better.
// The mode is auto, min or max, and at is the monitoring options.
func (o Outline) Goal(who, metric, mode string, at schema.Place, faults *schema.Faults) objective.Goal {
	goal, reported := o.Goals[metric]
	_, unvalidated := o.Goals[strings.TrimPrefix(metric, "val_")]
	switch {
	case !o.Model:
		faults.Errorf(at, "%s monitors a metric, but with no model there is none; remove it", who)
	case !reported && unvalidated:
		faults.Errorf(at.At("monitor"), "%s monitors %q, but nothing is validated; add data.validation, or monitor one of %s",
			who, metric, strings.Join(o.Names, ", "))
	case !reported:
		names, advice := strings.Join(o.Names, ", "), schema.Suggest(metric, o.Names)
		if !strings.Contains(advice, names) {
			advice = " (it has " + names + ")" + advice
		}
		faults.Errorf(at.At("monitor"), "%s monitors %q, which this run never reports%s", who, metric, advice)
	case mode == "min":
		return objective.Lower
	case mode == "max":
		return objective.Higher
	case goal == objective.Unknown:
		faults.Errorf(at.At("monitor"), "%s cannot tell which values of the expression %q are better; add mode: min or mode: max", who, metric)
	}
	return goal
}
