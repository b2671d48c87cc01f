package spec

import (
	"cmp"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// Length holds what the spec and the headers of its data cannot tell of a run's length. A learning-rate schedule with no
// decay_steps needs it. The zero value leaves the length to them.
type Length struct {
	PassBatches int // in one pass over the training set, if they had to be counted
	// ScheduleSteps is the length of the schedule of the run that is resumed. It keeps more epochs from stretching it.
	ScheduleSteps int
}

// Inputs describes the batches of those of the named datasets that are in data, which is the plan's Data or views of it.
func (p *Plan) Inputs(data map[string]*stages.Dataset, names []string, faults *schema.Faults) (inputs []step.Input) {
	for _, name := range names {
		switch d, written := data[name]; {
		case !written:
		case d == nil: // It has faults, but the rest can still be checked.
			inputs = append(inputs, step.Input{Name: name, Sizes: []int{1}})
		case name == step.Predict && p.Tile() != nil:
			inputs = append(inputs, p.TileInput(d.Fields(), faults))
		default:
			input := step.Input{Name: name, Fields: d.Fields(), Sizes: d.BatchSizes(), SlotBytes: d.SlotBytes(), Classes: d.Classes()}
			if input.Sizes == nil {
				input.Sizes, input.AnySize = []int{d.BatchSize()}, true
			}
			if lengths := d.Lengths(); lengths != nil {
				input.Padded = map[int][]stages.Field{}
				for _, length := range lengths {
					input.Padded[length] = d.FieldsAt(length)
				}
				input.Fields = input.Padded[slices.Max(lengths)]
			}
			inputs = append(inputs, input)
		}
	}
	return inputs
}

// StepJob describes the programs that run some inputs on a kind of device.
func (p *Plan) StepJob(device DeviceOptions, inputs []step.Input, length Length, faults *schema.Faults) step.Job {
	job := step.Job{Model: p.Model, Objective: p.Objective, Inputs: inputs, Outputs: p.OutputLayers(faults), Settings: device.settings(p.Model, p.Spec.Seed)}
	job.Settings.Accumulate = p.Spec.Train.Accumulate * max(device.batches, 1)
	kind := p.Spec.Optimizer.Value
	if job.Settings.Offload && (kind == nil || len(kind.Rule().Slots) == 0) {
		job.Settings.Offload = false
		faults.NamedWarnf(warning.NoEffect, device.at("offload"), "offload has no effect, as there is no optimizer that keeps any state")
	}
	if kind == nil || p.Spec.Optimizer.Broken() {
		return job
	}
	job.Optimizer = new(kind.Rule())
	if data := p.Data[step.Train]; data != nil {
		steps := p.Spec.Train.Epochs * p.Spec.Train.EpochSteps(cmp.Or(length.PassBatches, data.Len()), job.Settings.BatchesPerStep())
		if job.Optimizer.Open() {
			*job.Optimizer = job.Optimizer.Spanning(cmp.Or(length.ScheduleSteps, steps))
		}
		if steps > 0 && job.Optimizer.Warmup() >= steps {
			faults.NamedWarnf(warning.LongWarmup, job.Optimizer.Rate.At("warmup_steps"), "the run's %d steps end before the warm-up does; shorten it", steps)
		}
		if kept := math.Pow(job.Optimizer.EMA, float64(steps)); steps > 0 && kept > 0.2 {
			faults.NamedWarnf(warning.SlowEMA, p.Spec.Optimizer.At("ema"), "after the run's %d steps, the average will still be %.0f%% the first weights; lower ema, or train for longer", steps, 100*kept)
		}
	}
	return job
}
