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

// Verify trains for two steps on the plan's mesh, and for the same two on one device with no cap on its memory. It gives the
// larger of the two updates' relative L2 differences, which only rounding should cause.
func (p *Plan) Verify(ctx context.Context) (difference float64, _ error) {
	if err := p.checkWhole(); err != nil {
		return 0, err
	}
	return session.Verify(ctx, p.plan)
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
	// TensorPlan is a weight's Layout over the shards, and whether it is Partitioned over the replicas.
	TensorPlan = result.TensorPlan
	// OpPlan is one Op of a step, and the kernel that is its Implementation.
	OpPlan = result.OpPlan
	// MemoryPlan is the bytes on one device, by what they are for, with their Total and its Limit.
	MemoryPlan = result.MemoryPlan
	// Probe is what running one step twice on random data showed: PeakDeviceBytes, StepSeconds and Deterministic.
	Probe = result.Probe
)
