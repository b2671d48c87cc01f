package pipeline

import (
	"context"

	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/run"
	"github.com/pipe/pipe/pipeline/internal/train"
)

// RunOptions say where a run goes, and which part of it to do.
type RunOptions struct {
	// Out is the run's folder. Default: a new one, named after the spec and the time.
	Out string
	// Resume carries on from the newest checkpoint in Out.
	Resume bool
	// Only is train, test or predict. The last two use the weights of the run in Out, if there is one.
	Only string
	// Progress is called as training goes on, as often as after every step.
	Progress func(Progress)
}

// Progress says how far training has come: Epoch of Epochs, Step of Steps within it, and the epoch's mean Loss so far.
type Progress = train.Status

// Run trains, tests and predicts, as far as the spec has datasets for each. If ctx ends, it saves a checkpoint and
// returns ctx's error. Once a run has started, it gives a summary even with an error.
//
// Under mpirun, each rank must call it, once; after an error, the process must exit.
func (p *Plan) Run(ctx context.Context, o RunOptions) (*Summary, error) {
	if err := p.checkWhole(); err != nil {
		return nil, err
	}
	return run.Run(ctx, p.plan, run.Options(o))
}

// The statuses of a run. One that says Running when no process holds its folder was killed.
const (
	Running     = result.Running
	Completed   = result.Completed
	Interrupted = result.Interrupted
	Failed      = result.Failed
)

// Summary is the outcome of a run, as in its summary.json. It has the run's Status and its folder Dir, the Epochs and
// Steps that it took, the last value of each of its Metrics, its SamplesPerSecond and Bottleneck, and where its
// Predictions went. [result.Summary] lists every field.
type Summary = result.Summary

// The parts of a [Summary].
type (
	// Metrics is named numbers, in the order in which they are reported. Get gives one by its name.
	Metrics = result.Metrics
	// Signature is the Fields of one sample, and what the run measured on its data, such as the names of the Classes.
	Signature = result.Signature
	// FieldType is the Name, DType and Shape of a field of one sample.
	FieldType = result.FieldType
	// Tuning says how the training set's Stages ran.
	Tuning = result.Tuning
	// StageTuning is the Workers that a stage ended with, and where its time went.
	StageTuning = result.StageTuning
	// PredictedSpeed is what predict.benchmark measured: SamplesPerSecond, and percentiles of the latency.
	PredictedSpeed = result.PredictedSpeed
)
