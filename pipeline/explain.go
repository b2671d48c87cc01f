package pipeline

import (
	"context"

	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/session"
)

// Explain opens the devices and plans a run on them, without taking their memory. To probe, it then runs a step.
func (p *Plan) Explain(ctx context.Context, probe bool) (*Explanation, error) {
	if err := p.checkWhole(); err != nil {
		return nil, err
	}
	e, err := session.Explain(p.plan)
	if err != nil || !probe || !e.Fits {
		return e, err
	}
	e.Probe, err = session.Probe(ctx, p.plan)
	return e, err
}

// SaveKernels writes each kernel that is generated for the plan into a folder, as a .ptx file, and gives the files'
// paths. Only a GPU has generated kernels, so on the CPU the error matches [ErrUsage].
func (p *Plan) SaveKernels(dir string) ([]string, error) {
	if err := p.checkWhole(); err != nil {
		return nil, err
	}
	return session.SaveKernels(p.plan, dir)
}

// Explanation says what a plan would do on this machine. It has the Datasets' stages, the model's Layers, the Ops of a
// step with their kernels, each device's Memory, whether the run Fits, and the MaxBatchSize that would.
// [result.Explanation] lists every field.
type Explanation = result.Explanation

// The parts of an [Explanation].
type (
	// DatasetPlan is a dataset's Stages as they will run, and how its batches reach the device.
	DatasetPlan = result.DatasetPlan
	// LayerPlan is a layer's Name, Kind, output Shape, Parameters and FLOPs.
	LayerPlan = result.LayerPlan
	// OpPlan is one Op of a step, and the kernel that is its Implementation.
	OpPlan = result.OpPlan
	// MemoryPlan is the bytes on one device, by what they are for, with their Total and its Limit.
	MemoryPlan = result.MemoryPlan
	// Probe is what running one step twice on random data showed: PeakDeviceBytes, StepSeconds and Deterministic.
	Probe = result.Probe
)
