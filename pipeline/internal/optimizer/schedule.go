package optimizer

import (
	"math"
	"slices"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/schema"
)

// Schedule gives the learning rate. It is computed on the device, which alone knows whether a step was skipped.
type Schedule interface {
	// After is the rate after t updates.
	After(t *autodiff.Node) *autodiff.Node
}

// Schedules lists the kinds of schedule.
var Schedules = schema.Registry[Schedule]{Noun: "schedule", Scalar: "constant", Kinds: []schema.Kind[Schedule]{
	{Name: "constant", New: func() Schedule { return new(constant) }},
	{Name: "exponential_decay", Doc: "initial·decay_rate^(step/decay_steps).", New: func() Schedule { return new(exponentialDecay) }},
	{Name: "cosine_decay", Doc: "Rises from 0 to initial, then falls along half a cosine.", New: func() Schedule { return new(cosineDecay) }},
	{Name: "polynomial_decay", Doc: "Rises from 0 to initial, then falls to end: in a straight line, if power is 1.", New: func() Schedule { return new(polynomialDecay) }},
	{Name: "piecewise", Doc: "A constant rate between boundaries. Each value lasts up to and including its boundary.", New: func() Schedule { return new(piecewise) }},
}}

// RateAfter computes on the host the rate after a number of updates.
func (r Rule) RateAfter(updates int) float32 {
	rate, _ := r.Rate.Value.After(autodiff.New().Scalar(float64(updates))).Constant()
	return rate
}

// Open reports whether the schedule is a decay that was given no length, and so lasts to the end of the run.
func (r Rule) Open() bool {
	_, decays := r.Rate.Value.(decay)
	return decays && !r.Rate.Has("decay_steps")
}

// Spanning gives a copy of the rule whose Open schedule ends after this many steps.
func (r Rule) Spanning(steps int) Rule {
	r.Rate.Value = r.Rate.Value.(decay).lasting(max(steps-r.Warmup(), 1))
	return r
}

// Measured gives the length that Spanning chose, if it chose one, for the spec that a run stores.
func (r Rule) Measured() []schema.Measured {
	if length := r.Steps() - r.Warmup(); r.Open() && length > 0 {
		return []schema.Measured{{Owner: r.Rate.Place, Key: "decay_steps", Value: length}}
	}
	return nil
}

// Warmup is the number of steps before a decay starts.
func (r Rule) Warmup() (steps int) {
	if decay, ok := r.Rate.Value.(decay); ok {
		_, steps = decay.span()
	}
	return steps
}

// Steps is the step at which a decay ends, or 0 for another schedule.
func (r Rule) Steps() int {
	if decay, ok := r.Rate.Value.(decay); ok {
		length, start := decay.span()
		return start + length
	}
	return 0
}

// decay is a schedule that lasts a number of steps, from the step start.
type decay interface {
	span() (length, start int)
	// lasting gives a copy with another length.
	lasting(length int) Schedule
}

type constant struct {
	Value float64 `spec:"value,required" min:"0"`
}

func (c *constant) After(t node) node { return t.Const(c.Value) }

type exponentialDecay struct {
	Initial    float64 `spec:"initial,required" min:"0" doc:"The rate at step 0."`
	DecaySteps int     `spec:"decay_steps" min:"1" doc:"The steps in which the rate falls by decay_rate. Default: the run's."`
	DecayRate  float64 `spec:"decay_rate,required" above:"0" doc:"What the rate is multiplied by."`
	Staircase  bool    `spec:"staircase" doc:"Falls only at each multiple of decay_steps."`
}

func (e *exponentialDecay) span() (int, int) { return e.DecaySteps, 0 }

func (e *exponentialDecay) lasting(length int) Schedule {
	fitted := *e
	fitted.DecaySteps = length
	return &fitted
}

func (e *exponentialDecay) After(t node) node {
	periods := t.Over(float64(e.DecaySteps))
	if e.Staircase {
		periods = periods.Apply(program.Floor)
	}
	return t.Const(e.DecayRate).Pow(periods).Times(e.Initial)
}

type cosineDecay struct {
	Initial     float64 `spec:"initial,required" min:"0" doc:"The rate at the end of the warm-up."`
	DecaySteps  int     `spec:"decay_steps" min:"1" doc:"The length of the decay. Default: the run's steps after the warm-up."`
	Alpha       float64 `spec:"alpha" min:"0" doc:"The final rate, as a fraction of initial."`
	WarmupSteps int     `spec:"warmup_steps" min:"0" doc:"The steps before the decay starts."`
}

func (c *cosineDecay) span() (int, int) { return c.DecaySteps, c.WarmupSteps }

func (c *cosineDecay) lasting(length int) Schedule {
	fitted := *c
	fitted.DecaySteps = length
	return &fitted
}

func (c *cosineDecay) After(t node) node {
	warmup := float64(c.WarmupSteps)
	angle := t.Plus(-warmup).Over(float64(c.DecaySteps)).AtMost(1).Times(math.Pi)
	share := angle.Apply(program.Cos).Plus(1).Times((1 - c.Alpha) / 2).Plus(c.Alpha)
	return warmUp(t, warmup, 1, share).Times(c.Initial)
}

// warmUp gives a value that rises in a straight line from 0 to peak over some steps, and is then later.
func warmUp(t node, steps, peak float64, later node) node {
	if steps == 0 {
		return later
	}
	return t.Less(t.Const(steps)).Where(t.Over(steps).Times(peak), later)
}

type polynomialDecay struct {
	Initial     float64 `spec:"initial,required" min:"0" doc:"The rate at the end of the warm-up."`
	DecaySteps  int     `spec:"decay_steps" min:"1" doc:"The length of the decay. Default: the run's steps after the warm-up."`
	End         float64 `spec:"end" min:"0" doc:"The rate after the decay."`
	Power       float64 `spec:"power" default:"1" above:"0" doc:"The rate is end + (initial − end)·(the share of the decay that is left)^power."`
	WarmupSteps int     `spec:"warmup_steps" min:"0" doc:"The steps before the decay starts."`
}

func (p *polynomialDecay) span() (int, int) { return p.DecaySteps, p.WarmupSteps }

func (p *polynomialDecay) lasting(length int) Schedule {
	fitted := *p
	fitted.DecaySteps = length
	return &fitted
}

func (p *polynomialDecay) After(t node) node {
	left := t.SubFrom(float64(p.WarmupSteps + p.DecaySteps)).AtLeast(0).Over(float64(p.DecaySteps))
	return warmUp(t, float64(p.WarmupSteps), p.Initial, left.Pow(t.Const(p.Power)).Times(p.Initial-p.End).Plus(p.End))
}

type piecewise struct {
	schema.Place
	Boundaries []int     `spec:"boundaries,required" min:"0" doc:"The last step of each value but the last, rising."`
	Values     []float64 `spec:"values,required" min:"0" doc:"One more than there are boundaries."`
}

func (p *piecewise) Check(faults *schema.Faults) {
	if len(p.Values) != len(p.Boundaries)+1 {
		faults.Errorf(p.At("values"), "there are %d values, but %d boundaries need %d", len(p.Values), len(p.Boundaries), len(p.Boundaries)+1)
	}
	if !slices.IsSorted(p.Boundaries) {
		faults.Errorf(p.At("boundaries"), "the boundaries must rise; put them in order")
	}
}

func (p *piecewise) After(t node) node {
	rate := t.Const(p.Values[0])
	for i, boundary := range p.Boundaries {
		rate = t.Const(float64(boundary)).Less(t).Where(t.Const(p.Values[i+1]), rate)
	}
	return rate
}
