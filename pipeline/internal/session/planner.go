package session

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/mesh"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// planner lays a plan out on open devices, without taking their memory.
type planner struct {
	plan    *spec.Plan
	world   *devices.World
	length  spec.Length
	devices devices.Set
	options spec.DeviceOptions // for their kind
	reason  string             // why they are of that kind
}

// layout is the programs for some datasets, and their place on the devices.
type layout struct {
	data     map[string]*stages.Dataset // as the devices take them
	programs *step.Compiled
	mesh     *mesh.Mesh
}

// newPlanner opens the devices that a plan asks for. The caller closes them.
func newPlanner(p *spec.Plan, c Config) (*planner, error) {
	libraries := p.Request.Options.Libraries
	kind, reason := devices.Choose(p.DeviceKind(), libraries)
	o := p.Spec.Device.For(kind)
	if c.OneDevice {
		o = o.OnOneDevice()
	} else if c.Alone {
		o = o.OnOneRank()
	}
	set, err := devices.Open(devices.Config{
		Kind: kind, Count: o.Count(), Index: o.Index, Logical: o.Logical, Threads: int(o.Threads), Memory: int(o.MemoryLimit),
		TF32: o.Precision != "float32", HalfPartials: o.HalfPartials(), Deterministic: o.Deterministic,
		Libraries: libraries, Logger: p.Log(),
	})
	if err != nil {
		return nil, err
	}
	pl := &planner{plan: p, world: cmp.Or(c.World, devices.Alone()), length: c.Length, devices: set, options: o, reason: reason}
	if o.HalfPartials() && pl.partials() != o.Partials && p.DeviceKind() != devices.CPU { // With kind: cpu, compiling has warned.
		p.Log().Warn("device.partials has no effect, as only a GPU's cuBLASLt and cuDNN can sum in 16 bits", "device", pl.deviceNames(), warning.Key, warning.NoEffect)
	}
	return pl, nil
}

func (pl *planner) deviceNames() string {
	names := make([]string, len(pl.devices))
	for i, d := range pl.devices {
		names[i] = d.Info().Name
	}
	return strings.Join(names, ",")
}

// partials is the narrowest type that the devices may sum a product in.
func (pl *planner) partials() string {
	if slices.Contains(pl.devices[0].Info().Features, device.HalfPartials) {
		return pl.options.Partials
	}
	return "float32"
}

// forDevices gives datasets as the devices take them. A model on a GPU scales uint8 fields itself, which makes the
// uploads a quarter of the size.
func (pl *planner) forDevices(data map[string]*stages.Dataset) map[string]*stages.Dataset {
	if pl.plan.Model == nil || pl.devices[0].Info().Kind != devices.CUDA {
		return data
	}
	views := map[string]*stages.Dataset{}
	for name, d := range data {
		views[name] = d.DeferScaling()
	}
	return views
}

// compile makes the programs for the named datasets, and plans their tensors. It chooses no kernels.
func (pl *planner) compile(data map[string]*stages.Dataset, names []string) (_ *layout, err error) {
	var faults schema.Faults
	p, l := pl.plan, &layout{data: pl.forDevices(data)}
	job := p.StepJob(pl.options, p.Inputs(l.data, names, &faults), pl.length, &faults)
	job.Target = pl.devices[0].(device.Device).Target()
	if l.programs = step.Compile(job, &faults); l.programs == nil {
		return nil, result.ErrorOf(&faults)
	}
	options := mesh.Options{
		World: pl.world, Inputs: map[string]mesh.InputBuffers{}, Grouped: pl.options.Schedule == "grouped",
		Preallocate: !pl.options.MemoryGrowth, StepTime: p.Spec.Train.StepTime,
	}
	for _, input := range job.Inputs {
		d := l.data[input.Name]
		options.Inputs[input.Name] = mesh.InputBuffers{Slots: d.Slots(), SlotBytes: input.SlotBytes, Prefetch: d.Prefetch()}
		if input.Name == step.Predict && p.Spec.Predict.OwnBatches() {
			options.Inputs[input.Name] = mesh.InputBuffers{Slots: 1, SlotBytes: input.SlotBytes}
		}
	}
	l.mesh, err = mesh.New(l.programs, pl.devices, options)
	return l, err
}

// load is compile with the kernels chosen, and so with all of the memory planned.
func (pl *planner) load(data map[string]*stages.Dataset, names []string) (*layout, error) {
	l, err := pl.compile(data, names)
	if err != nil {
		return nil, err
	}
	usages := l.mesh.Memory()
	if pl.options.Recompute && pl.options.OptimizeFor == "balanced" {
		// The limit follows the activations of a run that does not recompute, so that both get the same kernels and bits.
		plain := *pl
		plain.options.Recompute = false
		whole, err := plain.compile(data, names)
		if err != nil {
			return nil, err
		}
		for i, usage := range whole.mesh.Memory() {
			usages[i].Activations = usage.Activations
		}
	}
	return l, l.mesh.Load(func(device int) int { return pl.options.ScratchLimit(usages[device]) })
}
