package pipeline

import (
	"errors"
	"slices"
	"strings"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/pipeline/internal/mesh"
	"github.com/pipe/pipe/pipeline/internal/predict"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// machine is the devices that a plan asks for, open.
type machine struct {
	devices.Set
	options deviceOptions
	reason  string // for the kind
}

func (p *Plan) openDevices() (*machine, error) {
	kind, reason := devices.Choose(p.kind(), p.options.Libraries)
	o := p.spec.Device.of(kind)
	set, err := devices.Open(devices.Config{
		Kind: kind, Count: o.count(), Index: o.Index, Logical: o.Logical, Threads: int(o.Threads), Memory: int(o.MemoryLimit),
		TF32: o.Precision != "float32", HalfPartials: o.halfPartials(), Deterministic: o.Deterministic,
		Libraries: p.options.Libraries, Logger: p.options.Logger,
	})
	on := &machine{set, o, reason}
	if err == nil && o.halfPartials() && on.partials() != o.Partials {
		p.options.Logger.Warn("device.partials has no effect, as only a GPU's cuBLASLt and cuDNN can sum in 16 bits", "device", on.names())
	}
	return on, err
}

// partials is the narrowest type that the devices may sum a product in.
func (m *machine) partials() string {
	if slices.Contains(m.Set[0].Info().Features, device.HalfPartials) {
		return m.options.Partials
	}
	return "float32"
}

// dataFor gives the datasets as the devices take them. A model on a GPU scales uint8 fields itself.
func (p *Plan) dataFor(on *machine) map[string]*stages.Dataset {
	if p.model == nil || on.Set[0].Info().Kind != devices.CUDA {
		return p.data
	}
	views := map[string]*stages.Dataset{}
	for name, data := range p.data {
		views[name] = data.DeferScaling()
	}
	return views
}

// sketch compiles the programs for some datasets, and plans their tensors on the devices. It chooses no kernels.
func (p *Plan) sketch(on *machine, datasets []string) (*mesh.Mesh, error) {
	var faults schema.Faults
	fed := *p
	fed.data = p.dataFor(on)
	p = &fed
	job := p.stepJob(on.options, datasets, &faults)
	job.Target = on.Set[0].(device.Device).Target()
	compiled := step.Compile(job, &faults)
	if compiled == nil {
		return nil, specError(&faults)
	}
	options := mesh.Options{
		Demands: map[string]mesh.Demand{}, Grouped: on.options.Schedule == "grouped",
		World: p.world, ScratchLimit: on.options.scratchLimit,
		WholeCap: !on.options.MemoryGrowth, StepTime: p.spec.Train.StepTime,
	}
	for _, input := range compiled.Inputs {
		data := p.data[input.Name]
		options.Demands[input.Name] = mesh.Demand{Slots: data.Slots(), SlotBytes: input.SlotBytes, Prefetch: data.Prefetch()}
		if input.Name == step.Predict && p.tile() != nil {
			options.Demands[input.Name] = predict.TileDemand(input)
		}
	}
	return mesh.New(compiled, on.Set, options)
}

// load is sketch with the kernels chosen, and so with all of the memory planned. It takes none.
func (p *Plan) load(on *machine, datasets []string) (*mesh.Mesh, error) {
	m, err := p.sketch(on, datasets)
	if err != nil {
		return nil, err
	}
	return m, m.Load()
}

// session is a plan that is ready to run on its devices.
type session struct {
	*machine
	train.Run
}

// open takes the devices and the memory for the named datasets. The model has no weights yet.
func (p *Plan) open(datasets ...string) (_ *session, err error) {
	if _, ranks := devices.Rank(); ranks != p.world.Size {
		return nil, usagef("only pipe run can share its work among %d ranks; start this without mpirun", ranks)
	}
	on, err := p.openDevices()
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, on.Close())
		}
	}()
	m, err := p.load(on, datasets)
	if err != nil {
		return nil, err
	}
	if !m.Fits() {
		return nil, p.shortfall(on, m, datasets)
	}
	s := &session{on, train.Run{Spec: p.spec.Train, Mesh: m, Data: p.dataFor(on), Log: p.options.Logger}}
	return s, m.Allocate()
}

// loadStart gives the model the weights that the spec starts from.
func (s *session) loadStart() error {
	if s.Mesh.Model == nil {
		return nil
	}
	return s.LoadWeights(s.Mesh.Model.Start())
}

func (m *machine) names() string {
	names := make([]string, len(m.Set))
	for i, d := range m.Set {
		names[i] = d.Info().Name
	}
	return strings.Join(names, ",")
}

// bottleneck names what limited a stretch of training, and what would help.
func (s *session) bottleneck(t train.Timing) (name, advice string) {
	consumer := ""
	if s.Mesh.Model != nil {
		consumer = "model"
	} else if s.Spec.StepTime > 0 {
		consumer = "step_time"
	}
	return t.Bottleneck(consumer, s.Data[step.Train].Prefetch())
}

// announce logs the devices, the layers and their stages.
func (s *session) announce() {
	for _, d := range s.Set {
		info := d.Info()
		s.Log.Info("device", "name", info.Name, "model", info.Model, "features", strings.Join(info.Features, ", "), "why", s.reason)
	}
	if advice := s.precisionAdvice(s.Mesh); advice != "" {
		s.Log.Info(advice)
	}
	for _, layer := range s.Mesh.Layers {
		pairs := []any{"name", layer.Name, "output", layer.Shape.String(), "parameters", layer.Parameters}
		if s.Mesh.Stages > 1 {
			pairs = append(pairs, "stage", layer.Stage, "device", s.Set[layer.Stage].Info().Name)
		}
		s.Log.Info("layer", pairs...)
	}
}
