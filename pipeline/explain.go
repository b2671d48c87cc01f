package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/pipeline/internal/mesh"
	"github.com/pipe/pipe/pipeline/internal/step"
)

// Explanation says what a plan would do on this machine.
type Explanation struct {
	Device   string        `json:"device"`
	Datasets []DatasetPlan `json:"datasets"`

	Layers      []LayerPlan `json:"layers"`
	Parameters  int         `json:"parameters"`
	OutputShape []int       `json:"output_shape"` // of one sample
	// Ops is the program for a full batch of the first dataset, and FLOPs their sum.
	Ops   []OpPlan `json:"ops"`
	FLOPs int      `json:"flops"`

	// Precision is what activations are stored in, and Partials the narrowest type that products may be summed in.
	Precision string `json:"precision"`
	Partials  string `json:"partials"`
	// Advice lists changes to the spec that would make the run faster, or make it fit.
	Advice []string `json:"advice,omitempty"`

	Memory       []MemoryPlan `json:"memory"`
	DeviceBytes  int          `json:"device_bytes"` // of the fullest device
	Fits         bool         `json:"fits"`
	MaxBatchSize int          `json:"max_batch_size"` // 0 if not even one sample fits

	*Probe
}

type (
	// LayerPlan describes one layer.
	LayerPlan = step.Layer
	// MemoryPlan is the bytes on one device, by what they are for.
	MemoryPlan = mesh.Usage
)

// DatasetPlan describes a dataset as it will run.
type DatasetPlan struct {
	Name    string   `json:"name"`
	Stages  []string `json:"stages"` // the source first, after fusing
	Arrival string   `json:"arrival"`
	Pinned  bool     `json:"pinned"`
}

// OpPlan is one instruction of a program.
type OpPlan struct {
	Layer          string `json:"layer"`
	Backward       bool   `json:"backward"`
	Op             string `json:"op"`
	Shape          []int  `json:"shape"`
	FLOPs          int    `json:"flops"`
	Implementation string `json:"implementation"`
}

// Explain opens the devices and plans a run on them, without taking their memory. To probe, it then runs a step.
func (p *Plan) Explain(ctx context.Context, probe bool) (*Explanation, error) {
	on, err := p.openDevices()
	if err != nil {
		return nil, err
	}
	e, err := p.explain(on)
	if err = errors.Join(err, on.Close()); err != nil || !probe || !e.Fits {
		return e, err
	}
	e.Probe, err = p.probe(ctx)
	return e, err
}

func (p *Plan) explain(on *machine) (*Explanation, error) {
	m, err := p.load(on, datasetNames)
	if err != nil {
		return nil, err
	}
	e := p.describe(on, m)
	e.MaxBatchSize = p.maxBatchSize(on, m.Phases[0].Name, datasetNames)
	for _, advice := range []string{on.precisionAdvice(m), oversubscription(on, m)} {
		if advice != "" {
			e.Advice = append(e.Advice, advice)
		}
	}
	return e, nil
}

func (p *Plan) describe(on *machine, m *mesh.Mesh) *Explanation {
	e := &Explanation{Device: on.names(), Layers: m.Layers, Memory: m.Memory(), Fits: m.Fits(), Precision: on.options.Precision, Partials: on.partials()}
	for _, usage := range e.Memory {
		e.DeviceBytes = max(e.DeviceBytes, usage.Total)
	}
	first := on.Set[0].Info()
	for _, phase := range m.Phases {
		demand := m.Demands[phase.Name]
		e.Datasets = append(e.Datasets, DatasetPlan{phase.Name, p.dataFor(on)[phase.Name].Describe(), demand.Describe(first), demand.Pinned(first)})
	}
	if p.model == nil {
		return e
	}
	e.Parameters, e.OutputShape = p.model.Parameters(), m.Layers[len(m.Layers)-1].Shape
	for _, routine := range []step.Routine{m.Phases[0].Routines[m.Phases[0].Sizes[0]], m.Update} {
		for _, piece := range routine {
			e.addOps(m, piece.Forward)
		}
		for _, piece := range slices.Backward(routine) {
			e.addOps(m, piece.Backward)
		}
	}
	return e
}

func (e *Explanation) addOps(m *mesh.Mesh, p *program.Program) {
	for i, implementation := range m.Implementations(p) {
		instr := p.Instrs[i]
		e.Ops = append(e.Ops, OpPlan{instr.Layer, instr.Backward, instr.Op.String(), append([]int{}, instr.Out[0].Shape...), instr.FLOPs(), implementation})
		e.FLOPs += instr.FLOPs()
	}
}
